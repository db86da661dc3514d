"""Which of a draft's colours each of a sketch's areas gets."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.spatial.distance import cdist

from inkmill.labels.lines import Lines
from inkmill.labels.regions import OUTSIDE

type Areas = NDArray[np.intp]

_REACH = 0.03  # Of the draft's side: how far around a point its colours are read.
_DOUBT = 0.1  # The share that a colour counts for where the draft has none of it.
_CONTRAST = 5  # The worth of differing from all neighbours, against the log of the draft's share.
# Twins do not touch. They lie level within a share of the side, and are near in size and in their order by size.
_TWIN_LEVEL, _TWIN_SIZE, _TWIN_TURNS = 0.04, 0.75, 8


def coloured(areas: Areas, lines: Lines, shares: NDArray[np.float32], colours: NDArray[np.float32]) -> Areas:
    """Each pixel's colour by number. `shares` and `colours` are the draft's, the ground's first.

    Areas are taken from the largest down, and the first gets the commonest colour. The others follow the draft, but
    prefer to differ from a neighbour across a line, and to match one that no line parts them from. Twins, such as
    two eyes, match.
    """
    sizes = np.bincount(areas.flatten())
    sums = np.stack([np.bincount(areas.flatten(), own.flatten()) for own in np.indices(areas.shape)], axis=1)
    middles = sums / sizes.clip(min=1)[:, None]
    liking, borders = np.log(_laid_over(areas, middles, shares) + _DOUBT), _borders(areas, lines)
    unlike, chosen = cdist(colours[1:], colours[1:]).clip(max=1), np.zeros_like(liking)
    order = 1 + np.argsort(-sizes[1:], kind="stable")
    for turn, area in enumerate(order):
        own = slice(*borders.indptr[area : area + 2])
        lengths = borders.data[own] / max(1, np.abs(borders.data[own]).sum())
        worth = liking[area] + _CONTRAST * lengths @ chosen[borders.indices[own]] @ unlike
        before = order[max(0, turn - _TWIN_TURNS) : turn]
        twins = _twins(area, before[~np.isin(before, borders.indices[own])], middles[:, 0] / len(areas), sizes)
        chosen[area, (chosen[twins[-1]] if len(twins) else worth).argmax() if turn else 0] = 1
    return (1 + chosen.argmax(1))[areas] * (areas != OUTSIDE)


def _twins(area: np.intp, larger: Areas, heights: NDArray[np.float64], sizes: Areas) -> Areas:
    level = np.abs(heights[larger] - heights[area]) < _TWIN_LEVEL
    return larger[level & (_TWIN_SIZE * sizes[larger] < sizes[area])]


def _laid_over(areas: Areas, middles: NDArray[np.float64], shares: NDArray[np.float32]) -> NDArray[np.float64]:
    """areas×colours: the draft at each area's middle, once its figure is stretched over the sketch's."""
    solid = shares[0] <= max(0.5, shares[0].min())
    ours, theirs = np.argwhere(areas != OUTSIDE), np.argwhere(solid)
    places = (middles - ours.mean(0)) / (ours.std(0) + 1) * theirs.std(0) + theirs.mean(0)
    spread = shares[1:, *ndimage.distance_transform_edt(~solid, return_distances=False, return_indices=True)]
    smooth = ndimage.gaussian_filter(spread, _REACH * len(solid), axes=(1, 2))
    return smooth[:, *places.round().astype(int).clip(0, len(solid) - 1).T].T.astype(float)


def _borders(areas: Areas, lines: Lines) -> sparse.csr_array:
    """For each pair of areas, the length of their border that is inked, less the length that is not."""
    here, there, inked = (
        np.concatenate([own[:, across].flatten(), own.T[:, across].flatten()])
        for own, across in ((areas, slice(-1)), (areas, slice(1, None)), (ndimage.maximum_filter(lines, 3), slice(-1)))
    )
    met = here != there
    lengths = sparse.csr_array((2.0 * inked[met] - 1, (here[met], there[met])), (areas.max() + 1,) * 2)
    return lengths + lengths.T
