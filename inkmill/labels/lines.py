"""Lines: a boolean array of strokes one pixel wide. Extracted sketches and users' drawings both become this."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy import ndimage
from skimage.morphology import skeletonize

from inkmill import images

type Lines = NDArray[np.bool_]
type Plane = NDArray[np.float32]

DETAIL = 256  # The longer side at which lines are found.
_TOUCHING = np.ones((3, 3), bool)


def trace(strength: Plane, faint: float, firm: float, shortest: int = 1) -> Lines:
    """The middles of the strokes that are `faint` throughout and `firm` somewhere."""
    lines = skeletonize(strength > faint)
    strokes, count = ndimage.label(lines, _TOUCHING)
    keep = np.bincount(strokes[lines], minlength=count + 1) >= shortest
    keep &= np.bincount(strokes[lines & (strength > firm)], minlength=count + 1) > 0
    return keep[strokes]


def rescaled(lines: Lines, size: tuple[int, int]) -> Lines:
    """The same strokes on a canvas of another width and height."""
    height, width = lines.shape
    if size == (width, height):
        return lines
    if max(size) > max(width, height):
        return skeletonize(np.asarray(_spread(lines, size)) > 0.3)
    smaller, (rows, columns) = np.zeros(size[::-1], bool), np.nonzero(lines)
    smaller[(2 * rows + 1) * size[1] // (2 * height), (2 * columns + 1) * size[0] // (2 * width)] = True
    return skeletonize(smaller)


def fitted(lines: Lines, side: int) -> Lines:
    """Where `images.fit` would put them."""
    left, top, right, bottom = images.fitting(lines.shape[::-1], side)
    return np.pad(rescaled(lines, (right - left, bottom - top)), ((top, side - bottom), (left, side - right)))


def widened(lines: Lines, width: int) -> Lines:
    return ndimage.maximum_filter(lines, width) if width > 1 else lines


def render(lines: Lines, size: tuple[int, int]) -> Image.Image:
    """Smooth black strokes on white, at any size."""
    ink = _spread(lines, size).point(lambda value: (value - 0.17) * 1100).convert("L")
    return ImageOps.invert(ink)


def _spread(lines: Lines, size: tuple[int, int]) -> Image.Image:
    return Image.fromarray(ndimage.gaussian_filter(lines.astype(np.float32), 0.6)).resize(
        size, Image.Resampling.BICUBIC
    )


def extract(picture: Image.Image, detail: int = DETAIL) -> Lines:
    """The default extractor, at a longer side of `detail`: ink lines, colour boundaries and the silhouette.

    An edge finder draws both sides of an ink line. Here the two are blurred into one ridge, whose middle is traced.
    """
    small = images.scaled(picture, detail / max(picture.size))
    colour = np.asarray(images.on_white(small), np.float32) / 255
    strength = slope(ndimage.gaussian_filter(colour, (0.6, 0.6, 0)))
    grey = colour.mean(2)
    ink = ndimage.grey_closing(grey, 5) - grey  # How much darker than both its sides.
    strength = ndimage.gaussian_filter(strength + 0.6 * ink, 0.8)
    if small.mode == "RGBA":
        alpha = np.asarray(small.getchannel("A"), np.float32)[..., None] / 255
        strength = np.maximum(strength, 0.5 * slope(ndimage.gaussian_filter(alpha, (1, 1, 0))))
    ridges = strength - ndimage.gaussian_filter(strength, 2)
    return trace(ridges, faint=0.008, firm=0.035, shortest=max(3, detail // 32))


def slope(planes: Plane) -> Plane:
    padded = np.pad(planes, ((1, 1), (1, 1), (0, 0)), mode="edge")
    down, across = padded[2:, 1:-1] - padded[:-2, 1:-1], padded[1:-1, 2:] - padded[1:-1, :-2]
    return np.sqrt(np.mean(down * down + across * across, axis=2))


def detail_for(side: int) -> int:
    """How finely to extract for a model of this size. Lines any denser would run together on its canvas."""
    return max(min(DETAIL, 2 * side), side)
