"""Muon (Jordan et al. 2024) for convolutions, and Adam for all else.

PyTorch's own takes no convolution, and computes in bfloat16, which many CPUs only emulate.
"""

from typing import Any

import torch
from torch import Tensor, nn

_QUINTIC = (3.4445, -4.775, 2.0315)
_ROUNDS = 4
_MOMENTUM = 0.8
_STRIDE = 0.4  # An update's root mean square, in units of the learning rate.


def orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz: the same singular vectors, with every singular value near 1."""
    (linear, cubic, quintic), tall = _QUINTIC, matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(_ROUNDS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x.T if tall else x


class Muon(torch.optim.Adam):
    """The network's last convolution is left to Adam too, since its outputs differ in kind."""

    def __init__(self, network: nn.Module, learning_rate: float, betas: tuple[float, float]) -> None:
        super().__init__(network.parameters(), learning_rate, betas, fused=True)
        self._kernels = [own for own in network.parameters() if own.dim() == 4][:-1]
        self.found_inf = self._kernels[0].new_zeros(())  # At 1, a step changes nothing.

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        sound = 1 - self.found_inf
        blend, stride = (1 - _MOMENTUM) * sound, self.param_groups[0]["lr"] * _STRIDE * sound
        for kernel in self._kernels:
            assert kernel.grad is not None
            slope, kernel.grad = kernel.grad.nan_to_num_(0, 0, 0), None  # Adam passes over what has no gradient.
            if not (state := self.state[kernel]):
                state |= {"step": kernel.new_zeros(()), "momentum": torch.zeros_like(kernel)}  # Adam loads a step.
            update = orthogonalised(slope.lerp(state["momentum"].lerp_(slope, blend), _MOMENTUM).flatten(1))
            kernel.addcmul_(update.reshape(kernel.shape), stride, value=-(max(update.shape) ** 0.5))
        super().step()
