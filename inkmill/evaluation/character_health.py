"""A quick check of a character model while it trains. It works on pixels, so it shares no network with any loss."""

import torch
import torch.nn.functional as F
from torch import Tensor

from inkmill import images, tensors
from inkmill.engine.recipe import Assessment
from inkmill.evaluation import health
from inkmill.networks import flats

SHOWN = 8


def realism(real: Tensor, drawn: Tensor) -> float:
    """How much of the sliced Wasserstein distance between bare ground and the art's patches is closed."""
    bare = flats.ground(real)[..., None, None].expand_as(real)
    with torch.autocast("cpu", enabled=False):
        wanted, before, after = (health.patch_quantiles(x[:, :3].float().cpu()) for x in (real, bare, drawn))
    return 1 - (F.l1_loss(after, wanted) / (F.l1_loss(before, wanted) + 1e-6)).item()


def likeness(real: Tensor, drawn: Tensor) -> float:
    """How much of the squared error of drawing the mean picture every time is gone."""
    return 1 - (F.mse_loss(drawn.clamp(-1, 1), real) / (real.var(0, correction=0).mean() + 1e-3)).item()


def assessment(figures: dict[str, float], real: Tensor, drawn: Tensor, rows: list[Tensor]) -> Assessment:
    """The score is the figures' mean."""
    ours, theirs = (pictures.std(0, correction=0).mean().item() + 1e-6 for pictures in (drawn, real))
    alarm = "every character now looks nearly the same" if ours / theirs < health.COLLAPSED_VARIETY else None
    sheet = images.grid([tensors.to_pictures(row[:SHOWN]) for row in rows])
    return Assessment(
        sum(figures.values()) / len(figures), figures | {"variety": ours / max(theirs, 1e-3)}, alarm, sheet
    )
