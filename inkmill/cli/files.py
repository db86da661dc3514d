"""Commands that make one PNG of each input: which files they read, and where each result goes."""

import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Exit

from inkmill.cli.output import complain, result
from inkmill.errors import InkmillError

if TYPE_CHECKING:
    from PIL.Image import Image


def destinations(inputs: list[Path], out: Path, keep: list[Path]) -> list[Path]:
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


def pictures_in(given: list[Path], out: Path) -> list[Path]:
    from inkmill.datasets.sources import files_under

    files = []
    for path in given:
        if not path.exists():
            raise InkmillError(f"{path} does not exist; check the path")
        if not path.is_dir():
            files.append(path)
        elif found := [f for f in files_under(path) if f.parent == path or f.parent.resolve() != out.resolve()]:
            files += found
        else:
            raise InkmillError(f"{path} holds no files; give pictures, or a folder of them")
    return files


def convert(
    files: list[Path],
    out: Path,
    make: Callable[[Path], Image],
    noun: str,
    as_json: bool,
    *,
    keep: Sequence[Path | None] = (),
    **more: Any,
) -> None:
    """Report a file that cannot be read, go on, and exit with 1. `more` joins the JSON document."""
    from inkmill import images
    from inkmill.cli.progress import display

    written, failed = [], []
    targets = destinations(files, out, [*files, *filter(None, keep)])
    with display() as bar:
        for done, (file, target) in enumerate(zip(files, targets, strict=True)):
            bar.show("Drawing", done / len(files), f"{done} of {len(files)} {noun}s")
            try:
                picture = make(file)
            except InkmillError as error:
                failed.append({noun: file, "reason": str(error)})
                complain(f"{file}: {error}")
                continue
            images.save_png(picture, target)
            written.append({noun: file, "output": target})
    result(as_json, {"written": written, "failed": failed} | more, *(str(entry["output"]) for entry in written))
    if failed:
        raise Exit(1)
