"""`python -m tuning SWEEP_FOLDER`, as `inkmill.launch` starts it."""

import os
import sys
from pathlib import Path

from cluster import local
from inkmill import launch
from inkmill.sweeps.ledger import SweepFolder

if __name__ == "__main__":
    folder = SweepFolder(Path(sys.argv[1]))
    launch.when_asked_to_stop(folder.stop.touch)
    local.isolate()
    os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
    # Each trial brings new threads to a reused process, and glibc would keep a whole heap for each.
    os.environ["MALLOC_ARENA_MAX"] = "1"
    from tuning.driver import drive

    drive(folder)
