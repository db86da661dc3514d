"""Loss scaling (Micikevicius et al. 2018), without which small gradients vanish in float16.

PyTorch's scaler reads its verdict on the host, and keeps one scale for all of a GAN's updates.
"""

import torch
from torch import Tensor

_FIRST, _MOST = 12, 24  # Powers of two.
_STEPS_TO_DOUBLE = 512


class LossScale:
    """One phase's. It halves when a gradient overflows, and doubles after many that did not. It is never below 1."""

    def __init__(self, device: torch.device) -> None:
        self.exponent = torch.full((), _FIRST, dtype=torch.float32, device=device)

    @property
    def factor(self) -> Tensor:
        return self.exponent.floor().exp2()

    def follow(self, finite: Tensor) -> None:
        self.exponent.copy_((self.exponent + 1 / _STEPS_TO_DOUBLE).where(finite, self.exponent.floor() - 1))
        self.exponent.clamp_(0, _MOST)
