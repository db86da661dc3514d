"""`python -m benchmarks.scaling [workers|prepare]`: two workers against one, and ten times the pictures."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import material
from benchmarks.interfaces import command, write_photo

ROUNDS = 3
PICTURES = 2000
_DIFFERENT = 200


def step_seconds(scratch: Path, workers: int, keys: list[str]) -> float:
    """By the run's own clock, which leaves out start-up and scoring."""
    data = [f"--{domain}={scratch / 'pictures' / domain}" for domain in ("photos", "art")]
    options = "--name=timed", "--minutes=0.4", "--cpus=1", "--gpus=0", f"--workers={workers}", "assessments=1", "--json"
    done = subprocess.run(
        [sys.executable, "-m", "inkmill", "train", "illustrator", *data, *options, *keys],
        capture_output=True,
        check=True,
    )
    outcome = json.loads(done.stdout)
    return float(outcome["seconds"] / outcome["steps"])


def workers(scratch: Path, keys: list[str]) -> dict[str, object]:
    """The default illustrator, at an unchanged global batch."""
    material.write(scratch, material.PHOTOS)
    rounds = [[step_seconds(scratch, count, keys) for count in (1, 2)] for _ in range(ROUNDS)]
    return {
        "ms_a_step": [[round(1000 * seconds) for seconds in pair] for pair in rounds],
        "speed_up": round(median(one / two for one, two in rounds), 2),
    }


def prepare(scratch: Path, _: list[str]) -> dict[str, object]:
    photos = [write_photo(scratch / f"{number}.jpg", (400 + number, 320)) for number in range(_DIFFERENT)]
    found = {}
    for count in (PICTURES, 10 * PICTURES):
        (source := scratch / str(count)).mkdir()
        for number in range(count):
            (source / f"{number}.jpg").hardlink_to(photos[number % _DIFFERENT])
        found[count] = command("prepare", source, scratch / f"set-{count}")
    few, many = found.values()
    return {"pictures": found} | {f"{name}_ratio": round(many[name] / few[name], 2) for name in few}


def main(arguments: list[str]) -> None:
    for work in (prepare, workers):
        if arguments[:1] in ([], [work.__name__]):
            with TemporaryDirectory() as scratch:
                os.environ["INKMILL_HOME"] = scratch
                print(json.dumps({work.__name__: work(Path(scratch), arguments[1:])}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
