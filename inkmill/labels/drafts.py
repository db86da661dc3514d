"""Areas and lines for a draft, whose colours are known pixel by pixel."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.measure import label
from skimage.morphology import skeletonize
from skimage.segmentation import find_boundaries

from inkmill.labels.lines import Lines

_STRAY = 0.2  # A piece of the figure below this share of the largest is dropped.
_SPECK, _HOLE = 0.0006, 0.005  # Of the canvas. A smaller area of colour, or of ground, joins its neighbours.


def tidied(shares: NDArray[np.float32]) -> NDArray[np.intp]:
    """Each pixel's colour by number, from how much it has of each. The first is the ground."""
    smooth = ndimage.gaussian_filter(shares, shares.shape[1] / 64, axes=(1, 2))[:, 1:-1, 1:-1]
    classes = np.pad((1 + smooth[1:].argmax(0)) * (smooth[0] < 0.5), 1)  # A figure that meets the edge is closed there.
    pieces = ndimage.label(classes)[0]
    sizes = np.bincount(pieces.flatten(), pieces.flatten() > 0)
    classes = classes * (sizes > _STRAY * sizes.max())[pieces]
    areas = label(classes + 1, connectivity=1)
    specks = np.bincount(areas.flatten())[areas] < np.where(classes, _SPECK, _HOLE) * areas.size
    return classes[*ndimage.distance_transform_edt(specks, return_distances=False, return_indices=True)]


def outline(classes: NDArray[np.intp]) -> Lines:
    return skeletonize(find_boundaries(classes))
