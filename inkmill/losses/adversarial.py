"""The non-saturating logistic game, and a critic's side of the hinge game."""

import torch
import torch.nn.functional as F
from torch import Tensor


def as_real(logits: Tensor) -> Tensor:
    return F.softplus(-logits.float()).mean()


def as_fake(logits: Tensor) -> Tensor:
    return F.softplus(logits.float()).mean()


def hinges(logits: Tensor) -> Tensor:
    """Two terms: of the first half of the batch as real, and of the second as fake."""
    real, fake = logits.chunk(2)
    return torch.stack([(1 - real).relu().mean(), (1 + fake).relu().mean()])
