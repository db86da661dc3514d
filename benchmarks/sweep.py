"""`python -m benchmarks.sweep FILE [ARGUMENT...]`: what a one-worker trial costs beyond its training and scoring."""

import json
import os
import sys
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.interfaces import command
from inkmill.sweeps.ledger import SweepFolder, TrialFolder

TRIALS = 4


def working_seconds(trial: TrialFolder) -> float:
    """Each stage from its first step to its last assessment, and the exam: from its samples to its outcome."""
    events = [event for event, _ in trial.run(0).record.since(0)]
    starts, ends = ({e["stage"]: e["time"] for e in events if e["kind"] == kind} for kind in ("start", "assessment"))
    return sum(ends[stage] - starts[stage] for stage in starts) + ended(trial) - trial.samples.stat().st_mtime_ns / 1e9


def ended(trial: TrialFolder) -> float:
    return (trial.path / "trial.json").stat().st_mtime_ns / 1e9


def main(arguments: list[str]) -> None:
    with TemporaryDirectory() as home:
        os.environ["INKMILL_HOME"] = home
        one_by_one = f"trials={TRIALS}", "grace=1", f"cpus={os.process_cpu_count()}"
        whole = command("sweep", *arguments, "--name", "timed", *one_by_one)
        trials = [SweepFolder(Path(home, "sweeps", "timed", "1")).trial(number) for number in range(TRIALS)]
        beyond = [ended(own) - ended(former) - working_seconds(own) for former, own in pairwise(trials)]
        once = whole["seconds"] - sum(map(working_seconds, trials)) - TRIALS * median(beyond)
    print(json.dumps({"seconds_a_trial": [round(own, 2) for own in beyond], "seconds_once": round(once, 1)}))


if __name__ == "__main__":
    main(sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
