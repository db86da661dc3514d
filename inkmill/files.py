"""The files that count in a user's folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import overload

from inkmill.places import Place, Remote, Stat

_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini"}


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER


@overload
def files_under(folder: Path) -> Iterator[Path]: ...
@overload
def files_under(folder: Place) -> Iterator[Place]: ...
def files_under(folder: Place) -> Iterator[Place]:
    """Every file but the clutter of operating systems. Links are followed, except round in a circle."""
    if isinstance(folder, Remote):
        return (folder / name for name in listing(folder))
    return _walk(folder, frozenset())


def listing(folder: Remote) -> dict[str, Stat]:
    found = folder.files(recursive=True)
    return {name: stat for name, stat in found.items() if not any(map(is_clutter, name.split("/")))}


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:
        return
    for name in sorted(path.name for path in folder.iterdir() if not is_clutter(path.name)):
        if (path := folder / name).is_dir():
            yield from _walk(path, above | {real})
        elif path.is_file() or not path.exists():  # A broken link is reported; a pipe would hang the reader.
            yield path
