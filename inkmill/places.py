"""A place is a path on this machine, or a `pyarrow.fs` URI that answers the few methods of a path that we use."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, NamedTuple
from urllib.parse import quote, unquote
from uuid import uuid4

from pydantic import PlainSerializer, PlainValidator

from inkmill.errors import InkmillError

PARTIAL = ".partial-"
_URI = re.compile(r"(?P<root>[A-Za-z][\w+.-]+://[^/?]*)(?P<path>[^?]*)(?:\?(?P<query>.*))?", re.DOTALL)
_SECRET = re.compile(r"://[^/@]*:[^@]*@|[?&][^=&]*(sig|secret|password|token|key)[^=&]*=", re.IGNORECASE)
_REREADS = 4
_OBJECT_STORES = (
    "s3",
    "gcs",
    "abfs",
)  # They have no folders to make or move, and show an object only once it is whole.


class Stat(NamedTuple):
    st_size: int
    st_mtime_ns: int


@cache
def _connect(root: str, query: str) -> tuple[Any, str]:
    from pyarrow import ArrowException, fs

    options = [query, "allow_delayed_open=true" * root.startswith("s3:")]  # A small object is one request, not three.
    try:
        system, base = fs.FileSystem.from_uri(f"{root}/?{'&'.join(filter(None, options))}".removesuffix("?"))
    except (OSError, ArrowException) as error:
        raise InkmillError(f"cannot open {root} ({error}); give a path, or a URI such as s3://bucket/folder") from None
    return system, base.rstrip("/")


def any_remote_in_use() -> bool:
    return _connect.cache_info().currsize > 0


@dataclass(frozen=True, order=True, slots=True)
class Remote:
    """Its methods raise `OSError`, as a path's do."""

    root: str  # The scheme, and the bucket or host.
    path: str  # Empty, or from a slash. Nothing in it is escaped.
    query: str = ""

    def __str__(self) -> str:
        path = re.sub("[%?]", lambda found: quote(found[0]), self.path)
        return f"{self.root}{path}?{self.query}".removesuffix("?")

    def __truediv__(self, name: str) -> Remote:
        return replace(self, path=f"{self.path}/{name}") if name else self

    @property
    def name(self) -> str:
        return f"{self.root}{self.path}".rpartition("/")[2]

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def parent(self) -> Remote:
        return replace(self, path=self.path.rpartition("/")[0])

    def absolute(self) -> Remote:
        return self

    resolve = absolute

    def as_uri(self) -> str:
        return f"{self.root}{quote(self.path)}?{self.query}".removesuffix("?")

    @contextmanager
    def _system(self) -> Iterator[tuple[Any, str]]:
        system, base = _connect(self.root, self.query)
        try:
            yield system, base + self.path
        except ValueError as error:  # A name that the store's library does not take.
            raise OSError(errno.EINVAL, str(error), str(self)) from None
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else " ".join(str(error).split())
            raise OSError(error.errno or errno.EIO, reason, str(self)) from None

    def _info(self) -> Any:
        with self._system() as (system, key):
            return system.get_file_info(key)

    def exists(self) -> bool:
        return bool(self._info().type.name != "NotFound")

    def is_file(self) -> bool:
        return bool(self._info().is_file)

    def is_dir(self) -> bool:
        return bool(self._info().type.name == "Directory")

    def stat(self) -> Stat:
        if not (info := self._info()).is_file:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self))
        return Stat(info.size, info.mtime_ns or 0)

    def _below(self, recursive: bool) -> list[tuple[str, Any]]:
        from pyarrow.fs import FileSelector

        with self._system() as (system, key):
            infos = system.get_file_info(FileSelector(key, allow_not_found=True, recursive=recursive))
        return [(info.path.lstrip("/").removeprefix(key.lstrip("/")).lstrip("/"), info) for info in infos]

    def files(self, *, recursive: bool = False) -> dict[str, Stat]:
        """By their paths from here."""
        found = sorted(self._below(recursive), key=lambda pair: pair[0])
        return {name: Stat(info.size, info.mtime_ns or 0) for name, info in found if info.is_file}

    def glob(self, pattern: str) -> Iterator[Remote]:
        first, _, rest = pattern.partition("/")
        for name, info in self._below(recursive=False):
            if fnmatchcase(name, first) and not (rest and info.is_file):
                yield from (self / name).glob(rest) if rest else [self / name]

    def read_bytes(self) -> bytes:
        """A read asks for the size first, so an object that is replaced meanwhile comes cut short, or not at all."""
        for _ in range(_REREADS):
            try:
                if len(content := self.read_settled()) == self.stat().st_size:
                    return content
            except FileNotFoundError:
                raise
            except OSError:
                continue
        return self.read_settled()

    def read_settled(self) -> bytes:
        """For an object that nobody replaces."""
        with self._system() as (system, key), system.open_input_file(key) as file:
            return bytes(file.read())

    def unlink(self, missing_ok: bool = False) -> None:
        with suppress(*[FileNotFoundError] * missing_ok), self._system() as (system, key):
            system.delete_file(key)

    def download(self, file: Path) -> None:
        from pyarrow import fs

        with self._system() as (system, key):
            fs.copy_files(key, str(file), system, fs.LocalFileSystem(), chunk_size=2**24)

    def upload(self, file: Path) -> None:
        """Whole or not at all. An exception while Python held a stream open would publish what it had so far."""
        from pyarrow import fs

        with self._system() as (system, key):
            first, folder = key, key.rpartition("/")[0]
            if system.type_name not in _OBJECT_STORES:
                system.create_dir(folder)
                first = f"{folder}/{PARTIAL}{uuid4().hex}"
            fs.copy_files(str(file.absolute()), first, fs.LocalFileSystem(), system, chunk_size=2**24)
            if first != key:
                system.move(first, key)


def lies_in(inner: Place, outer: Place) -> bool:
    """Or is it."""
    inside, around = (f"{own.resolve().as_uri().partition('?')[0].rstrip('/')}/" for own in (inner, outer))
    return inside.startswith(around)


def holds_secret(uri: str) -> bool:
    return bool(_SECRET.search(uri))


def without_secrets(uri: str) -> str:
    return re.sub(r"(?<=://).*@|\?.*", "", uri) if holds_secret(uri) else uri


def place(given: str | os.PathLike[str] | Remote) -> Place:
    if isinstance(given, Remote):
        return given
    text = os.fspath(given)
    if not (uri := _URI.fullmatch(text.strip())):
        return Path(text).expanduser()
    scheme, _, host = uri["root"].partition("://")
    if scheme.lower() == "file":
        return Path.from_uri(text)
    if holds_secret(text):  # It would be written to manifests, logs and entry points.
        raise InkmillError(f"a {scheme}:// URI may not hold a secret; set the store's variables, or use a role")
    parts = filter(None, unquote(uri["path"]).split("/"))
    return Remote(f"{scheme.lower()}://{host}", "".join(f"/{part}" for part in parts), uri["query"] or "")


type Place = Annotated[Path | Remote, PlainValidator(place), PlainSerializer(str, when_used="json")]
