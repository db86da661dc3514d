"""Locks among processes: the system's own for a path, and a lease for a URI, which has no exclusive create."""

import fcntl
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from uuid import uuid4

from inkmill import storage
from inkmill.places import PARTIAL, Place, Remote

BEAT_SECONDS = 3.0
LEASE_SECONDS = 20.0  # Without a beat, by the store's clock.


@dataclass(frozen=True)
class Lock:
    descriptors: tuple[int, ...] = ()  # A child that inherits these holds the lock too.
    lost: threading.Event = field(default_factory=threading.Event)  # It lapsed, and another process took it.


@contextmanager
def locked(where: Place, *, wait: bool) -> Iterator[Lock]:
    """Without `wait`, raise `BlockingIOError` if a living process holds it."""
    if isinstance(where, Remote):
        with _kept_alive(_lease(where, wait)) as lock:
            yield lock
        return
    where.parent.mkdir(parents=True, exist_ok=True)
    with where.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield Lock((file.fileno(),))


def _lease(folder: Remote, wait: bool) -> Remote:
    """Write a claim, then list. Of two at once, at least one sees the other and steps back."""
    first_seen: dict[str, int] = {}
    while True:
        storage.write(mine := folder / uuid4().hex)
        times = {name: stat.st_mtime_ns for name, stat in folder.files().items() if not name.startswith(PARTIAL)}
        now = times.pop(mine.name)
        for name in [name for name, beat in times.items() if now - beat > LEASE_SECONDS * 1e9]:
            (folder / name).unlink(missing_ok=True)
            del times[name]
        if not times:
            return mine
        mine.unlink()
        if not wait and any(first_seen.setdefault(name, beat) != beat for name, beat in times.items()):
            raise BlockingIOError
        time.sleep(random.uniform(0, BEAT_SECONDS / 2))


@contextmanager
def _kept_alive(claim: Remote) -> Iterator[Lock]:
    lock, released = Lock(), threading.Event()

    def beat() -> None:
        while not (released.wait(BEAT_SECONDS) or lock.lost.is_set()):
            with suppress(OSError):  # While the store is away, nobody can take the lease either.
                storage.write(claim) if claim.is_file() else lock.lost.set()

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield lock
    finally:
        released.set()
        thread.join()
        with suppress(OSError):
            claim.unlink()
