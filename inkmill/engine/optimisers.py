"""Adam, and Muon (Jordan et al. 2024). Their rate, and whether to skip a step, may be tensors that stay on a GPU.

PyTorch's classes load its compiler, which costs seconds and 170 MB; its function does not. Its Muon takes no
convolution, and computes in bfloat16, which many CPUs only emulate.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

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


class Adam:
    def __init__(
        self, parameters: Iterable[Tensor], rate: float, betas: tuple[float, float] = (0.9, 0.999), decay: float = 0
    ) -> None:
        self.parameters, self.rate, self.betas, self.decay = list(parameters), rate, betas, decay
        # The fused kernel walks raw memory, so moments are laid out as their parameters are.
        self._slots = {name: [*map(torch.zeros_like, self.parameters)] for name in ("mean", "square")}
        self._slots["steps"] = [own.new_zeros(()) for own in self.parameters]

    def state(self) -> dict[str, Tensor]:
        """The tensors themselves, so that copying into them restores it."""
        return {f"{at}.{name}": own for name, slots in self._slots.items() for at, own in enumerate(slots)}

    @torch.no_grad()
    def step(self, pace: Tensor | float = 1, skip: Tensor | None = None) -> None:
        """`pace` multiplies the rate. If `skip` is 1.0, nothing changes."""
        slots, (beta1, beta2) = self._slots, self.betas
        adam(
            *(self.parameters, [*map(_slope, self.parameters)], slots["mean"], slots["square"], [], slots["steps"]),
            fused=True,
            found_inf=skip,
            lr=self.rate * pace,
            beta1=beta1,
            beta2=beta2,
            weight_decay=self.decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )


class Muon(Adam):
    """For convolutions. All else is left to Adam, and so is the last convolution, whose outputs differ in kind."""

    def __init__(self, network: nn.Module, rate: float, betas: tuple[float, float]) -> None:
        self._kernels = [own for own in network.parameters() if own.dim() == 4][:-1]
        super().__init__((own for own in network.parameters() if own not in set(self._kernels)), rate, betas)
        self._slots["momentum"] = [*map(torch.zeros_like, self._kernels)]

    @torch.no_grad()
    def step(self, pace: Tensor | float = 1, skip: Tensor | None = None) -> None:
        sound = self._kernels[0].new_ones(()) if skip is None else 1 - skip
        blend, stride = (1 - _MOMENTUM) * sound, self.rate * pace * _STRIDE * sound
        for kernel, momentum in zip(self._kernels, self._slots["momentum"], strict=True):
            slope = _slope(kernel).nan_to_num_(0, 0, 0)
            update = orthogonalised(slope.lerp(momentum.lerp_(slope, blend), _MOMENTUM).flatten(1))
            kernel.addcmul_(update.reshape(kernel.shape), stride, value=-(max(update.shape) ** 0.5))
        super().step(pace, skip)


def _slope(parameter: Tensor) -> Tensor:
    assert parameter.grad is not None
    return parameter.grad
