from pathlib import Path
from typing import Annotated

from typer import Option

from inkmill.cli.output import AsJson, note, result

NAME = "inkmill-demo"
# A critic of perfectly flat art would talk the generator out of the photos' colours.
_KEYS = {"weights.colour": 12.0}


def demo(
    minutes: Annotated[float, Option(help="Training time.")] = 5,
    out: Annotated[Path, Option(metavar="DIR", help="Where to leave the sheet.")] = Path(NAME),
    as_json: AsJson = False,
) -> None:
    """Train, register and serve a small illustrator, and draw a before-and-after sheet with it."""
    from inkmill import images, storage
    from inkmill.cli.progress import display
    from inkmill.client import Client
    from inkmill.demo import material, sheet
    from inkmill.runs.train import Request, train
    from inkmill.server import serving

    material.require_installed()
    out.mkdir(parents=True, exist_ok=True)
    photos, art = material.write(storage.home() / "demo")
    with display() as watch:
        outcome = train(Request(NAME, photos, art, [_KEYS | {"minutes": minutes}], abandon=True), watch)
    if not outcome.finished:
        raise KeyboardInterrupt
    model = f"{NAME}/{outcome.version}"
    note(f"Registered {model}. Starting Ray Serve")
    with serving([model], "127.0.0.1", 0) as server:
        note(f"Drawing through {server.url}")
        picture = sheet.draw(Client(server.url))
    path = out / "before-and-after.png"
    images.save_png(picture, path)
    hint = f"Next: inkmill illustrate {NAME} PHOTO --style comic --out drawn"
    result(as_json, {"model": model, "sheet": path, "run_id": outcome.run_id}, f"Open {path}", hint)
