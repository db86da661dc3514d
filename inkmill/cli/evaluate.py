from pathlib import Path
from typing import Annotated

from typer import Option

from inkmill.cli.draw import Model
from inkmill.cli.output import AsJson, result
from inkmill.errors import InkmillError

Photos = Annotated[str | None, Option(metavar="DATA", help="An illustrator's photos.")]
Art = Annotated[str | None, Option(metavar="DATA", help="An illustrator's art, with a subfolder for each artist.")]
Images = Annotated[str | None, Option(metavar="DATA", help="A character model's art.")]


def evaluate(
    model: Model,
    photos: Photos = None,
    art: Art = None,
    images: Images = None,
    domain: Annotated[int, Option(help="Of an imported illustrator.")] = 0,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For the contact sheet. By default, Inkmill's home.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a model on the held-out part of the pictures that it was trained on."""
    from inkmill import storage
    from inkmill.cli.progress import display
    from inkmill.evaluation.evaluate import evaluate
    from inkmill.images import save_png
    from inkmill.locate import locate
    from inkmill.places import place

    located, options = locate(model), {"photos": photos, "art": art, "images": images}
    wanted = ["images"] if located.draws_characters else ["photos", "art"]
    sources = {name: place(path) for name, path in options.items() if path}
    if list(sources) != wanted:
        kind = "a character model" if located.draws_characters else "an illustrator"
        raise InkmillError(f"{model} is {kind}; give just {' '.join(f'--{name} DATA' for name in wanted)}")
    with display() as watch:
        found, sheet = evaluate(located, list(sources.values()), watch, domain)
    path = (out or storage.home() / "evaluations") / f"{located.name}-{found['weights_digest'][:12]}.png"
    save_png(sheet, path)
    lines = [f"{name:<18}{own['value']:9.3f} ± {own['margin']:.3f}" for name, own in found["figures"].items()]
    result(
        as_json,
        found | {"sheet": path},
        *lines,
        f"95% intervals over {found['held_out']} held-out pictures. Features: {found['features']}.",
        f"The contact sheet is {path}",
    )
