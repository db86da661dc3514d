"""From users' pictures to a model's canvas, and from whichever were given to the finisher's lines and flats."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from inkmill import images
from inkmill.errors import InkmillError, blame
from inkmill.labels import canvas, colouring, drafts, drawings, lines, regions
from inkmill.labels.colour_maps import ColourMapper
from inkmill.networks.characters import CharacterArchitecture
from inkmill.networks.drafter import Drafter
from inkmill.pipelines.plan import Inputs, Plan

_TRACED_SIDE = 512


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


def complete(plan: Plan, drafter: Drafter, side: int, mapper: ColourMapper | None) -> Plan:
    """With a `mapper`, an image on its own keeps its colours."""
    inputs, transparent = plan.inputs, drafter.shape.channels == 4
    strokes, flats = inputs.image_lines if inputs.sketch is None else inputs.sketch, inputs.colors
    if mapper and inputs.image is not None and inputs.names == ["image"]:
        flats = canvas.flat(mapper.colour_map(inputs.image), side, transparent)
    if flats:
        return replace(plan, lines=_lines_of(flats, side) if strokes is None else strokes, flats=flats)
    ws = drafter.centre.new_tensor(plan.ws)
    shares = drafter.layout(ws, side if strokes is None else drafter.shape.size).shares[0].cpu().numpy()
    if strokes is None:
        classes = drafts.tidied(shares)
        return replace(plan, lines=drafts.outline(classes), classes=classes)
    colours = drafter.colours(ws)[0].cpu().numpy()
    return replace(plan, lines=strokes, classes=colouring.coloured(regions.find(strokes), strokes, shares, colours))


def traced(architecture: CharacterArchitecture, image: images.Source, mapper: ColourMapper | None) -> Image.Image:
    """With a `mapper`, the picture's colour map. Otherwise its lines, in black on a transparent ground."""
    side, transparent = architecture.size, architecture.generator.channels == 4
    picture = images.decode(image, at_least=2 * side)
    placed = _not_blank(canvas.place(picture, side, transparent), "picture")
    if mapper:
        return canvas.flat(mapper.colour_map(placed), side, transparent)
    sheet = Image.new("RGBA", (max(side, _TRACED_SIDE),) * 2)
    sheet.putalpha(ImageOps.invert(lines.render(_lines_of(picture, side), sheet.size)))
    return sheet


def flats_within(inputs: Inputs) -> Image.Image:
    """Each of the sketch's areas in the image's median colour there."""
    assert inputs.image and inputs.sketch is not None
    areas, planes = regions.find(inputs.sketch), np.asarray(inputs.image).transpose(2, 0, 1)
    colours = np.stack([ndimage.median(plane / 1, areas, range(areas.max() + 1)) for plane in planes], axis=1)
    return Image.fromarray(np.nan_to_num(colours).astype(np.uint8)[areas])


def _not_blank(placed: Image.Image, noun: str) -> Image.Image:
    if placed.getcolors(1) or not placed.getbbox():
        raise InkmillError(f"the {noun} is blank; give a character on a plain or transparent ground")
    return placed


def _lines_of(picture: Image.Image, side: int) -> lines.Lines:
    return lines.fitted(lines.extract(picture, lines.detail_for(side)), side)
