"""Copies in both directions, each made once: from a URI into this machine's cache, and from here to the storage."""

import errno
import hashlib
import shutil
import socket
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from inkmill import storage
from inkmill.errors import InkmillError
from inkmill.files import files_under
from inkmill.locks import locked
from inkmill.places import Place, Remote, lies_in

_AT_ONCE = 16
_FETCHES = 50


def each[A, B](act: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """`map`, for calls that mostly wait for a store."""
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        yield from pool.map(act, items, buffersize=2 * _AT_ONCE)


def key(*things: object) -> str:
    return hashlib.sha256(ascii(things).encode()).hexdigest()[:24]


def content_hash(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def copy(source: Place, target: Place) -> None:
    if isinstance(source, Path) and isinstance(target, Remote):
        return target.upload(source)
    with storage.whole_file(target) as partial:
        source.download(partial) if isinstance(source, Remote) else shutil.copyfile(source, partial)
    return None


@contextmanager
def borrowed(file: Place) -> Iterator[Path]:
    """A file on this machine until the block ends."""
    if isinstance(file, Path):
        yield file
        return
    with TemporaryDirectory() as scratch:
        file.download(Path(scratch, file.name))
        yield Path(scratch, file.name)


def cached(source: Place) -> Path:
    """A file, or a flat folder such as a bundle, on this machine. One that changes meanwhile is fetched again."""
    if isinstance(source, Path):
        return source
    failures = 0
    for _ in range(_FETCHES):
        files, state = _state(source)
        folder = storage.home() / "cache" / state
        with locked(folder.with_suffix(".lock"), wait=True), suppress(_Changed, FileNotFoundError):
            if not folder.exists():
                with storage.whole_folder(folder) as partial:
                    try:
                        for file in files:
                            file.download(partial / file.name)
                    except OSError as error:
                        # A file that is replaced within a second can look unchanged, and yet fail to read.
                        failures += error.errno == errno.EIO
                        if error.errno == errno.EIO and failures < 3:
                            raise _Changed from error
                        raise
                    finally:  # A change explains any failure.
                        if _state(source)[1] != state:
                            raise _Changed
            return folder / source.name if files == [source] else folder
    raise InkmillError(f"{source} keeps changing while it is read; try again once it has been written")


class _Changed(Exception):
    pass


def _state(source: Remote) -> tuple[list[Remote], str]:
    if not source.is_dir():
        return [source], key(source, source.stat())
    stats, manifest = source.files(), b""
    with suppress(FileNotFoundError):  # A store's times count whole seconds.
        manifest = (source / storage.MANIFEST).read_bytes()
    return [source / name for name in stats], key(source, stats, manifest)


def is_private(source: Place) -> bool:
    """Whether a cluster's nodes need a copy. Where the storage is Inkmill's home, they are on this machine."""
    root = storage.root()
    return isinstance(source, Path) and root != storage.home() and not lies_in(source, root)


def outbox(target: Place, source: Place | None = None) -> Place:
    """Where a job writes what is meant for `target`. An interrupted job finds its work there again."""
    if not is_private(target):
        return target.absolute()
    return storage.root() / "outputs" / key(socket.gethostname(), target.resolve(), source)


def collect(there: Place, target: Place, names: Sequence[str]) -> None:
    """Move files out of an outbox, a manifest last."""
    list(each(lambda name: copy(there / name, target / name), [name for name in names if name != storage.MANIFEST]))
    if storage.MANIFEST in names:
        copy(there / storage.MANIFEST, target / storage.MANIFEST)
        (there / storage.MANIFEST).unlink()
    list(each(lambda name: (there / name).unlink(missing_ok=True), names))


def shared(source: Place, *, name: str | None = None, identity: str | None = None) -> Place:
    """Where all nodes can read a file or a folder: under the hash of its content, unless it has an `identity`."""
    if not (isinstance(source, Path) and is_private(source)):
        return source.absolute()
    name = name or source.resolve().name
    if not source.is_dir():
        target = storage.root() / "uploads" / key(identity or content_hash(source)) / name
        if not target.is_file():
            copy(source, target)
        return target
    files = {file.relative_to(source).as_posix(): file for file in files_under(source) if file.exists()}
    contents = identity or [*zip(files, each(content_hash, files.values()), strict=True)]
    folder = storage.root() / "uploads" / key(contents)
    if not (complete := folder / f".{key(name)}").is_file():
        target = folder / name
        there = {own.as_uri() for own in files_under(target)} if target.exists() else set()
        manifest = files.pop(storage.MANIFEST, None)
        missing = [own for own in files if (target / own).as_uri() not in there]
        list(each(lambda own: copy(files[own], target / own), missing))
        if manifest:
            copy(manifest, target / storage.MANIFEST)
        storage.write(complete)
    return folder / name
