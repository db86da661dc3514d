"""Layers shared by the networks, in the cheapest form that is still exact.

`tests/test_layers.py` holds the plain twin of each.
"""

from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SLOPE = 0.2


def constant(values: Any, like: Tensor) -> Tensor:
    """A number, or nested tuples of them, on the device. It is copied there once, and must not be changed."""
    make = _constant.__wrapped__ if torch.compiler.is_exporting() else _constant
    return make(values, like.device, like.dtype)


@cache
@torch.inference_mode(False)
def _constant(values: Any, device: torch.device, dtype: torch.dtype) -> Tensor:
    return torch.tensor(values, device=device, dtype=dtype)


def lrelu(x: Tensor) -> Tensor:
    return F.leaky_relu(x, SLOPE)


def lrelu_(x: Tensor) -> Tensor:
    return F.leaky_relu_(x, SLOPE)


def channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


def double(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="nearest")


def means_for_halving(x: Tensor) -> Tensor:
    """What an unpadded 3×3 conv of stride 2 needs in order to equal a zero-padded one followed by a 2×2 mean.

    A conv and a mean commute. With the mean first, the conv runs only where its result is kept: a quarter of the work.
    """
    return F.avg_pool2d(x, 2, stride=1, padding=1)


def instance_norm(x: Tensor, gain: Tensor | None = None, shift: Tensor | None = None) -> Tensor:
    """gain·IN(x) + shift, each N×C, in one pass that keeps channels last.

    It is a batch norm whose batch is the pixels. `F.instance_norm` leaves channels-last, and `F.group_norm`
    is wrong on nearly flat channels, such as a white page.
    """
    n, c, h, w = x.shape
    pixels = x.permute(2, 3, 0, 1).reshape(h * w, n * c)
    gain, shift = (None if vector is None else vector.float().reshape(-1) for vector in (gain, shift))
    normal = F.batch_norm(pixels, None, None, gain, shift, training=True).view(h, w, n, c)
    # Flattening gives a batch of one the strides by which later operators recognise channels-last.
    return normal.permute(2, 0, 1, 3).contiguous().view(-1).view(n, h, w, c).permute(0, 3, 1, 2)


class AffineNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        return instance_norm(x, self.weight.expand(len(x), -1), self.bias.expand(len(x), -1))


class AdaIN(nn.Linear):
    """(1 + γ)·IN(x) + β, with γ then β from one linear map of the style."""

    def __init__(self, style_width: int, width: int) -> None:
        super().__init__(style_width, 2 * width)

    def forward(self, x: Tensor, style: Tensor) -> Tensor:  # type: ignore[override]
        gamma, beta = super().forward(style).float().chunk(2, dim=1)
        return instance_norm(x, 1 + gamma, beta)


def dropout(x: Tensor, coins: Tensor | None) -> Tensor:
    """Dropout at 0.5, or none. `coins` has a fair 0 or 2 for each value, with a row for each sample."""
    return x if coins is None else x * coins.to(x.dtype).unflatten(1, (*x.shape[2:], -1)).permute(0, 3, 1, 2)


def he_init(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
