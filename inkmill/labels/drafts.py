"""Lines for a draft, whose colours are known pixel by pixel."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.measure import label
from skimage.morphology import skeletonize
from skimage.segmentation import find_boundaries

from inkmill.labels.lines import Lines

_STRAY = 0.2  # A piece of the figure below this share of the largest is dropped.
_SPECK = 0.0006  # Of the canvas. A smaller area joins its neighbours.


def outline(classes: NDArray[np.intp]) -> Lines:
    """The boundaries between a draft's colours, of which 0 is the ground."""
    classes = np.pad(classes[1:-1, 1:-1], 1)  # A figure that meets the edge is closed there.
    pieces = ndimage.label(classes)[0]
    sizes = np.bincount(pieces.flatten(), pieces.flatten() > 0)
    classes = classes * (sizes > _STRAY * sizes.max())[pieces]
    areas = label(classes + 1, connectivity=1)
    specks = (np.bincount(areas.flatten()) < _SPECK * areas.size)[areas]
    nearest = ndimage.distance_transform_edt(specks, return_distances=False, return_indices=True)
    return skeletonize(find_boundaries(classes[*nearest]))
