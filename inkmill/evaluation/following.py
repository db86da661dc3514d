"""Sketches and colour maps to ask with, and how well a picture follows one.

They are made and read in ways that no model is trained on, so no extractor or palette is favoured.
"""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageFilter
from skimage.feature import canny
from skimage.morphology import skeletonize
from torch import Tensor

from inkmill import images
from inkmill.labels import colour_maps, lines

_LINE_SIDE = 64  # At this size, the two edges of an ink line are one.
_COLOUR_SIDE = 32
_COLOURS = 8


def lines_in(picture: Image.Image) -> lines.Lines:
    """Canny's edges in any of the three channels."""
    pixels = np.asarray(images.on_white(picture).resize((_LINE_SIDE,) * 2, Image.Resampling.LANCZOS)) / 255
    return skeletonize(np.any([canny(pixels[..., c], 0.8, 0.35, 0.8, mode="nearest") for c in range(3)], axis=0))


def colour_map_of(picture: Image.Image) -> Image.Image:
    """Flats: a few colours, without the lines or the shading."""
    small = picture.resize((128, 128), Image.Resampling.LANCZOS)
    flats = images.on_white(small).filter(ImageFilter.MedianFilter(5))
    # Pillow's own mapping gives a rare colour the first of the palette, not the nearest.
    palette = np.array(flats.quantize(_COLOURS, Image.Quantize.FASTOCTREE).getpalette(), np.uint8).reshape(-1, 3)
    flats = colour_maps.ColourMapper(palette).colour_map(flats)
    if small.mode == "RGBA":
        flats.putalpha(small.getchannel("A").point(lambda alpha: 255 * (alpha > 127)))
    return flats


def line_errors(wanted: Sequence[lines.Lines], drawn: Sequence[Image.Image]) -> Tensor:
    """N×2: 1 − F1 with a pixel of tolerance, against each picture's own sketch and against another's."""
    found, own = (torch.from_numpy(np.stack(x)).float() for x in ([*map(lines_in, drawn)], wanted))

    def near(a: Tensor, b: Tensor) -> Tensor:
        return (a * F.max_pool2d(b, 3, 1, 1)).sum((1, 2)) / a.sum((1, 2)).clamp(min=1)

    shares = [(near(found, sketch), near(sketch, found)) for sketch in (own, own.roll(1, 0))]
    return torch.stack([1 - 2 * a * b / (a + b + 1e-8) for a, b in shares], 1)


def colour_errors(wanted: Sequence[Image.Image], drawn: Sequence[Image.Image]) -> Tensor:
    """N×2: the mean distance in Oklab, to each picture's own colour map and to another's."""

    def oklab(picture: Image.Image) -> Tensor:
        small = images.on_white(picture).resize((_COLOUR_SIDE,) * 2, Image.Resampling.BILINEAR)
        return torch.tensor(colour_maps.coordinates(np.asarray(small).reshape(-1, 3), "oklab"))

    found, own = (torch.stack([*map(oklab, pictures)]) for pictures in (drawn, wanted))
    return torch.stack([(found - colours).norm(dim=2).mean(1) for colours in (own, own.roll(1, 0))], 1)


def above_chance(errors: Tensor) -> float:
    """1 for no error, and 0 for as much as against another picture's input."""
    own, chance = errors.mean(0).tolist()
    return max(0, (chance - own) / (chance + 1e-6))
