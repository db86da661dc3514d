from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from inkmill.cli.output import AsJson, result


def prepare(
    source: Annotated[Path, Argument(help="A folder or a zip of pictures. Subfolders name the styles.")],
    dataset: Annotated[Path, Argument(help="The folder to write.")],
    size: Annotated[int, Option(min=32, max=2048, help="The largest shorter side to keep, in pixels.")] = 256,
    as_json: AsJson = False,
) -> None:
    """Decode pictures into a data set, and list the files that cannot be read."""
    from inkmill.cli.progress import display
    from inkmill.datasets import prepare as preparing

    with display() as watch:
        manifest = preparing.prepare(source, dataset, size, watch).manifest
    styles = [f"  {style}: {count}" for style, count in manifest.styles.items()]
    result(as_json, {"dataset": dataset} | manifest.model_dump(), f"Prepared {dataset}, with these styles:", *styles)
