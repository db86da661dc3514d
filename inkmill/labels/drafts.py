"""Lines for a small, soft picture, in which an extractor would find only the rings of its blur."""

import numpy as np
from scipy import ndimage
from skimage.morphology import local_minima, reconstruction, skeletonize
from skimage.segmentation import find_boundaries, watershed

from inkmill.labels import lines, regions
from inkmill.labels.lines import Lines, Plane

ZOOM = 4  # A draft is enlarged so many times before its lines are found.
_LEAST_STEP = 0.03  # Two colours are parted by a line if the slope between them rises by this much.
_NECK = 0.9  # As in `regions`: a limb is its own part if it narrows to this share of its width.
_RIM = 2.5 * ZOOM
_SPECK = 0.2  # A piece below this share of the largest is dropped.


def outline(colours: Plane, figure: Lines) -> Lines:
    """From H×W×3 colours in −1 to 1: the silhouette, the necks of its limbs and the steps between its colours."""
    pieces = ndimage.label(ndimage.binary_fill_holes(np.pad(figure[1:-1, 1:-1], 1)))[0]
    sizes = np.bincount(pieces.flatten(), pieces.flatten() > 0)
    figure = (sizes > _SPECK * sizes.max())[pieces]
    room = ndimage.distance_transform_edt(figure)
    # The rim is outline mixed with ground, so the colours of the inside are carried out to it.
    trust = np.minimum(room / _RIM, 1)[..., None] ** 4 + 1e-9
    blurred = ndimage.gaussian_filter(np.dstack([colours * trust, trust]), (ZOOM / 2, ZOOM / 2, 0))
    slope = lines.slope(blurred[..., :3] / blurred[..., 3:])
    hollows = local_minima(reconstruction(slope + _LEAST_STEP, slope, "erosion"))
    flats = watershed(slope, ndimage.label(hollows & (room > _RIM))[0], mask=figure)
    return skeletonize(find_boundaries(flats) | find_boundaries(regions.basins(room, _NECK) * figure))
