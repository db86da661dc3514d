"""Seeing a run's or a sweep's driver through: its news, the user's signals, and the copy in MLflow."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from inkmill import storage
from inkmill.errors import InkmillError, explained
from inkmill.events import Watcher, notice
from inkmill.interrupts import on_signals
from inkmill.launch import Child
from inkmill.locks import Lock
from inkmill.places import Place

_FIRST_SECONDS = 3.0  # To load MLflow any sooner would hold up Ray's start.
_EVERY_SECONDS = 5
_AFTER_FAILURE_SECONDS = 15

type State = Literal["starting", "working", "done"]


def attend(
    driver: Child, lock: Lock, folder: Place, look: Callable[[], State], signals: list[int], watch: Watcher
) -> None:
    """Return once `look` says that all is done, or the driver has ended, or the user will not wait."""
    state: State = "starting"
    stopping = False
    while True:
        for event in driver.listen(storage.pace(folder)):
            watch(event)
        with suppress(OSError):  # If the store stays away, the workers will say so.
            state = look()
        if lock.lost.is_set():
            raise InkmillError("another run took this name while the storage was out of reach; let that one go on")
        if signals and not stopping:
            stopping = True
            driver.ask_to_stop()
            if state == "working":
                watch(notice("Saving, then stopping. Press Ctrl-C twice more to stop without saving"))
        if state == "done" or driver.is_over or (stopping and state == "starting"):  # Then there is nothing to save.
            return driver.let_finish()
        if len(signals) > 2:  # Not at the second: `make` and `timeout` pass on a signal that we also get ourselves.
            return None


@contextmanager
def trailing(catch_up: Callable[[], object], watch: Watcher) -> Iterator[None]:
    """Catch up now and then in a thread, so that a server that is down or hangs delays nothing else."""
    done = threading.Event()

    def trail() -> None:
        pause, failing = _FIRST_SECONDS, False
        while not done.wait(pause):
            began = time.monotonic()
            try:
                catch_up()
                pause, failing = max(_EVERY_SECONDS, time.monotonic() - began), False
            except (InkmillError, OSError) as error:
                if not failing:
                    watch(notice(f"{explained(error)}. Training goes on, and the record will catch up"))
                pause, failing = _AFTER_FAILURE_SECONDS, True

    thread = threading.Thread(target=trail, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
    thread.join()


@contextmanager
def noting_signals() -> Iterator[list[int]]:
    """The first asks to save, and the third not to. A fourth gives up on MLflow too."""
    signals: list[int] = []

    def note(number: int) -> None:
        signals.append(number)
        if len(signals) > 3:
            raise KeyboardInterrupt

    with on_signals(note):
        yield signals
