"""A user's drawing as lines, whatever its polarity, pen, paper or canvas. No stroke is moved or cropped."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from inkmill.errors import InkmillError
from inkmill.labels import lines
from inkmill.labels.lines import Lines

_WORKING_SIDE = 512  # A larger drawing is reduced to between this and twice this.
_BLANK = 0.1  # The darkest stroke must take this share of the paper's light,
_GRAINS = 6  # and so many times what the paper's own grain takes.


def read(drawing: Image.Image) -> Lines:
    """The strokes' middles, at the drawing's own size or a whole multiple or fraction of it."""
    tone = _darkest(_dark_on_light(drawing), max(1, max(drawing.size) // _WORKING_SIDE)).astype(np.float32)
    zoom = max(1, _WORKING_SIDE // 2 // max(tone.shape))  # In a tiny drawing, strokes lie a pixel apart.
    tone = ndimage.zoom(tone, zoom, order=1, mode="nearest", grid_mode=True) if zoom > 1 else tone
    smooth = ndimage.gaussian_filter(tone, 0.6)
    paper = _paper(smooth)
    ink = (paper - smooth) / np.maximum(paper, 64)
    grain = np.median(ink)
    peak = ink.max() - grain
    faint, firm = (max(least + 2 * grain, share * peak) for least, share in ((0.04, 0.15), (0.06, 0.25)))
    # Blur lets close strokes run together, so each ends at about half its own darkness.
    found = lines.trace(ink * (ink > 0.45 * ndimage.maximum_filter(ink, 2 * zoom + 1)), faint, firm)
    if peak < max(_BLANK, _GRAINS * grain) or not found.any():
        raise InkmillError("the sketch is blank; draw lines that stand out from the paper")
    return found


def _dark_on_light(drawing: Image.Image) -> NDArray[np.uint8]:
    """One channel, in which a stroke of any hue is dark."""
    if drawing.mode == "RGBA":
        alpha, colours = np.asarray(drawing.getchannel("A")), np.asarray(drawing.convert("RGB"))
        solid = alpha > alpha.max() // 2
        if not solid.any() or np.ptp(colours[solid], axis=0).max() < 48:  # One ink on a transparent canvas.
            return 255 - alpha if solid.mean() < 0.5 else np.zeros_like(alpha)
        ground = np.median(colours[solid], axis=0) if solid.mean() > 0.5 else (255, 255, 255)
        page = Image.new("RGB", drawing.size, tuple(map(int, ground)))
        page.paste(drawing, mask=drawing)
        drawing = page
    # Strokes are the rarer tail of the tones, measured from the paper around them.
    sample = np.asarray(drawing.reduce(max(1, max(drawing.size) // 256)), np.float32).sum(2)
    strokes = sample - ndimage.uniform_filter(sample, max(3, max(sample.shape) // 6))
    red, green, blue = map(np.asarray, drawing.split())
    if np.sum(strokes**3) > 0:
        return 255 - np.maximum(np.maximum(red, green), blue)
    return np.minimum(np.minimum(red, green), blue)


def _paper(tone: lines.Plane) -> lines.Plane:
    """What remains when every stroke is closed over, so that shadows and tints on a photographed page go.

    Fine strokes go first, even along the rim. The rim is then continued outward, so that a shadow there is no stroke.
    """
    reach = max(4, max(tone.shape) // 12)
    padded = np.pad(ndimage.grey_closing(tone, 2 * max(4, reach // 4) + 1), 2 * reach, mode="edge")
    return ndimage.grey_closing(padded, 2 * reach + 1)[2 * reach : -2 * reach, 2 * reach : -2 * reach]


def _darkest(tone: NDArray[np.uint8], factor: int) -> NDArray[np.uint8]:
    """Reduce by a whole factor. A mean would lose a fine pen on a large page."""
    for axis in (0, 1):
        tone = np.minimum.reduceat(tone, np.arange(0, tone.shape[axis], factor), axis)
    return tone
