"""The same work on many files: in this process, or on Ray Data where that repays Ray's start."""

import os
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import ClassVar
from uuid import uuid4

from inkmill import launch, storage
from inkmill.events import Watcher, notice
from inkmill.places import PARTIAL, Place


class Work[Item, Result](ABC):
    many: ClassVar[int]  # Items that take about ten times as long as Ray takes to start.
    cores: ClassVar[int]  # That one process keeps busy.

    @property
    def wants_gpu(self) -> bool:
        return False

    @abstractmethod
    def do(self, chunk: Sequence[Item], threads: int, report: Callable[[Result], object]) -> None:
        """Store what the chunk gives, and report on each item as JSON would. Doing it twice does no harm."""


@dataclass(frozen=True)
class Order[Item, Result]:
    """What `python -m cluster` is asked for."""

    work: Work[Item, Result]
    chunks: Sequence[Sequence[Item]]
    needs: list[Place]  # A node that lacks one would find every file unreadable, or write where nobody looks.


def run[Item, Result](
    work: Work[Item, Result],
    chunks: Sequence[Sequence[Item]],
    sources: Sequence[Place],
    target: Place,
    report: Callable[[Result], object],
    watch: Watcher,
) -> None:
    """Results come in any order."""
    cores = os.process_cpu_count() or 1
    pays = sum(map(len, chunks)) >= work.many and cores > work.cores
    if not (len(chunks) > 1 if launch.in_job() else pays):  # In a job, Ray is running already.
        for chunk in chunks:
            work.do(chunk, cores, report)
        return
    watch(notice("Sharing the files out on Ray Data"))
    storage.write(mark := target / f"{PARTIAL}{uuid4().hex}")
    try:
        _on_ray(Order(work, chunks, [*sources, mark]), report, watch)
    finally:
        with suppress(OSError):
            mark.unlink()


def _on_ray[Item, Result](order: Order[Item, Result], report: Callable[[Result], object], watch: Watcher) -> None:
    with NamedTemporaryFile() as file:
        Path(file.name).write_bytes(pickle.dumps(order))
        with launch.application("cluster", file.name, log=storage.home() / "logs" / "bulk.log") as driver:
            for event in driver.listen():
                if event["kind"] == "end":
                    return driver.let_finish()
                if event["kind"] == "notice":
                    watch(event)
                for result in event.get("results", ()):
                    report(result)
            raise driver.failure("the work")
