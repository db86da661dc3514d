"""Training samples addressed by seed, step and index, so that neither resuming nor sharing changes them."""

import math

import numpy as np
from PIL import Image

from inkmill import images


def stream(seed: int, step: int, sample: int) -> np.random.Generator:
    """All the chance in one sample."""
    return np.random.default_rng([seed, step, sample])


def pick(chance: np.random.Generator, indices: list[int]) -> int:
    return indices[chance.integers(len(indices))]


def loose_crop(chance: np.random.Generator, picture: Image.Image, side: int) -> Image.Image:
    """MISS GAN's augmentation: half the time 80 to 100% of the area, resized to a square, and half the time flipped."""
    area, shape = (chance.uniform(0.8, 1), chance.uniform(0.9, 1.1)) if chance.random() < 0.5 else (1, 1)
    width, height = (min(1, math.sqrt(area * ratio)) for ratio in (shape, 1 / shape))
    return _cut(chance, picture, width * picture.width, height * picture.height, side, margin=0)


def patch(chance: np.random.Generator, picture: Image.Image, size: int, side: int, margin: float = 0) -> Image.Image:
    """A square of `side` pixels from the picture scaled to a shorter side of `size`, half the time flipped.

    `margin` is the share of each edge to stay away from, as far as there is room.
    """
    extent = min(picture.size) * side / size
    return _cut(chance, picture, extent, extent, side, margin)


def _cut(
    chance: np.random.Generator, picture: Image.Image, width: float, height: float, side: int, margin: float
) -> Image.Image:
    def start(whole: int, part: float) -> float:
        keep_off = min(margin * whole, (whole - part) / 2)
        return keep_off + chance.random() * (whole - part - 2 * keep_off)

    left, top = start(picture.width, width), start(picture.height, height)
    box = (left, top, min(left + width, picture.width), min(top + height, picture.height))
    cut = images.on_white(picture).resize((side, side), Image.Resampling.LANCZOS, box)
    return cut.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if chance.random() < 0.5 else cut


def spread(indices: list[int], most: int) -> list[int]:
    """At most `most` of the indices, evenly spaced."""
    return indices if len(indices) <= most else [indices[i * len(indices) // most] for i in range(most)]
