"""The areas that a sketch encloses, as a colourist would fill them, although its outlines have gaps."""

from itertools import batched

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import draw
from skimage.morphology import local_maxima, reconstruction
from skimage.segmentation import watershed

from inkmill.labels.lines import Lines

OUTSIDE = 0
# An area is its own if every way out is narrower than this share of its width. The outline is forgiven wider gaps.
_OUTER_NECK, _INNER_NECK = 0.85, 0.4
_WIDEST_CUT = 0.4  # Of the canvas's side.
_CROSS = ndimage.generate_binary_structure(2, 1)  # Strokes touch at corners, so areas must not.


def find(lines: Lines) -> NDArray[np.intp]:
    """A number for each pixel's area, from `OUTSIDE` up. A stroke belongs to an area inside it."""
    room = ndimage.distance_transform_edt(~np.pad(_closed_at_the_edge(lines), 1))
    room[[0, -1]] = room[:, [0, -1]] = len(room)
    return within(lines, (basins(room, _OUTER_NECK) > 1)[1:-1, 1:-1])


def _closed_at_the_edge(lines: Lines) -> Lines:
    """Where an outline runs off the canvas and comes back, its two ends are joined."""
    ends, closed = lines & (ndimage.convolve(lines * 1, np.ones((3, 3)), mode="constant") <= 2), lines.copy()
    for turns in range(4):
        view = np.rot90(closed, turns)
        columns, rows = np.nonzero(np.rot90(ends, turns)[: len(view) // 32 + 1].T)
        for first, second in batched(np.stack([rows, columns], 1)[: len(rows) // 2 * 2], 2, strict=True):
            if second[1] - first[1] < _WIDEST_CUT * view.shape[1]:
                view[draw.line(*first, *second)] = True
    return closed


def within(lines: Lines, silhouette: Lines) -> NDArray[np.intp]:
    """The same, where the silhouette is known."""
    inside = silhouette & ~lines
    areas = basins(ndimage.distance_transform_edt(np.pad(inside, 1)), _INNER_NECK)[1:-1, 1:-1] * inside
    inked = np.where(lines, ndimage.maximum_filter(areas, 3), areas)
    # A stroke with nothing on either side is a stick leg or a whisker, and gets a little body.
    bare = lines & (ndimage.maximum_filter(areas, 5) == OUTSIDE)
    inked[(inked == OUTSIDE) & (lines | ndimage.binary_dilation(bare))] = areas.max() + 1
    return inked.astype(np.intp)


def basins(room: NDArray[np.float64], neck: float) -> NDArray[np.int32]:
    """Flood from each peak of the room at a share of its height: each peak that stays dry founds an area."""
    flooded = reconstruction(np.maximum(neck * room - 0.3, 0), room, footprint=_CROSS)
    return watershed(-room, ndimage.label(local_maxima(flooded, connectivity=1))[0], connectivity=1)
