"""Distances between two sets of feature vectors, each N×D."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

_NEIGHBOUR = 3


def kid(a: Tensor, b: Tensor) -> float:
    """Bińkowski et al. 2018: the unbiased MMD² under a cubic kernel."""
    a, b = a.double(), b.double()
    aa, bb, ab = ((u @ v.T / u.shape[1] + 1) ** 3 for u, v in ((a, a), (b, b), (a, b)))
    return float(sum((k.sum() - k.trace()) / (len(k) * (len(k) - 1)) for k in (aa, bb)) - 2 * ab.mean())


def fid(a: Tensor, b: Tensor) -> float:
    """Heusel et al. 2017. With covariances UᵀU and VᵀV, the trace of their product's root is UVᵀ's nuclear norm."""
    a, b = a.double(), b.double()
    u, v = ((x - x.mean(0)) / (len(x) - 1) ** 0.5 for x in (a, b))
    shared = torch.linalg.svdvals(u @ v.T).sum()
    return float((a.mean(0) - b.mean(0)).square().sum() + u.square().sum() + v.square().sum() - 2 * shared)


def covered(points: Tensor, manifold: Tensor) -> float:
    """Kynkäänniemi et al. 2019: precision for (drawn, real), and recall for (real, drawn)."""
    radii = torch.cdist(manifold, manifold).kthvalue(min(_NEIGHBOUR + 1, len(manifold))).values
    return float((torch.cdist(points, manifold) <= radii).any(1).float().mean())


def apart(points: Tensor) -> float:
    """The mean distance to the nearest other point."""
    distances = torch.cdist(points.double(), points.double())
    return float(distances.kthvalue(min(2, len(points))).values.mean())


def scale_of(*sets: Tensor) -> Tensor:
    """Divided by this, each dimension has about the same say, and all together a variance near 1."""
    deviations = torch.cat(sets).std(0, correction=0)
    return (deviations + 0.1 * deviations.mean() + 1e-6) * len(deviations) ** 0.5


def resemblance(groups: Sequence[tuple[Tensor, Tensor, Tensor]]) -> float:
    """From 0 to 1: how far pictures have left their inputs and come to the art. Each group is (given, drawn, art).

    Unchanged inputs score 0, and the art 1. Pictures unlike both score little, but never the same little, so that
    barely trained models can be ranked.
    """
    moved = sum(float((drawn.mean(0) - given.mean(0)).square().sum()) for given, drawn, _ in groups) ** 0.5
    before = sum(_gap(given, art) for given, _, art in groups) ** 0.5 + 1e-6
    after = sum(_gap(drawn, art) for _, drawn, art in groups) ** 0.5 + 1e-6
    return moved / (moved + after) * math.exp(-((after / before) ** 2))


def _gap(a: Tensor, b: Tensor) -> float:
    """The squared distance between two means, less what so few samples would add by chance."""
    plain = float((a.mean(0) - b.mean(0)).square().sum())
    chance = sum(float(x.var(0).sum()) / len(x) for x in (a, b) if len(x) > 1)
    return max(plain - chance, plain / 20)
