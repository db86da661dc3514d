"""`python -m trainers RUN_FOLDER`, as `inkmill.launch` starts it."""

import sys
from pathlib import Path

from cluster import local
from inkmill import launch
from inkmill.engine.folder import RunFolder

if __name__ == "__main__":
    folder = RunFolder(Path(sys.argv[1]))
    launch.when_asked_to_stop(folder.stop.touch)
    local.isolate()
    from trainers.driver import drive

    drive(folder)
