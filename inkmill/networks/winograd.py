"""A zero-padded 3×3 convolution by Winograd's F(4×4, 3×3) (Lavin and Gray 2016), for sides that divide by four.

A 6×6 tile d of the input and a kernel g give the 4×4 tile A·[(G·g) ⊙ (B·d)] of the output. Over all channels, the
product in the middle is 36 matrix products, with a quarter of the convolution's multiplications.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from inkmill.networks.layers import channels_last

_TILES_AT_ONCE = 512


def _matrices() -> list[Tensor]:
    """Evaluate at five small points and ∞, and interpolate (Toom and Cook); then the same in both directions."""
    points = np.array([0, 1, -1, 2, -2], np.float64)
    a, g, whole = (np.vstack([np.vander(points, n, increasing=True), np.eye(n)[-1]]) for n in (4, 3, 6))
    return [torch.from_numpy(np.kron(matrix, matrix).astype(np.float32)) for matrix in (a.T, g, np.linalg.inv(whole).T)]


_A, _G, _B = _matrices()


def _pieces(x: Tensor) -> Iterator[tuple[slice, slice]]:
    """Samples and rows of pixels, which hold about `_TILES_AT_ONCE` tiles."""
    n, _, height, width = x.shape
    rows = 4 * max(1, 4 * _TILES_AT_ONCE // width)
    samples = max(1, rows // height)
    for sample, row in product(range(0, n, samples), range(0, height, rows)):
        yield slice(sample, sample + samples), slice(row, min(row + rows, height))


def _tiles(x: Tensor, samples: slice, rows: slice, margin: int) -> Tensor:
    """N×rows×columns×side×side×C: tiles that are four apart and have a margin all round. Without one, it is a view."""
    top, bottom = max(0, rows.start - margin), min(x.shape[2], rows.stop + margin)
    pixels = x[samples, :, top:bottom].permute(0, 2, 3, 1)
    if margin:
        pixels = F.pad(pixels, (0, 0, margin, margin, top - rows.start + margin, rows.stop + margin - bottom))
    return pixels.unfold(1, 4 + 2 * margin, 4).unfold(2, 4 + 2 * margin, 4).permute(0, 1, 2, 4, 5, 3)


def _apply(matrix: Tensor, tiles: Tensor) -> Tensor:
    """One small product a tile stays in the cache, and is twice as fast as one long product."""
    tiles = tiles.reshape(-1, matrix.shape[1], tiles.shape[-1])
    return torch.bmm(matrix.expand(len(tiles), -1, -1), tiles)


def conv(x: Tensor, weight: Tensor) -> Tensor:
    if weight.stride(0) == 1:  # A gradient's weight is a transposed view, and moving it would cost more than this.
        kernels = _apply(_G, weight.permute(1, 2, 3, 0)).transpose(0, 1)
    else:
        kernels = _apply(_G, channels_last(weight).permute(0, 2, 3, 1)).permute(1, 2, 0)
    y = torch.empty(len(x), len(weight), *x.shape[2:], memory_format=torch.channels_last)
    for piece in _pieces(x):
        products = torch.bmm(_apply(_B, _tiles(x, *piece, 1)).transpose(0, 1), kernels)
        results = _tiles(y, *piece, 0)
        results.copy_(_apply(_A, products.transpose(0, 1)).view(results.shape))
    return y


def weight_gradient(x: Tensor, slope: Tensor) -> Tensor:
    kernels = x.new_zeros(len(_G), slope.shape[1], x.shape[1])
    for piece in _pieces(x):
        slopes, tiles = _apply(_A.T, _tiles(slope, *piece, 0)), _apply(_B, _tiles(x, *piece, 1))
        kernels.baddbmm_(slopes.permute(1, 2, 0), tiles.transpose(0, 1))
    return _apply(_G.T, kernels.transpose(0, 1)).unflatten(1, (3, 3)).permute(0, 3, 1, 2)
