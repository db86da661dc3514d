"""`python -m benchmarks.overhead KIND ARGUMENT...`: what `inkmill train` spends on other things than its steps.

The arguments name prepared data, and a budget.
"""

import json
import os
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

import psutil

_SETTLE_SECONDS, _WATCH_SECONDS = 10, 30


def _busy(family: list[psutil.Process]) -> list[float]:
    return [sum(process.cpu_times()[:2]) for process in family]


def main(arguments: list[str]) -> None:
    with TemporaryDirectory() as home:
        command = [sys.executable, "-m", "inkmill", "train", *arguments, "--name", "overhead", "--storage", home]
        began = time.perf_counter()
        with psutil.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as process:
            if not any("from step 0" in line for line in process.stderr):
                sys.exit("inkmill train failed")
            found = {"seconds_to_first_step": time.perf_counter() - began}
            time.sleep(_SETTLE_SECONDS)
            before = _busy(family := [process, *process.children(recursive=True)])
            time.sleep(_WATCH_SECONDS)
            *others, _ = sorted(now - then for now, then in zip(_busy(family), before, strict=True))
            found["share_of_ray_and_mlflow"] = sum(others) / _WATCH_SECONDS / (os.process_cpu_count() or 1)
            process.terminate()
            process.communicate()
    print(json.dumps(found, indent=2))


if __name__ == "__main__":
    main(sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
