"""Layers with an equalised learning rate: weights are kept at unit variance, and scaled where they are used."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inkmill.networks import resample
from inkmill.networks.convolve import DOWN, SAME, UP, convolve
from inkmill.networks.layers import lrelu_

# Keeps the variance through an LReLU. An LReLU passes a factor through, so this one is folded into what comes before.
GAIN = math.sqrt(2)


class Linear(nn.Module):
    def __init__(self, width_in: int, width_out: int, *, activate: bool = False, rate: float = 1, bias: float = 0):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(width_out, width_in) / rate)
        self.bias = nn.Parameter(torch.full((width_out,), bias / rate))
        self.activate, self.gain = activate, rate * (GAIN if activate else 1)

    def forward(self, x: Tensor) -> Tensor:
        y = torch.addmm(self.bias, x, self.weight.T, beta=self.gain, alpha=self.gain / math.sqrt(x.shape[1]))
        return lrelu_(y) if self.activate else y


class Conv(nn.Module):
    """A conv, a bias and LReLU. With `down`, a blur and a stride of 2."""

    def __init__(self, width_in: int, width_out: int, kernel: int = 3, *, down: bool = False, gain: float = GAIN):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(width_out, width_in, kernel, kernel))
        self.bias = nn.Parameter(torch.zeros(width_out))
        self.down, self.gain = down, gain

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self.weight * (self.gain / math.sqrt(self.weight[0].numel())), self.gain * self.bias
        if weight.shape[2] == 1:
            return lrelu_(F.conv2d(x, weight, bias))
        return lrelu_(convolve(resample.blur(x, 2) if self.down else x, weight, DOWN if self.down else SAME, bias))


def _spare(x: Tensor) -> Tensor | None:
    """Where no gradient will need it, a tensor can hold its successor. Fresh pages cost more than the arithmetic."""
    return None if torch.is_grad_enabled() else x


class ModulatedConv(nn.Module):
    """A modulated, demodulated 3×3 conv with noise, bias and LReLU. With `up`, a transposed conv and a blur.

    The style scales the activations instead of the weights, so that a batch shares one plain convolution.
    Without gradients, the input is overwritten.
    """

    def __init__(self, width_in: int, width_out: int, latent: int, *, up: bool = False) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(width_out, width_in, 3, 3))
        self.style = Linear(latent, width_in, bias=1)
        self.noise_gain = nn.Parameter(torch.zeros(1))
        self.bias = nn.Parameter(torch.zeros(width_out))
        self.up = up

    def forward(self, x: Tensor, w: Tensor, noise: Tensor | None = None) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            style = self.style(w) / math.sqrt(self.weight[0].numel())
            norms = (style.square() @ torch.linalg.vector_norm(self.weight, dim=(2, 3)).square().T + 1e-8).sqrt()
        x = torch.mul(x, style[..., None, None].to(x.dtype), out=_spare(x))
        x = convolve(x, self.weight.transpose(0, 1), UP) if self.up else convolve(x, self.weight)
        # Spreading pixels out leaves a quarter of their strength.
        x, gain = (resample.blur(x, 1), 4 * GAIN) if self.up else (x, GAIN)
        shift, scale = ((vector[..., None, None]).to(x.dtype) for vector in (GAIN * self.bias, gain / norms))
        x = torch.addcmul(shift, x, scale, out=_spare(x))
        return lrelu_(x if noise is None else x.add_((GAIN * self.noise_gain * noise).to(x.dtype)))


class Output(nn.Module):
    """A modulated 1×1 conv, without demodulation: to RGB, or to labels."""

    def __init__(self, width_in: int, width_out: int, latent: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(width_out, width_in))
        self.style = Linear(latent, width_in, bias=1)
        self.bias = nn.Parameter(torch.zeros(width_out))

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        weights = self.style(w)[..., None] * (self.weight.T / math.sqrt(x.shape[1]))
        pixels = torch.baddbmm(self.bias, x.permute(0, 2, 3, 1).flatten(1, 2), weights)
        return pixels.unflatten(1, x.shape[2:]).permute(0, 3, 1, 2).float()
