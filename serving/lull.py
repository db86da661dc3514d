"""Chores for when a process has gone quiet."""

import asyncio
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS = 3


class Lull:
    """After a few seconds without work it collects garbage, and then does its chores."""

    def __init__(self, *chores: Callable[[], object]) -> None:
        self.chores, self.working = (gc.collect, *chores), 0
        self.timer: asyncio.TimerHandle | None = None

    @contextmanager
    def broken(self) -> Iterator[None]:
        self.working += 1
        if self.timer:
            self.timer.cancel()
        try:
            yield
        finally:
            self.working -= 1
            if not self.working:
                self.timer = asyncio.get_running_loop().call_later(_SECONDS, self._do_chores)

    def _do_chores(self) -> None:
        for chore in self.chores:
            chore()
