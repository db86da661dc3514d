"""The files of a folder or a zip, and the style that each belongs to."""

import hashlib
import os
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from inkmill.errors import InkmillError

MAX_FILE_BYTES = 2**30
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini"}


@dataclass(frozen=True)
class Entry:
    name: str  # The path inside the source.
    style: str
    size: int
    stamp: int  # Changes when the content does.
    read: Callable[[], bytes]


def require_source(source: Path) -> None:
    if not source.exists():
        raise InkmillError(f"{source} does not exist; give a folder of pictures, a zip or a prepared data set")


@contextmanager
def entries(source: Path) -> Iterator[list[Entry]]:
    """List a source in a fixed order. The entries can be read until the block ends."""
    if source.is_dir():
        found = [_from_folder(source, path) for path in files_under(source)]
        yield sorted(found, key=lambda entry: entry.name)
        return
    require_source(source)
    try:
        archive = zipfile.ZipFile(source, metadata_encoding="utf-8")
    except zipfile.BadZipFile:
        raise InkmillError(f"{source} is neither a folder nor a whole zip; give a folder of pictures") from None
    except UnicodeDecodeError:
        raise InkmillError(f"the names in {source} are not UTF-8; unpack it and give the folder") from None
    with archive:
        yield sorted(_from_zip(archive, source.stem), key=lambda entry: entry.name)


def content(entry: Entry) -> bytes:
    if entry.size > MAX_FILE_BYTES:
        raise InkmillError("larger than the limit of 1 GiB a file")
    try:
        return entry.read()
    except Exception as error:  # A zip's member may be damaged, encrypted or packed in a way that Python lacks.
        raise InkmillError(f"cannot read it ({getattr(error, 'strerror', None) or error})") from None


def fingerprint(found: list[Entry]) -> str:
    """Changes when a file is added, removed, moved or rewritten, without reading any."""
    listing = [(entry.name, entry.style, entry.size, entry.stamp) for entry in found]
    return hashlib.sha256(ascii(listing).encode()).hexdigest()


def files_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file but the clutter of operating systems. Links are followed, except round in a circle."""
    if (real := folder.resolve()) in above:
        return
    for path in sorted(folder.iterdir()):
        if _is_clutter(path.name):
            continue
        if path.is_dir():
            yield from files_under(path, above | {real})
        elif path.is_file() or not path.exists():  # A broken link is reported; a pipe would hang the reader.
            yield path


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER


def _name_and_style(parts: tuple[str, ...], loose_style: str) -> tuple[str, str]:
    # macOS stores an accent apart from its letter, and people type the two as one.
    name, style = "/".join(parts), parts[0] if len(parts) > 1 else loose_style
    name, style = (unicodedata.normalize("NFC", os.fsencode(text).decode(errors="replace")) for text in (name, style))
    return name, style


def _from_folder(folder: Path, path: Path) -> Entry:
    status = path.stat(follow_symlinks=path.exists())
    name, style = _name_and_style(path.relative_to(folder).parts, folder.resolve().name)
    return Entry(name, style, status.st_size, status.st_mtime_ns + status.st_ctime_ns, path.read_bytes)


def _from_zip(archive: zipfile.ZipFile, loose_style: str) -> Iterator[Entry]:
    members = [(info, PurePosixPath(info.filename.replace("\\", "/").lstrip("/")).parts) for info in archive.filelist]
    members = [(info, parts) for info, parts in members if not info.is_dir() and not any(map(_is_clutter, parts))]
    # "Compress this folder" wraps everything in the folder itself.
    if len({parts[0] for _, parts in members}) == 1 and all(len(parts) > 1 for _, parts in members):
        loose_style = members[0][1][0]
        members = [(info, parts[1:]) for info, parts in members]
    for info, parts in members:
        yield Entry(*_name_and_style(parts, loose_style), info.file_size, info.CRC, partial(archive.read, info))
