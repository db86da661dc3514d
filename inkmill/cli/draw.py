import unicodedata
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import inkmill
from inkmill.cli.output import AsJson, complain, result
from inkmill.errors import InkmillError
from inkmill.pipelines import options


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


def _photo_files(given: list[Path], out: Path) -> list[Path]:
    from inkmill.datasets.sources import files_under

    files = []
    for path in given:
        if not path.exists():
            raise InkmillError(f"{path} does not exist; check the path of the photo")
        if not path.is_dir():
            files.append(path)
        elif found := [f for f in files_under(path) if f.parent == path or f.parent.resolve() != out.resolve()]:
            files += found
        else:
            raise InkmillError(f"{path} holds no files; give photos, or a folder of them")
    return files


def illustrate(
    model: Annotated[str, Argument(help="A bundle folder, or a registered name, name/3 or name@alias.")],
    photos: Annotated[list[Path], Argument(metavar="PHOTO...", help="Photos, or folders of them.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where to write <stem>.png.")],
    seed: Annotated[int | None, Option(help="A style by number. The default is seed 0.")] = None,
    reference: Annotated[Path | None, Option(metavar="IMAGE", help="The style of this picture.")] = None,
    style: Annotated[str | None, Option(metavar="NAME", help="The style of this artist.")] = None,
    strength: Annotated[float, Option(help="From 0 (the photo) to 1.")] = 1,
    detail: Annotated[int | None, Option(metavar="PX", help="The longer side to draw at; less is bolder.")] = None,
    domain: Annotated[int, Option(help="The target domain of an imported model.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Redraw photos, each at its own size."""
    options.check(strength=strength, detail=detail, seed=seed, reference=reference, style=style)
    from inkmill import images
    from inkmill.cli.progress import display

    files = _photo_files(photos, out)
    illustrator = inkmill.load(model)
    try:
        latent = illustrator.code(seed=seed, reference=reference, style=style, domain=domain)
    except InkmillError as error:
        raise InkmillError(f"{reference}: {error}") if error.field == "reference" else error from None
    written, failed = [], []
    targets = destinations(files, out, keep=[*files, reference] if reference else files)
    with display() as bar:
        for done, (file, target) in enumerate(zip(files, targets, strict=True)):
            bar.show("Drawing", done / len(files), f"{done} of {len(files)} photos")
            try:
                picture = illustrator.illustrate(file, latent=latent, strength=strength, detail=detail)
            except InkmillError as error:
                failed.append({"photo": file, "reason": str(error)})
                complain(f"{file}: {error}")
                continue
            images.save_png(picture, target)
            written.append({"photo": file, "output": target})
    result(as_json, {"written": written, "failed": failed}, *(str(entry["output"]) for entry in written))
    if failed:
        raise Exit(1)
