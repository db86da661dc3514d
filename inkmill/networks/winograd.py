"""Convolutions with fewer multiplications, by Winograd's F(m, r) (Lavin and Gray 2016).

Along one axis, a tile d of the input and a kernel g give m outputs as Aᵀ·[(G·g) ⊙ (B·d)]. Along both, and over all
channels, the product in the middle is one matrix product for each pair of points. With m = 6, a 3×3 kernel so takes
a fifth of its multiplications. The transpose is the same with A and B swapped, and the weight's gradient is
Gᵀ·[(A·slope) ⊙ (B·d)].
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from torch import Tensor

from inkmill.networks.tiles import Matrix, Piece, Taps, Tiling

_POINTS = np.array([0, 1, -1, 2, -2, 0.5, -0.5])  # And ∞. More would round too coarsely for float32.
_TILES_AT_ONCE = 256  # Fewer make short products, and more leave the cache.
_KERNEL_TILES = 30  # To make and read the transformed kernels costs as much as to multiply so many tiles.


class Scheme(NamedTuple):
    inputs: Tiling  # B.
    outputs: Tiling  # A.
    kernel: Taps  # G.


def _toom_cook(m: int, r: int) -> tuple[Matrix, Matrix, Matrix]:
    """B, A and G: evaluate at m + r − 1 points, and interpolate."""
    if m == 1 or r == 1:
        return np.eye(m * r), np.eye(m).repeat(r, 0), np.eye(r).repeat(m, 0)
    points = _POINTS[: m + r - 2]
    whole, a, g = (np.vstack([np.vander(points, n, increasing=True), np.eye(n)[-1]]) for n in (m + r - 1, m, r))
    return np.linalg.inv(whole).T.round(12), a, g


@cache
def _scheme(m: int, side: int, stride: int, padding: int) -> Scheme:
    """With a stride, each phase of the kernel meets its own phase of the input."""
    pixels, taps, parts = np.eye((m - 1) * stride + side), np.eye(side), []
    for phase in range(stride):
        b, a, g = _toom_cook(m, len(taps[phase::stride]))
        parts.append((b @ pixels[phase::stride], a, g @ taps[phase::stride]))
    b, a, g = map(np.vstack, zip(*parts, strict=True))
    return Scheme(Tiling(b, m * stride, padding), Tiling(a, m, 0), Taps(g))


@lru_cache(1024)
def cheapest(n: int, size: tuple[int, ...], side: int, stride: int, padding: int) -> Scheme:
    """For `n` outputs of this size. With tiles of one pixel it is a plain convolution, whose kernels need no making."""

    def cost(m: int) -> int:
        points = len(_scheme(m, side, stride, padding).kernel.matrix)
        return points**2 * (n * -(-size[0] // m) * -(-size[1] // m) + _KERNEL_TILES // (3 if m == 1 else 1))

    largest = len(_POINTS) + 2 - -(-side // stride)
    return _scheme(min(range(1, largest + 1), key=cost), side, stride, padding)


def _pieces(scheme: Scheme, n: int, size: tuple[int, ...]) -> Iterator[Piece]:
    down, across = (-(-own // scheme.outputs.step) for own in size)
    rows = -(-down // max(1, round(down * across / _TILES_AT_ONCE)))
    samples = max(1, _TILES_AT_ONCE // (down * across))
    for sample, row in product(range(0, n, samples), range(0, down, rows)):
        yield Piece(range(n)[sample : sample + samples], range(down)[row : row + rows], across, row + rows >= down)


def _is_swapped(weight: Tensor) -> bool:
    """Whether it is a transposed view, which would be slow to move."""
    return weight.stride(0) < weight.stride(1)


def _kernels(scheme: Scheme, weight: Tensor) -> Tensor:
    """(points×points)×out×in."""
    if _is_swapped(weight):
        return _kernels(scheme, weight.transpose(0, 1)).mT
    return scheme.kernel.on(weight.permute(0, 2, 3, 1).flatten(1, 2))


def conv(scheme: Scheme, x: Tensor, weight: Tensor, size: tuple[int, ...], transposed: bool) -> Tensor:
    """`size` is the result's."""
    kernels = _kernels(scheme, weight if transposed else weight.transpose(0, 1))
    given, wanted = (scheme.outputs, scheme.inputs) if transposed else (scheme.inputs, scheme.outputs)
    pieces = _pieces(scheme, len(x), x.shape[2:] if transposed else size)
    products = ((piece, given.spread(x, piece) @ kernels) for piece in pieces)
    return wanted.gather(products, (len(x), kernels.shape[2], *size))


def weight_gradient(scheme: Scheme, x: Tensor, slope: Tensor, weight: Tensor) -> Tensor:
    """Laid out as the weight is."""
    swapped, kernels = _is_swapped(weight), None
    for piece in _pieces(scheme, len(slope), slope.shape[2:]):
        left, right = (scheme.outputs.spread(slope, piece), scheme.inputs.spread(x, piece))[:: -1 if swapped else 1]
        kernels = left.mT @ right if kernels is None else kernels.baddbmm_(left.mT, right)
    assert kernels is not None
    taps = scheme.kernel.transposed_on(kernels).unflatten(1, weight.shape[2:])
    return taps.permute(3, 0, 1, 2) if swapped else taps.permute(0, 3, 1, 2)
