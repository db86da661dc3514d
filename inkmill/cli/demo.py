from pathlib import Path
from typing import Annotated

from typer import Option

from inkmill.cli.output import AsJson, note, result

NAME = "inkmill-demo"
CHARACTERS = "inkmill-demo-characters"
_ILLUSTRATOR_SHARE = 5 / 9
_SCORING = {"assessments": 4}


def demo(
    minutes: Annotated[float, Option(help="Training time, for both models together.")] = 9,
    out: Annotated[Path, Option(metavar="DIR", help="Where to leave the sheets.")] = Path(NAME),
    as_json: AsJson = False,
) -> None:
    """Train, register and serve a small illustrator and a character model, and draw a sheet with each."""
    from inkmill import images, storage
    from inkmill.cli.progress import display
    from inkmill.client import Client
    from inkmill.demo import cast, material, sheet
    from inkmill.runs.data import CharacterData, IllustratorData
    from inkmill.runs.train import Request, train
    from inkmill.server import serving

    material.require_installed()
    out.mkdir(parents=True, exist_ok=True)
    folder, first = storage.home() / "demo", minutes * _ILLUSTRATOR_SHARE
    requests = [
        Request(NAME, IllustratorData(*material.write(folder)), [{}, _SCORING | {"minutes": first}], abandon=True),
        Request(
            CHARACTERS, CharacterData(cast.write(folder)), [{}, _SCORING | {"minutes": minutes - first}], abandon=True
        ),
    ]
    outcomes = []
    for request in requests:
        with display() as watch:
            outcomes.append(train(request, watch))
        if not outcomes[-1].finished:
            raise KeyboardInterrupt
    models = [f"{outcome.name}/{outcome.version}" for outcome in outcomes]
    paths = [out / "before-and-after.png", out / "characters.png"]
    note(f"Registered {' and '.join(models)}. Starting Ray Serve")
    with serving(models, "127.0.0.1", 0) as server:
        note(f"Drawing through {server.url}")
        images.save_png(sheet.illustrations(Client(server.url, NAME)), paths[0])
        images.save_png(sheet.characters(Client(server.url, CHARACTERS)), paths[1])
    illustrator, characters = (
        {"model": model, "sheet": path, "run_id": outcome.run_id}
        for model, path, outcome in zip(models, paths, outcomes, strict=True)
    )
    result(
        as_json,
        illustrator | {"characters": characters},
        f"Open {paths[0]} and {paths[1]}",
        f"Next: inkmill illustrate {NAME} PHOTO --style comic --out drawn",
        f"  or: inkmill generate {CHARACTERS} --sketch DRAWING --count 4 --out drawn",
    )
