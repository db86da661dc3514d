"""The runs that a name has had. Each has a numbered folder, and a later one never touches an earlier."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from inkmill import storage
from inkmill.engine.folder import RunFolder
from inkmill.errors import InkmillError


@contextmanager
def claim(name: str) -> Iterator[int]:
    """Keep other processes from training under this name. Yields the lock's descriptor."""
    with ExitStack() as stack:
        try:
            lock = stack.enter_context(storage.locked(storage.home() / "runs" / name / "lock", wait=False))
        except BlockingIOError:
            raise InkmillError(f"a run named {name!r} is training now; wait for it, or choose another --name") from None
        yield lock


def newest(name: str) -> RunFolder | None:
    jobs = (storage.home() / "runs" / name).glob("[0-9]*/job.json")
    return max((RunFolder(job.parent) for job in jobs), key=lambda folder: int(folder.path.name), default=None)


def following(name: str, former: RunFolder | None) -> RunFolder:
    return RunFolder(storage.home() / "runs" / name / str(int(former.path.name) + 1 if former else 1))
