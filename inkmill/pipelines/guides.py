"""From users' pictures to a model's canvas, and from whichever were given to the finisher's lines and flats."""

from collections.abc import Callable
from dataclasses import replace

import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from inkmill import images
from inkmill.errors import InkmillError, blame
from inkmill.labels import canvas, drafts, drawings, lines, regions
from inkmill.labels.colour_maps import ColourMapper
from inkmill.networks.characters import CharacterArchitecture
from inkmill.networks.flats import figure
from inkmill.pipelines.plan import Inputs, Plan


def read(
    architecture: CharacterArchitecture,
    sketch: images.Source | None,
    colors: images.Source | None,
    image: images.Source | None,
) -> Inputs:
    side, transparent, inputs = architecture.size, architecture.generator.channels == 4, Inputs()
    if sketch is not None:
        with blame("sketch"):
            inputs = replace(inputs, sketch=lines.fitted(drawings.read(images.decode(sketch)), side))
    if colors is not None:
        with blame("colors"):
            placed = canvas.flat(images.decode(colors, at_least=2 * side), side, transparent)
            inputs = replace(inputs, colors=_not_blank(placed, "colour map"))
    if image is not None:
        with blame("image"):
            picture = images.decode(image, at_least=2 * side)
            inputs = replace(inputs, image=_not_blank(canvas.place(picture, side, transparent), "picture"))
        if architecture.finisher:
            inputs = replace(inputs, image_lines=_lines_of(picture, side))
    return inputs


def complete(
    plan: Plan, architecture: CharacterArchitecture, mapper: ColourMapper | None, draft: Callable[[], Tensor]
) -> Plan:
    """With a `mapper`, an image on its own keeps its colours."""
    inputs, side, transparent = plan.inputs, architecture.size, architecture.generator.channels == 4
    strokes, flats = inputs.image_lines if inputs.sketch is None else inputs.sketch, inputs.colors
    if mapper and inputs.image is not None and inputs.names == ["image"]:
        flats = canvas.flat(mapper.colour_map(inputs.image), side, transparent)
    if strokes is None:
        strokes = _lines_of(flats, side) if flats else _outline(draft(), side)
    return replace(plan, lines=strokes, flats=flats, areas=None if flats else regions.find(strokes))


def _not_blank(placed: Image.Image, noun: str) -> Image.Image:
    if placed.getcolors(1) or not placed.getbbox():
        raise InkmillError(f"the {noun} is blank; give a character on a plain or transparent ground")
    return placed


def _lines_of(picture: Image.Image, side: int) -> lines.Lines:
    return lines.fitted(lines.extract(picture, lines.detail_for(side)), side)


def _outline(draft: Tensor, side: int) -> lines.Lines:
    large = F.interpolate(draft.cpu(), scale_factor=drafts.ZOOM, mode="bicubic")
    return lines.fitted(drafts.outline(large[0, :3].permute(1, 2, 0).numpy(), figure(large)[0, 0].numpy() > 0.5), side)
