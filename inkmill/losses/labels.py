"""How far the label branch is from a label."""

import torch
import torch.nn.functional as F
from torch import Tensor

from inkmill.engine.recipe import Terms
from inkmill.networks import filters

_SHARPNESS = 20
_LINE_CONTRAST = 0.15


def label_terms(logits: Tensor, classes: Tensor, counted: Tensor | float = 1) -> Terms:
    """Of N×K×H×W logits against N×H×W classes. `counted` is 0 for a sample that has no label.

    Dice is the mean over the classes that a sample holds, so a thin line counts as much as the paper around it.
    """
    logs = logits.log_softmax(1)
    right, flat = logs.gather(1, classes[:, None]).flatten(1), classes.flatten(1)
    overlap, sizes = (
        logs.new_zeros(logs.shape[:2]).scatter_add(1, flat, x) for x in (right.exp(), torch.ones_like(right))
    )
    scores = (2 * overlap / (logs.exp().sum((2, 3)) + sizes).clamp(min=1)).sum(1) / sizes.count_nonzero(1)
    return {"cross_entropy": (-right.mean(1) * counted).mean(), "dice": ((1 - scores) * counted).mean()}


def one_hot(classes: Tensor, count: int) -> Tensor:
    """N×K×H×W in ±1, channels last."""
    return F.embedding(classes, 2 * torch.eye(count, device=classes.device) - 1).permute(0, 3, 1, 2)


def logits_of_picture(picture: Tensor, palette: Tensor | None) -> Tensor:
    """A label read softly from the picture itself: the nearest of K×3 colours or, with no palette, paper and line."""
    rgb = picture[:, :3]
    if palette is not None:
        return _SHARPNESS * F.conv2d(rgb, 2 * palette[..., None, None], -palette.square().sum(1))
    contrast = ((rgb - filters.blur(rgb, 1)).square().mean(1, keepdim=True) + 1e-4).sqrt()
    return F.pad(_SHARPNESS * (filters.blur(contrast, 0.6) - _LINE_CONTRAST), (0, 0, 0, 0, 1, 0))
