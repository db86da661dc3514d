"""`python -m tuning SWEEP_FOLDER`, as `inkmill.launch` starts it."""

import sys

from cluster import entry
from inkmill import storage
from inkmill.places import place
from inkmill.sweeps.ledger import SweepFolder

_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    # Each trial brings new threads to a reused process, and glibc would keep a whole heap for each.
    "MALLOC_ARENA_MAX": "1",
}

if __name__ == "__main__":
    folder = SweepFolder(place(sys.argv[1]))
    with entry.driver(lambda: storage.write(folder.stop), _SETTINGS) as driver:
        from tuning.driver import drive

        drive(folder, driver.connect(), driver.tell)
