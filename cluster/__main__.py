"""`python -m cluster ORDER_FILE`, as `inkmill.bulk` starts it."""

import os
import pickle
import signal
import sys
from pathlib import Path

from cluster import entry

_SETTINGS = {"RAY_DATA_DISABLE_PROGRESS_BARS": "1", "RAY_DISABLE_IMPORT_WARNING": "1"}

if __name__ == "__main__":
    # Whatever is finished is stored already, so there is nothing to save.
    with entry.driver(lambda: os.kill(os.getpid(), signal.SIGINT), _SETTINGS) as driver:
        from cluster.bulk import share_out

        share_out(pickle.loads(Path(sys.argv[1]).read_bytes()), driver)
