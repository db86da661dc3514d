"""Putting a character on a model's canvas."""

import numpy as np
from PIL import Image
from scipy import ndimage

from inkmill import images

_SAME_GROUND = 12  # Of 255: JPEG's noise on a plain ground.


def place(
    picture: Image.Image, side: int, transparent: bool, resample: Image.Resampling = Image.Resampling.LANCZOS
) -> Image.Image:
    """Fitted and padded: RGBA for a transparent model, and otherwise RGB."""
    if not transparent:
        return images.fit(images.on_white(picture), side, resample)
    if picture.mode == "RGB":  # The ground is found at twice the size, so that the cut is smooth.
        picture = _cut_out(picture.resize(_size_within(picture, 2 * side), resample, reducing_gap=3))
    return images.fit(picture, side, resample)


def flat(picture: Image.Image, side: int, transparent: bool) -> Image.Image:
    """The same for a colour map: no colours are blended, and each pixel is either solid or clear white."""
    placed = place(picture, side, transparent, Image.Resampling.NEAREST)
    if transparent:
        clear = placed.getchannel("A").point(lambda alpha: 255 * (alpha < 128))
        placed.putalpha(255)
        placed.paste((255, 255, 255, 0), mask=clear)
    return placed


def _size_within(picture: Image.Image, side: int) -> tuple[int, int]:
    left, top, right, bottom = images.fitting(picture.size, side)
    return right - left, bottom - top


def _cut_out(picture: Image.Image) -> Image.Image:
    """Make a plain ground transparent, as far as it reaches in from the border. Any other ground stays."""
    plain = np.abs(np.asarray(picture, np.int16) - images.border_colour(picture)).max(2) <= _SAME_GROUND
    ground = ndimage.label(np.pad(plain, 1, constant_values=True))[0][1:-1, 1:-1] == 1
    cut = picture.convert("RGBA")
    if np.concatenate([*ground[[0, -1]], ground[:, 0], ground[:, -1]]).mean() > 0.5 and not ground.all():
        cut.putalpha(Image.fromarray(~ground))
    return cut
