"""Each pixel's nearest colour of a palette. Colours are N×3 arrays of 8-bit sRGB."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from inkmill.recipes.configs import Space

type Colours = NDArray[np.uint8]

_CHUNK = 2048  # Colours compared at once, so that their distances stay in the cache.
_STRIP = 2**18  # Pixels looked up at once.
_TIE = 1e-13  # Squared distances closer than this differ only by rounding.
# Björn Ottosson's matrices: linear sRGB to cone responses, and their cube roots to L, a and b.
_TO_CONES = np.array(
    [
        [0.4122214708, 0.5363325363, 0.0514459929],
        [0.2119034982, 0.6806995451, 0.1073969566],
        [0.0883024619, 0.2817188376, 0.6299787005],
    ]
)
_TO_LAB = np.array(
    [
        [0.2104542553, 0.7936177850, -0.0040720468],
        [1.9779984951, -2.4285922050, 0.4505937099],
        [0.0259040371, 0.7827717662, -0.8086757660],
    ]
)
_LEVELS = np.arange(256) / 255
_LINEAR = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)


def coordinates(colours: Colours, space: Space) -> NDArray[np.float64]:
    """In HSV, the hue is in units of 180°, and a grey's is 0."""
    if space == "oklab":
        return np.cbrt(_LINEAR[colours] @ _TO_CONES.T) @ _TO_LAB.T
    rgb = colours.astype(np.float64)
    if space == "rgb":
        return rgb / 255
    (red, green, blue), value, chroma = rgb.T, rgb.max(1), np.ptp(rgb, axis=1)
    sixths = np.select(
        [value == red, value == green], [green - blue, blue - red + 2 * chroma], red - green + 4 * chroma
    )
    return np.stack([sixths / np.maximum(chroma, 1) % 6 / 3, chroma / np.maximum(value, 1), value / 255], axis=1)


def squared_distances(colours: Colours, palette: Colours, space: Space) -> NDArray[np.float64]:
    ours, theirs = coordinates(colours, space), coordinates(palette, space)
    hue: NDArray[np.float64] | float = 0
    if space == "hsv":
        hue = (1 - np.abs(1 - np.abs(ours[:, :1] - theirs[:, 0]))) ** 2  # The shorter way round the circle.
        ours, theirs = ours[:, 1:], theirs[:, 1:]
    return hue + ours @ (-2 * theirs.T) + np.square(ours).sum(1, keepdims=True) + np.square(theirs).sum(1)


def _nearest(colours: Colours, palette: Colours, space: Space) -> NDArray[np.intp]:
    if space == "rgb":  # Whole numbers below 2²⁴ are exact in float32, so ties need no care.
        theirs = palette.astype(np.float32)
        scores = colours.astype(np.float32) @ (-2 * theirs.T)
        scores += np.square(theirs).sum(1)
        return scores.argmin(1)
    distances = squared_distances(colours, palette, space)
    return (distances <= distances.min(1, keepdims=True) + _TIE).argmax(1)


class ColourMapper:
    """A table of all 2²⁴ colours, filled in as they turn up: bulk work is one look-up a pixel, and nothing waits.

    Ties go to the earlier colour. Threads may share a mapper, since all would write the same entries.
    """

    def __init__(self, palette: Colours, space: Space = "rgb") -> None:
        self.palette, self.space = palette, space
        self._table = np.zeros(2**24, np.min_scalar_type(len(palette)))  # An index plus one, or 0 if not yet known.

    def indices(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """From …×3 colours to … indices."""
        flat = pixels.reshape(-1, 3)
        found = np.empty(len(flat), np.uint8)
        for first in range(0, len(flat), _STRIP):
            np.subtract(self._look_up(flat[first : first + _STRIP]), 1, out=found[first:][:_STRIP], casting="unsafe")
        return found.reshape(pixels.shape[:-1])

    def _look_up(self, colours: Colours) -> NDArray[np.uint8]:
        # A colour's key is its three bytes as a number: read four, and drop the neighbour's.
        words: NDArray[np.int32] = np.ndarray(len(colours), "<i4", colours.tobytes() + b"\0", strides=(3,))
        keys = np.bitwise_and(words, 0xFFFFFF, dtype=np.intp)
        entries = self._table.take(keys, mode="wrap")
        if len(unknown := np.flatnonzero(entries == 0)):
            wanted = np.sort(keys[unknown].astype("<u4"))
            wanted = wanted[np.append(True, wanted[1:] != wanted[:-1])]
            for first in range(0, len(wanted), _CHUNK):
                chunk = wanted[first : first + _CHUNK]
                self._table[chunk] = 1 + _nearest(chunk.view(np.uint8).reshape(-1, 4)[:, :3], self.palette, self.space)
            entries[unknown] = self._table[keys[unknown]]
        return entries

    def classes(self, picture: Image.Image) -> Image.Image:
        """The picture's indices, as a grey picture. Its alpha plays no part."""
        return Image.fromarray(self.indices(np.asarray(picture.convert("RGB"))))

    def colour_map(self, picture: Image.Image) -> Image.Image:
        """The picture in the palette's colours, with its own alpha."""
        return render(self.classes(picture), self.palette, picture)


def render(classes: Image.Image, palette: Colours, like: Image.Image) -> Image.Image:
    """Indices as colours, with the alpha of `like`."""
    indexed = classes.copy()
    indexed.putpalette(palette.tobytes())
    picture = indexed.convert("RGB")
    if like.mode == "RGBA":
        picture.putalpha(like.getchannel("A"))
    return picture
