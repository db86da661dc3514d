"""The non-saturating logistic game, and its gradient penalty."""

import torch
import torch.nn.functional as F
from torch import Tensor


def as_real(logits: Tensor) -> Tensor:
    return F.softplus(-logits.float()).mean()


def as_fake(logits: Tensor) -> Tensor:
    return F.softplus(logits.float()).mean()


def r1(logits: Tensor, real: Tensor) -> Tensor:
    """½‖∇ₓD(x)‖², summed over pixels in float32 (Mescheder et al. 2018). `real` must require a gradient."""
    (slope,) = torch.autograd.grad(logits.sum(), real, create_graph=True)
    return slope.float().square().sum() / (2 * len(real))
