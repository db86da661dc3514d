"""A critic's logits and its R1 penalty together, without a double backward pass.

For a conv with input a, let δ be the derivative of the logit D at its output. The network is piecewise linear, so
with g = ∇ₓD, and t the derivative of a along g:

    ∂D/∂W = δ ⊗ a        ∂(½‖g‖²)/∂W = δ ⊗ t        ∂(½‖g‖²)/∂bias = 0

Any loss c·D + w·½‖g‖² therefore has the gradient δ ⊗ (c·a + w·t): one product a layer, where autograd takes three and
a further pass. `tests/test_layers.py` holds it to autograd's answer.
"""

from typing import Any

import torch
from torch import Tensor

from inkmill.networks.convolve import weight_gradient
from inkmill.networks.stargan import Reader
from inkmill.networks.tape import Recording, Tangent


class _LogitsAndPenalty(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, critic: Reader, pictures: Tensor, domains: Tensor, reals: int, *_: Tensor) -> Any:
        tape = Recording()
        with torch.enable_grad():
            pictures = pictures.detach().requires_grad_()
            logits = critic(pictures, domains, tape)
            slope, *deltas = torch.autograd.grad(logits.sum(), [pictures, *tape.outputs])
        tangent = Tangent(iter(tape.gates))
        critic(slope[:reals], domains[:reals], tangent)
        context.parameters, context.reals = list(critic.parameters()), reals
        context.layers = list(zip(tape.layers, tape.inputs, tangent.inputs, deltas, strict=True))
        return logits.detach(), slope[:reals].float().square().sum() / (2 * reals)

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> Any:
        c, w = upstream[0][..., None, None], upstream[1] / context.reals
        gradients = {}
        for layer, a, t, delta in context.layers:
            mixed = a * c
            mixed[: len(t)].addcmul_(t, w)
            gradients[layer.weight] = weight_gradient(mixed.to(delta), delta, layer.weight.to(delta), layer.kind)
            if layer.bias is not None:
                gradients[layer.bias] = (delta.sum((2, 3), keepdim=True, dtype=torch.float32) * c).sum(0).flatten()
        return None, None, None, None, *(gradients.pop(parameter) for parameter in context.parameters)


def logits_and_r1(critic: Reader, pictures: Tensor, domains: Tensor, reals: int) -> tuple[Tensor, Tensor]:
    """N×1 logits, and ½‖∇ₓD‖² of the first `reals` pictures, summed over pixels in float32. Only the critic learns."""
    return _LogitsAndPenalty.apply(critic, pictures, domains, reals, *critic.parameters())
