"""A 3×3 convolution by Winograd's F(4×4, 3×3) (Lavin and Gray 2016).

A 6×6 tile d of the input and a kernel g give the 4×4 tile A·[(G·g·Gᵀ) ⊙ (B·d·Bᵀ)]·Aᵀ of the output. Over all channels,
the product in the middle is 36 matrix products, with a quarter of the convolution's multiplications.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from inkmill.networks.layers import channels_last

_TILES_AT_ONCE = 256  # Fewer make short products, and more leave the cache.

type Piece = tuple[slice, slice]


def _matrices() -> list[Tensor]:
    """Evaluate at five small points and ∞, and interpolate (Toom and Cook)."""
    points = np.array([0, 1, -1, 2, -2], np.float64)
    a, g, whole = (np.vstack([np.vander(points, n, increasing=True), np.eye(n)[-1]]) for n in (4, 3, 6))
    return [torch.from_numpy(own.astype(np.float32, "C")) for own in (a.T, np.kron(g, g), np.linalg.inv(whole).T)]


_A, _GG, _B = _matrices()


def _pieces(n: int, height: int, width: int) -> Iterator[Piece]:
    """Samples and rows of the output, in equal pieces of about `_TILES_AT_ONCE` tiles."""
    down, across = -(-height // 4), -(-width // 4)
    rows = 4 * -(-down // max(1, round(down * across / _TILES_AT_ONCE)))
    samples = max(1, _TILES_AT_ONCE // (down * across))
    for sample, row in product(range(0, n, samples), range(0, height, rows)):
        yield slice(sample, sample + samples), slice(row, min(row + rows, height))


def _tiles(x: Tensor, piece: Piece, side: int, padding: int) -> Tensor:
    """side×side×N×rows×columns×C: the tiles, four apart, that a piece reads. They have zeros beyond the picture."""
    (samples, rows), (height, width), more = piece, x.shape[2:], side - 4
    top = rows.start - padding
    bottom = top + rows.stop - rows.start + (rows.start - rows.stop) % 4 + more
    right = padding + (more - width - 2 * padding) % 4
    pixels = x[samples, :, max(0, top) : bottom].permute(0, 2, 3, 1)
    if any(margins := (0, 0, padding, right, max(0, -top), max(0, bottom - height))):
        pixels = F.pad(pixels, margins)
    return pixels.unfold(1, side, 4).unfold(2, side, 4).permute(4, 5, 0, 1, 2, 3).contiguous()


def _each(matrix: Tensor, matrices: Tensor) -> Tensor:
    return torch.bmm(matrix.expand(len(matrices), -1, -1), matrices)


def _both_sides(matrix: Tensor, tiles: Tensor) -> Tensor:
    """M·d·Mᵀ of every tile, as two long products: (side×side)×tiles×C."""
    side_out, side = matrix.shape
    down = (matrix @ tiles.view(side, -1)).view(side_out, side, -1)
    return _each(matrix, down).view(side_out**2, -1, tiles.shape[-1])


def conv(x: Tensor, weight: Tensor, padding: int, transposed: bool) -> Tensor:
    """The transpose is a convolution too: of the kernel turned round, with the padding that this one lacks."""
    kernels = _each(_GG.flip(1) if transposed else _GG, channels_last(weight).permute(0, 2, 3, 1).flatten(1, 2))
    kernels, padding = (kernels.transpose(0, 1), 2 - padding) if transposed else (kernels.permute(1, 2, 0), padding)
    n, (height, width) = len(x), (side + 2 * padding - 2 for side in x.shape[2:])
    y = x.new_empty(n, height + -height % 4, width + -width % 4, kernels.shape[2])
    for samples, rows in _pieces(n, height, width):
        products = _both_sides(_B, _tiles(x, (samples, rows), 6, padding)) @ kernels
        results = y[samples, rows.start : rows.stop + 3].unfold(1, 4, 4).unfold(2, 4, 4).permute(4, 5, 0, 1, 2, 3)
        results.copy_(_both_sides(_A, products).view(results.shape))
    return channels_last(y[:, :height, :width].permute(0, 3, 1, 2))


def weight_gradient(x: Tensor, slope: Tensor, padding: int) -> Tensor:
    kernels = x.new_empty(len(_GG), slope.shape[1], x.shape[1])
    for number, piece in enumerate(_pieces(len(slope), *slope.shape[2:])):
        slopes, tiles = _both_sides(_A.T, _tiles(slope, piece, 4, 0)), _both_sides(_B, _tiles(x, piece, 6, padding))
        kernels.baddbmm_(slopes.mT, tiles, beta=min(number, 1))
    return _each(_GG.T, kernels.transpose(0, 1)).unflatten(1, (3, 3)).permute(0, 3, 1, 2)
