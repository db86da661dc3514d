from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from inkmill.cli import files, remote
from inkmill.cli.convert import cluster_for, convert
from inkmill.cli.output import AsJson, result
from inkmill.cli.remote import Address, Detach, Storage
from inkmill.errors import InkmillError

if TYPE_CHECKING:
    from inkmill.datasets.dataset import Manifest
    from inkmill.places import Place


def prepare(
    source: Annotated[str, Argument(help="A folder or a zip of pictures, or its URI. Subfolders name the styles.")],
    dataset: Annotated[str, Argument(help="The folder or URI to write.")],
    size: Annotated[int, Option(min=32, max=2048, help="The largest shorter side to keep, in pixels.")] = 256,
    address: Address = None,
    root: Storage = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Decode pictures into a data set, and list the files that cannot be read."""
    from inkmill import storage, transfer
    from inkmill.cli.progress import display
    from inkmill.datasets import prepare as preparing
    from inkmill.datasets.dataset import read_manifest
    from inkmill.places import place

    pictures, target = place(source), place(dataset)
    preparing.require_apart(pictures, target)
    if not (cluster := cluster_for(address, root, detach, [pictures], target)):
        with display() as watch:
            manifest = preparing.prepare(pictures, target, size, watch).manifest
        return _prepared(target, manifest, as_json)
    if transfer.is_private(target):
        preparing.require_replaceable(target, pictures)
    there = transfer.outbox(target, shipped := transfer.shared(pictures))

    def bring_back(*_: Any) -> None:
        if transfer.is_private(target):
            made = read_manifest(there).model_copy(update={"source": preparing.origin(pictures)})
            storage.write_json(there / storage.MANIFEST, made)
            transfer.collect(there, target, [*made.parts, made.index, storage.MANIFEST])
            preparing.tidy(target)
        _prepared(target, read_manifest(target), as_json)

    words = ["prepare", shipped, there, "--size", size]
    return remote.dispatch(cluster, f"prepare {target.name}", words, detach=detach, as_json=as_json, show=bring_back)


def _prepared(dataset: Place, manifest: Manifest, as_json: bool) -> None:
    styles = [f"  {style}: {count}" for style, count in manifest.styles.items()]
    document = {"dataset": dataset} | manifest.model_dump(exclude={"index", "parts"})
    result(as_json, document, f"Prepared {dataset}, with these styles:", *styles)


def label(
    pictures: Annotated[list[str], Argument(metavar="IMAGE...", help="Pictures, or folders of them.")],
    out: Annotated[str, Option(metavar="DIR", help="Where to write <stem>.png.")],
    sketch: Annotated[
        str | None, Option(metavar="METHOD", help="default, or the path of HED's or PhotoSketch's weights.")
    ] = None,
    palette: Annotated[
        str | None, Option(metavar="SPEC", help="crayola-64, prismacolor, prismacolor:73, learned:12, or a file.")
    ] = None,
    space: Annotated[Literal["rgb", "hsv", "oklab"] | None, Option(help="For --palette. The default is rgb.")] = None,
    address: Address = None,
    root: Storage = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Make a sketch or a colour map of each picture, at its own size."""
    if (sketch is None) == (palette is None) or (space and palette is None):
        raise InkmillError("give either --sketch METHOD, or --palette SPEC and perhaps --space")
    from inkmill import conversions, transfer
    from inkmill.places import place

    found = files.pictures_in(pictures, target := place(out))
    work: conversions.Sketching | conversions.Colouring
    more: dict[str, Any] = {}
    if sketch is None:
        from inkmill.labels import palettes

        codes = palettes.to_hex(palettes.Spec.parse(str(palette)).colours(palettes.readable(found), space or "rgb"))
        work, more = conversions.Colouring(target, tuple(codes), space or "rgb"), {"palette": codes}
    else:
        from inkmill.labels.sketchers import weights_of

        method = str(weights.absolute()) if (weights := weights_of(sketch)) else sketch
        conversions.sketcher(method)  # Bad weights are no fault of the pictures.
    cluster = cluster_for(address, root, detach, [file.parent for file in found], target)
    if sketch is not None:
        work = conversions.Sketching(target, str(transfer.shared(weights)) if cluster and weights else method)
    convert(found, work, "image", cluster, detach=detach, as_json=as_json, **more)
