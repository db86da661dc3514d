"""Making extracted lines more like a hand's: fewer, broken, coarser and not quite in place."""

import numpy as np
from PIL import Image
from scipy import ndimage

from inkmill.labels import lines
from inkmill.labels.lines import Lines


def vary(chance: np.random.Generator, strokes: Lines, outline: Lines) -> Lines:
    """Strokes on `outline` are never dropped: the silhouette is always drawn."""
    if chance.random() < 0.4:
        strokes = strokes & (outline | (_field(chance, strokes, 6) > chance.uniform(-1.5, 0)))
    if chance.random() < 0.3:
        rows, columns = np.indices(strokes.shape) + 0.5 * np.stack([_field(chance, strokes, 5) for _ in range(2)])
        strokes = lines.trace(ndimage.map_coordinates(strokes.astype(np.float32), [rows, columns], order=1), 0.25, 0.25)
    if chance.random() < 0.4:
        coarse = round(len(strokes) * chance.uniform(0.45, 0.7))
        strokes = lines.rescaled(lines.rescaled(strokes, (coarse, coarse)), strokes.shape[::-1])
    return strokes


def _field(chance: np.random.Generator, like: Lines, cells: int) -> lines.Plane:
    coarse = Image.fromarray(chance.standard_normal((cells, cells), np.float32))
    return np.asarray(coarse.resize(like.shape[::-1], Image.Resampling.BICUBIC))
