"""M·d·Mᵀ for every tile d of a picture, and its transpose.

Each is two passes, of weighted sums of pixels. `F.embedding_bag` makes those three times as fast as matrix products of
so few rows would, and cuts, pads and rearranges as it goes.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

type Matrix = NDArray[np.float64]


class Piece(NamedTuple):
    samples: range
    rows: range  # Of tiles, as is the next.
    columns: int
    is_last: bool  # Of its samples.


class _Sums(NamedTuple):
    places: Tensor
    starts: Tensor
    weights: Tensor

    def __call__(self, table: Tensor) -> Tensor:
        rows = table.view(-1, table.shape[-1])
        return F.embedding_bag(self.places, rows, self.starts, mode="sum", per_sample_weights=self.weights)


def _sums(places: NDArray[np.int32], matrix: Matrix, *order: int, split: int = 1) -> _Sums:
    """The matrix, along the last axis of `places`: row numbers in a table.

    In the result, that axis is two, the first of `split` entries, and the axes are then put in this order.
    """
    (rows, columns), outer = matrix.nonzero(), places.shape[:-1]
    taken = places.take(columns, -1).ravel()
    weights = np.tile(matrix[rows, columns].astype(np.float32), math.prod(outer))
    counts = np.tile(np.count_nonzero(matrix, 1).astype(np.int32), math.prod(outer))
    starts = counts.cumsum(dtype=np.int32) - counts
    if order:
        counts, former = (own.reshape(*outer, split, -1).transpose(order).ravel() for own in (counts, starts))
        starts = counts.cumsum(dtype=np.int32) - counts
        moved = (former - starts).repeat(counts) + np.arange(len(taken), dtype=np.int32)
        taken, weights = taken.take(moved), weights.take(moved)
    return _Sums(*map(torch.from_numpy, (taken, starts, weights)))


def _numbered(*shape: int) -> NDArray[np.int32]:
    return np.arange(math.prod(shape), dtype=np.int32).reshape(shape)


@dataclass(frozen=True, eq=False)
class Tiling:
    matrix: Matrix  # points×side.
    step: int
    padding: int  # Tiles hold zeros beyond the picture.

    def spread(self, x: Tensor, piece: Piece) -> Tensor:
        """From part of N×C×H×W to (points×points)×tiles×C."""
        rows, first, second = self._plan(piece, x.shape, gathers=False)
        pixels = x[piece.samples.start : piece.samples.stop, :, rows].permute(0, 2, 3, 1).contiguous()
        return second(first(pixels)).view(len(self.matrix) ** 2, -1, x.shape[1])

    def gather(self, parts: Iterable[tuple[Piece, Tensor]], shape: tuple[int, ...]) -> Tensor:
        """The transpose of `spread`, from all the pieces in order. Where they overlap, they add up."""
        n, channels, height, width = shape
        y, reached = torch.empty(n, height, width, channels), 0
        for piece, points in parts:
            rows, first, second = self._plan(piece, shape, gathers=True)
            pixels = second(first(points)).view(len(piece.samples), -1, width, channels)
            if pixels.shape == y.shape and piece.is_last and not piece.rows.start:
                y = pixels
            else:
                own = y[piece.samples.start : piece.samples.stop, rows]
                shared = reached - rows.start if piece.rows.start else 0
                own[:, :shared] += pixels[:, :shared]
                own[:, shared:] = pixels[:, shared:]
            reached = rows.stop
        return y.permute(0, 3, 1, 2)

    def _plan(self, piece: Piece, shape: tuple[int, ...], *, gathers: bool) -> tuple[slice, _Sums, _Sums]:
        """A piece's rows of pixels, and its passes. The last piece also has any row that a stride leaves over."""
        top = piece.rows.start * self.step - self.padding
        bottom = top + (len(piece.rows) - 1) * self.step + self.matrix.shape[1]
        rows = slice(max(0, top), shape[2] if piece.is_last else min(bottom, shape[2]))
        down = len(piece.rows), rows.start - top, rows.stop - rows.start
        return rows, *_passes(self, len(piece.samples), down, (piece.columns, self.padding, shape[3]), gathers)

    def along(self, count: int, padding: int, length: int) -> Matrix:
        """(points×tiles)×pixels, for one axis."""
        points, side = self.matrix.shape
        whole = np.zeros((points, count, max(count * self.step + side, padding + length)), np.float32)
        for tile in range(count):
            whole[:, tile, tile * self.step :][:, :side] = self.matrix
        return whole[..., padding : padding + length].reshape(-1, length)


@lru_cache(maxsize=192)
def _passes(
    tiling: Tiling, n: int, down: tuple[int, int, int], across: tuple[int, int, int], gathers: bool
) -> tuple[_Sums, _Sums]:
    """Between the passes, the table is N×height×points×columns."""
    (rows, _, height), (columns, _, width), points = down, across, len(tiling.matrix)
    vertical, horizontal, between = tiling.along(*down), tiling.along(*across), _numbered(n, height, points, columns)
    if gathers:
        given = _numbered(points, points, n, rows, columns).transpose(2, 1, 4, 0, 3).reshape(n, points, columns, -1)
        return _sums(given, vertical.T, 0, 3, 4, 1, 2), _sums(between.reshape(n, height, -1), horizontal.T)
    second = _sums(between.transpose(0, 2, 3, 1), vertical, 3, 1, 0, 4, 2, split=points)
    return _sums(_numbered(n, height, width), horizontal), second


@dataclass(frozen=True, eq=False)
class Taps:
    """The same for kernels, which are small enough for one pass."""

    matrix: Matrix  # points×side.

    def on(self, taps: Tensor) -> Tensor:
        """From N×(side×side)×C to (points×points)×N×C."""
        points = taps if self._is_plain else _pass(self, len(taps), False)(taps.contiguous())
        return points.view(len(taps), -1, taps.shape[2]).transpose(0, 1)

    def transposed_on(self, points: Tensor) -> Tensor:
        _, n, channels = points.shape
        return _pass(self, n, True)(points).view(n, -1, channels)

    @cached_property
    def _is_plain(self) -> bool:
        return np.array_equal(self.matrix, np.eye(len(self.matrix)))


@lru_cache(maxsize=64)
def _pass(taps: Taps, n: int, transposed: bool) -> _Sums:
    matrix = np.kron(taps.matrix, taps.matrix)
    if transposed:
        return _sums(_numbered(len(matrix), n).T, matrix.T)
    return _sums(_numbered(n, matrix.shape[1]), matrix)
