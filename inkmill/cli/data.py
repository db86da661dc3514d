from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from inkmill.cli import files
from inkmill.cli.output import AsJson, result
from inkmill.errors import InkmillError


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


def label(
    pictures: Annotated[list[Path], Argument(metavar="IMAGE...", help="Pictures, or folders of them.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where to write <stem>.png.")],
    sketch: Annotated[
        str | None, Option(metavar="METHOD", help="default, or the path of HED's or PhotoSketch's weights.")
    ] = None,
    palette: Annotated[
        str | None, Option(metavar="SPEC", help="crayola-64, prismacolor, prismacolor:73, learned:12, or a file.")
    ] = None,
    space: Annotated[Literal["rgb", "hsv", "oklab"] | None, Option(help="For --palette. The default is rgb.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a sketch or a colour map of each picture, at its own size."""
    if (sketch is None) == (palette is None) or (space and palette is None):
        raise InkmillError("give either --sketch METHOD, or --palette SPEC and perhaps --space")
    from inkmill import images

    found = files.pictures_in(pictures, out)
    if sketch is not None:
        from inkmill.labels import sketchers

        method = sketchers.choose(sketch)
        files.convert(found, out, lambda file: method.render(images.decode(file)), "image", as_json)
        return
    from inkmill.labels import palettes
    from inkmill.labels.colour_maps import ColourMapper

    colours = palettes.Spec.parse(str(palette)).colours(palettes.readable(found), space or "rgb")
    mapper, codes = ColourMapper(colours, space or "rgb"), palettes.to_hex(colours)
    files.convert(found, out, lambda file: mapper.colour_map(images.decode(file)), "image", as_json, palette=codes)
