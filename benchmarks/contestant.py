"""One side of a comparison, in a process of its own: neither side's settings or memory touch the other's."""

import json
import os
import resource
import subprocess
import sys
import time
from itertools import count
from pathlib import Path
from typing import Any, Self

from benchmarks.material import GPU_REPEATS


class Contestant:
    def __init__(self, module: str, *arguments: object, **variables: str) -> None:
        self.module = module
        self.process = subprocess.Popen(
            [sys.executable, "-B", "-m", module, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=Path(__file__).parent.parent,
            env=variables | os.environ,
            text=True,
        )
        self.facts = self._hear()

    def _hear(self) -> dict[str, Any]:
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            sys.exit(f"{self.module} ended early; its messages are above")
        return dict(json.loads(line))

    def time(self) -> float:
        time.sleep(0.1)  # The other side's threads spin for a moment before they sleep.
        print(file=self.process.stdin, flush=True)
        self.facts = self._hear()
        return float(self.facts.pop("seconds"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()


class Stopwatch:
    """The process's side. Call `lap` before each repeat of the work; it exits when no more is wanted."""

    def __init__(self) -> None:
        self.replies = os.fdopen(os.dup(1), "w")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Peers print as they go.
        self.started = time.perf_counter()
        self.facts: dict[str, Any] = {}
        self.calls = count()

    def lap(self) -> None:
        import torch

        repeats = GPU_REPEATS if torch.cuda.is_available() else 1
        if next(self.calls) % repeats:
            return
        if torch.cuda.is_available():
            torch.cuda.synchronize()
            self.facts["peak_gpu_megabytes"] = torch.cuda.max_memory_reserved() // 2**20
        seconds = (time.perf_counter() - self.started) / repeats
        reply = {"seconds": seconds, "threads": torch.get_num_threads(), **self.facts}
        reply["peak_megabytes"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(json.dumps(reply), file=self.replies, flush=True)
        if not sys.stdin.readline():
            sys.exit()
        self.started = time.perf_counter()
