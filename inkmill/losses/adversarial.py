"""The non-saturating logistic game."""

import torch.nn.functional as F
from torch import Tensor


def as_real(logits: Tensor) -> Tensor:
    return F.softplus(-logits.float()).mean()


def as_fake(logits: Tensor) -> Tensor:
    return F.softplus(logits.float()).mean()
