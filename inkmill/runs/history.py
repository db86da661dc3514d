"""The runs that a name has had. Each has a numbered folder, and a later one never touches an earlier."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from inkmill import storage
from inkmill.engine.folder import RunFolder
from inkmill.errors import InkmillError
from inkmill.locks import Lock, locked


@contextmanager
def claim(name: str) -> Iterator[Lock]:
    """Keep other processes, on any machine, from training under this name in this storage."""
    with ExitStack() as stack:
        try:
            lock = stack.enter_context(locked(storage.root() / "runs" / name / "lock", wait=False))
        except BlockingIOError:
            raise InkmillError(f"a run named {name!r} is training now; wait for it, or choose another --name") from None
        yield lock


def newest(name: str) -> RunFolder | None:
    number = storage.newest_number(runs := storage.root() / "runs" / name, "job.json")
    return RunFolder(runs / str(number)) if number else None


def following(name: str, former: RunFolder | None) -> RunFolder:
    return RunFolder(storage.root() / "runs" / name / str(int(former.path.name) + 1 if former else 1))
