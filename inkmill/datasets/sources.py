"""The files of a folder or a zip, and the style that each belongs to."""

import hashlib
import os
import sys
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

from inkmill import transfer
from inkmill.errors import InkmillError
from inkmill.files import files_under, is_clutter, listing
from inkmill.places import Place, Remote

MAX_FILE_BYTES = 2**30


@dataclass(frozen=True, slots=True)
class Entry:
    """It can be read on any machine that can reach its source."""

    name: str  # The path inside the source.
    style: str
    size: int
    stamp: int  # Changes when the content does.
    source: Place
    key: str | int  # The path as it is stored, or the number in a zip.


def require_source(source: Place) -> None:
    if not source.exists():
        raise InkmillError(f"{source} does not exist; give a folder of pictures, a zip or a prepared data set")


def entries(source: Place) -> list[Entry]:
    """In a fixed order."""
    require_source(source)
    _archive.cache_clear()
    found = _from_folder(source.absolute()) if source.is_dir() else _from_zip(source.absolute())
    return sorted(found, key=lambda entry: entry.name)


def content(entry: Entry) -> bytes:
    """A store that fails raises `OSError`, which says nothing about the file."""
    if entry.size > MAX_FILE_BYTES:
        raise InkmillError("larger than the limit of 1 GiB a file")
    if isinstance(entry.key, str) and isinstance(entry.source, Remote):
        return (entry.source / entry.key).read_settled()
    archive = _archive(entry.source) if isinstance(entry.key, int) else None
    try:
        if archive:
            return archive.read(archive.filelist[int(entry.key)])
        return (entry.source / str(entry.key)).read_bytes()
    except Exception as error:  # A zip's member may be damaged, encrypted or packed in a way that Python lacks.
        raise InkmillError(f"cannot read it ({getattr(error, 'strerror', None) or error})") from None


def fingerprint(found: Iterable[Entry]) -> str:
    """Changes when a file is added, removed, moved or rewritten, without reading any."""
    sha = hashlib.sha256()
    for entry in found:
        sha.update(ascii((entry.name, entry.style, entry.size, entry.stamp)).encode())
    return sha.hexdigest()


@lru_cache(4)
def _archive(source: Place) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(transfer.cached(source), metadata_encoding="utf-8")
    except zipfile.BadZipFile:
        raise InkmillError(f"{source} is neither a folder nor a whole zip; give a folder of pictures") from None
    except UnicodeDecodeError:
        raise InkmillError(f"the names in {source} are not UTF-8; unpack it and give the folder") from None


def _name_and_style(path: str, loose_style: str) -> tuple[str, str]:
    # macOS stores an accent apart from its letter, and people type the two as one.
    texts = path, path.partition("/")[0] if "/" in path else loose_style
    name, style = (unicodedata.normalize("NFC", os.fsencode(text).decode(errors="replace")) for text in texts)
    return path if name == path else name, sys.intern(style)


def _from_folder(folder: Place) -> Iterator[Entry]:
    loose_style = folder.resolve().name
    found = listing(folder).items() if isinstance(folder, Remote) else _local_listing(folder)
    return (Entry(*_name_and_style(key, loose_style), size, stamp, folder, key) for key, (size, stamp) in found)


def _local_listing(folder: Path) -> Iterator[tuple[str, tuple[int, int]]]:
    for path in files_under(folder):
        status = path.stat(follow_symlinks=path.exists())
        yield "/".join(path.parts[len(folder.parts) :]), (status.st_size, status.st_mtime_ns + status.st_ctime_ns)


def _from_zip(source: Place) -> Iterator[Entry]:
    infos, loose_style = _archive(source).filelist, source.stem
    paths = {number: PurePosixPath(info.filename.replace("\\", "/").lstrip("/")) for number, info in enumerate(infos)}
    members = {
        n: path.parts for n, path in paths.items() if not (infos[n].is_dir() or any(map(is_clutter, path.parts)))
    }
    # "Compress this folder" wraps everything in the folder itself.
    if len(tops := {parts[0] for parts in members.values()}) == 1 and min(map(len, members.values())) > 1:
        loose_style, members = tops.pop(), {number: parts[1:] for number, parts in members.items()}
    for number, parts in members.items():
        info = infos[number]
        yield Entry(*_name_and_style("/".join(parts), loose_style), info.file_size, info.CRC, source, number)
