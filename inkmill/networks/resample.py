"""StyleGAN2's [1, 3, 3, 1] filter, with zeros outside the picture.

Each operation names its own transpose as its gradient. Autograd's second derivative of a depthwise conv goes channel
by channel, and would dominate the regularisers.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from inkmill.networks.layers import channels_last

type _Map = Callable[[Tensor], Tensor]


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, forward: _Map, transpose: _Map) -> Tensor:
        context.maps = transpose, forward
        with torch.autocast(x.device.type, enabled=False):
            return forward(channels_last(x))

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> Any:
        return _Linear.apply(upstream[0], *context.maps), None, None


@cache
@torch.inference_mode(False)
def _kernel(width: int, gain: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    taps = torch.tensor([1, 3, 3, 1], device=device, dtype=dtype) / 8
    return (gain * taps.outer(taps)).repeat(width, 1, 1, 1)


def _filter(x: Tensor, padding: int, stride: int = 1, gain: int = 1) -> Tensor:
    return F.conv2d(x, _kernel(x.shape[1], gain, x.device, x.dtype), None, stride, padding, groups=x.shape[1])


def _stretch(x: Tensor) -> Tensor:
    """Filtering a picture spread out with zeros is bilinear enlargement, but for a darker rim."""
    larger = F.interpolate(x, scale_factor=2, mode="bilinear")
    for rim in (larger[..., 0, :], larger[..., -1, :], larger[..., 0], larger[..., -1]):
        rim.mul_(0.75)
    return larger


def blur(x: Tensor, padding: int) -> Tensor:
    return _Linear.apply(x, partial(_filter, padding=padding), partial(_filter, padding=3 - padding))


def double(x: Tensor) -> Tensor:
    return _Linear.apply(x, _stretch, partial(_filter, padding=1, stride=2, gain=4))


def halve(x: Tensor) -> Tensor:
    return _Linear.apply(x, partial(_filter, padding=1, stride=2), lambda slope: _stretch(slope / 4))
