"""The three 3×3 convolutions of StyleGAN2 and VGG. Large ones on a CPU in float32 take a faster way than PyTorch's."""

from itertools import product
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from inkmill.networks import winograd
from inkmill.networks.layers import channels_last

# `same` pads with zeros. `down` has stride 2 and takes 2n + 1 pixels to n; `up` is its transpose.
type Kind = Literal["same", "down", "up"]

_TRANSPOSES: dict[Kind, Kind] = {"same": "same", "down": "up", "up": "down"}
_LEAST_WIDTH = 128  # Below these, rearranging costs more than it saves.
_LEAST_PIXELS = 1024


def conv3x3(x: Tensor, weight: Tensor, kind: Kind = "same", bias: Tensor | None = None) -> Tensor:
    """`weight` is out×in×3×3, for every kind."""
    if torch.compiler.is_exporting():  # The choice below would fix the batch's size.
        return _plain(x, weight, kind, bias)
    plain_float = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    large = min(weight.shape[:2]) >= _LEAST_WIDTH and len(x) * x.shape[2] * x.shape[3] >= _LEAST_PIXELS
    tiled = kind != "same" or x.shape[2] % 4 == x.shape[3] % 4 == 0
    if not (plain_float and large and tiled):
        return _plain(x, weight, kind, bias)
    y = _Large.apply(x, weight, kind)
    return y if bias is None else y.add_(bias[:, None, None])


def _plain(x: Tensor, weight: Tensor, kind: Kind, bias: Tensor | None = None) -> Tensor:
    if kind == "up":
        return F.conv_transpose2d(x, weight.transpose(0, 1), bias, stride=2)
    return F.conv2d(x, weight, bias, stride=2) if kind == "down" else F.conv2d(x, weight, bias, padding=1)


def _up_by_parity(x: Tensor, weight: Tensor) -> Tensor:
    """Even output pixels meet the kernel's outer taps, and odd ones its middle: four small forward convolutions."""
    y = torch.empty(len(x), len(weight), 2 * x.shape[2] + 1, 2 * x.shape[3] + 1, memory_format=torch.channels_last)
    for row, column in product(range(2), repeat=2):
        taps = channels_last(weight[..., row::2, column::2].flip(2, 3))
        y[..., row::2, column::2] = F.conv2d(x, taps, padding=(1 - row, 1 - column))
    return y


class _Large(torch.autograd.Function):
    """The input's gradient can be differentiated again, as R1 and path length need. The weight's cannot."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, kind: Kind) -> Tensor:
        context.kind = kind
        context.save_for_backward(x if weight.requires_grad else None, weight)
        if kind == "down":
            return _plain(x, weight, kind)
        return winograd.conv(x, weight) if kind == "same" else _up_by_parity(x, weight)

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> Any:
        (x, weight), kind, slope = context.saved_tensors, context.kind, channels_last(upstream[0])
        for_x = for_weight = None
        if context.needs_input_grad[0]:
            for_x = conv3x3(slope, (weight.flip(2, 3) if kind == "same" else weight).transpose(0, 1), _TRANSPOSES[kind])
        if context.needs_input_grad[1]:
            with torch.no_grad():
                for_weight = _weight_gradient(x, slope, kind)
        return for_x, for_weight, None


def _weight_gradient(x: Tensor, slope: Tensor, kind: Kind) -> Tensor:
    if kind == "up":
        return _weight_gradient(slope, x, "down").transpose(0, 1)
    if kind == "same":
        return winograd.weight_gradient(x, slope)
    # One matrix product a tap. With a stride, PyTorch's own kernel takes several times as long.
    slopes, windows = slope.permute(1, 0, 2, 3).flatten(1), x.permute(0, 2, 3, 1).unfold(1, 3, 2).unfold(2, 3, 2)
    taps = [slopes @ windows[..., row, column].flatten(0, 2) for row, column in product(range(3), repeat=2)]
    return torch.stack(taps, dim=1).unflatten(1, (3, 3)).permute(0, 3, 1, 2)
