"""`python -m benchmarks.scaling [prepare | workers [BATCH...]]`: ten times the pictures, and two workers."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from uuid import uuid4

import psutil

from benchmarks import material
from benchmarks.interfaces import command, write_photo
from inkmill.engine.folder import RunFolder

ROUNDS = 7
PICTURES = 2000
_DIFFERENT = 200
_BRIEFLY = "--name=brief", "--preset=smoke", "--steps=100", "batch=16"  # It reads from every part.
_TURN_SECONDS = 6
_WARM_PICTURES = 100


class Run:
    """`inkmill train` on one-core workers. It is frozen, with all its processes, except while it has its turn."""

    def __init__(self, scratch: Path, stack: ExitStack, workers: int, batch: int) -> None:
        name = uuid4().hex
        data = [f"--{domain}={scratch / 'pictures' / domain}" for domain in ("photos", "art")]
        options = (
            f"--name={name}",
            "--cpus=1",
            "--gpus=0",
            f"--workers={workers}",
            f"batch={batch}",
            "small_steps=0",
            "assess_steps=9999",
        )
        words = [sys.executable, "-m", "inkmill", "train", "illustrator", *data, *options, "--minutes=60"]
        command = psutil.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.record = RunFolder(scratch / "runs" / name / "1").record
        stack.callback(command.wait)
        stack.callback(command.terminate)
        while not any(event.get("step", 0) * batch >= _WARM_PICTURES for event, _ in self.record.since(0)):
            if command.poll() is not None:
                sys.exit("inkmill train failed")
            time.sleep(0.5)
        self.family = [command, *command.children(recursive=True)]
        stack.callback(self.send, signal.SIGCONT)
        self.send(signal.SIGSTOP)

    def send(self, number: int) -> None:
        for process in self.family:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)


def step_seconds(*runs: Run) -> float:
    """Of the slowest, by its own record, from its first report in this turn to its last."""
    offsets = [run.record.end() for run in runs]
    for run in runs:
        run.send(signal.SIGCONT)
    time.sleep(_TURN_SECONDS)
    for run in runs:
        run.send(signal.SIGSTOP)
    reports = [[event for event, _ in run.record.since(offset)] for run, offset in zip(runs, offsets, strict=True)]
    return max(float(own[-1]["time"] - own[0]["time"]) / int(own[-1]["step"] - own[0]["step"]) for own in reports)


def workers(scratch: Path, batches: list[str]) -> dict[int, object]:
    """The default illustrator. Two runs of half the batch, which exchange nothing, show what the machine allows."""
    material.write(scratch, material.PHOTOS)
    found: dict[int, object] = {}
    for batch in map(int, batches or ["2", "16"]):
        with ExitStack() as stack:
            one, two, *apart = (Run(scratch, stack, *own) for own in [(1, batch), (2, batch), *[(1, batch // 2)] * 2])
            rounds = [(step_seconds(one), step_seconds(two), step_seconds(*apart)) for _ in range(ROUNDS)]
        ratios = sorted(round(alone / shared, 2) for alone, shared, _ in rounds)
        found[batch] = {
            "ms_a_step": [round(1000 * median(own)) for own in zip(*rounds, strict=True)],
            "speed_up": median(ratios),
            "range": [ratios[0], ratios[-1]],
            "without_exchanges": round(median(alone / halves for alone, _, halves in rounds), 2),
        }
    return found


def prepare(scratch: Path, _: list[str]) -> dict[str, object]:
    """And the memory of the largest process that trains on the result."""
    photos = [write_photo(scratch / f"{number}.jpg", (400 + number, 320)) for number in range(_DIFFERENT)]
    found, trained = {}, {}
    for count in (PICTURES, 10 * PICTURES):
        (source := scratch / str(count)).mkdir()
        for number in range(count):
            (source / f"{number}.jpg").hardlink_to(photos[number % _DIFFERENT])
        found[count] = command("prepare", source, prepared := scratch / f"set-{count}")
        data = "--photos", prepared, "--art", prepared
        trained[count] = {
            "set_megabytes": sum(file.stat().st_size for file in prepared.iterdir()) >> 20,
            "peak_megabytes": command("train", "illustrator", *data, *_BRIEFLY)["peak_megabytes"],
        }
    few, many = found.values()
    return {"pictures": found, "training": trained} | {
        f"{name}_ratio": round(many[name] / few[name], 2) for name in few
    }


def main(arguments: list[str]) -> None:
    for work in (prepare, workers):
        if arguments[:1] in ([], [work.__name__]):
            with TemporaryDirectory() as scratch:
                os.environ["INKMILL_HOME"] = scratch
                print(json.dumps({work.__name__: work(Path(scratch), arguments[1:])}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
