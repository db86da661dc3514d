"""Commands that make one PNG of each input: which files they read, and where each result goes."""

import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

from inkmill.errors import InkmillError

if TYPE_CHECKING:
    from inkmill.places import Place


def destinations(inputs: Sequence[Place], out: Place, keep: Sequence[Place]) -> list[Place]:
    """`out/<stem>.png` for each input, numbered where that would replace another result or a file in `keep`."""

    def key(name: str) -> str:  # Some file systems ignore case and the form of accents.
        return unicodedata.normalize("NFC", name).casefold()

    folder, kept = out.resolve(), [*keep, *(path.resolve() for path in keep)]
    taken = {key(path.name) for path in kept if path.parent.resolve() == folder}
    plain = {key(f"{path.stem}.png") for path in inputs}
    numbers: dict[str, int] = {}
    names = []
    for path in inputs:
        name = f"{path.stem}.png"
        while key(name) in taken or (name != f"{path.stem}.png" and key(name) in plain):
            numbers[path.stem] = numbers.get(path.stem, 1) + 1
            name = f"{path.stem}-{numbers[path.stem]}.png"
        taken.add(key(name))
        names.append(out / name)
    return names


def pictures_in(given: list[str], out: Place) -> list[Place]:
    from inkmill.files import files_under
    from inkmill.places import place

    files, results = [], out.resolve()
    for path in map(place, given):
        if not path.exists():
            raise InkmillError(f"{path} does not exist; check the path")
        if not path.is_dir():
            files.append(path)
        elif found := [f for f in files_under(path) if f.parent == path or f.parent.resolve() != results]:
            files += found
        else:
            raise InkmillError(f"{path} holds no files; give pictures, or a folder of them")
    return files
