"""PyTorch's convolution, by whichever way is fastest.

On a CPU in float32, its own kernels do all the multiplications, and take up to ten times too long over a strided
weight's gradient. On any device, its second derivative is slow.
"""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inkmill.networks import winograd
from inkmill.networks.layers import channels_last

_LEAST_WIDTH = 64  # Below it, rearranging costs more than it saves.
_LEAST_STRIDED_WIDTH = 256  # Of a forward pass with a stride, where there is less to save.


class Kind(NamedTuple):
    stride: int = 1
    padding: int = 0
    transposed: bool = False
    slack: tuple[int, ...] = (0, 0)  # Rows and columns that a stride leaves over, which the transpose adds back.
    fine: bool = False  # The result must round no more coarsely than PyTorch's. Its gradients still may.


SAME, DOWN, UP = Kind(padding=1), Kind(stride=2), Kind(stride=2, transposed=True)


def convolve(x: Tensor, weight: Tensor, kind: Kind = SAME, bias: Tensor | None = None) -> Tensor:
    """`F.conv2d` or `F.conv_transpose2d`."""
    if torch.compiler.is_compiling() or not _is_wide(weight):
        return _plain(x, weight, kind, bias)
    if torch.is_autocast_enabled(device := x.device.type):
        x, weight = (own.to(torch.get_autocast_dtype(device)) for own in (x, weight))
    if not (_is_ours(x, weight) or (weight.requires_grad and torch.is_grad_enabled())):
        return _plain(x, weight, kind, bias)
    y = _Convolution.apply(x, weight, kind)
    return y if bias is None else y.add_(bias.to(y.dtype)[:, None, None])


class Conv(nn.Conv2d):
    """Its padding is zeros."""

    @property
    def kind(self) -> Kind:
        return Kind(self.stride[0], int(self.padding[0]))

    def forward(self, x: Tensor) -> Tensor:
        return convolve(x, self.weight, self.kind, self.bias)


def double_then_conv(x: Tensor, conv: nn.Conv2d) -> Tensor:
    """Nearest ×2 and a zero-padded 3×3 conv: the transpose of `layers.means_for_halving`'s trick, with its saving."""
    spread = convolve(x, 4 * conv.weight.flip(2, 3).transpose(0, 1), UP, conv.bias)
    return F.avg_pool2d(spread, 2, stride=1)


def weight_gradient(x: Tensor, slope: Tensor, weight: Tensor, kind: Kind) -> Tensor:
    if kind.transposed:
        x, slope = slope, x
    if not _is_ours(x, weight):
        steps = ([own] * 2 for own in (kind.stride, kind.padding, 1))
        wanted = False, True, False
        return torch.ops.aten.convolution_backward(slope, x, weight, None, *steps, False, [0, 0], 1, wanted)[1]
    scheme = winograd.cheapest(len(x), slope.shape[2:], weight.shape[2], kind.stride, kind.padding)
    return winograd.weight_gradient(scheme, x, slope, weight)


class _Convolution(torch.autograd.Function):
    """The input's gradient can be differentiated again, as R1 and path length need. The weight's cannot."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, kind: Kind) -> Tensor:
        slack = tuple((side + 2 * kind.padding - weight.shape[2]) % kind.stride for side in x.shape[2:])
        context.kind = kind
        context.transpose = kind._replace(transposed=not kind.transposed, slack=slack, fine=False)
        context.save_for_backward(x if weight.requires_grad else None, weight)
        return (_fastest if _is_ours(x, weight) else _plain)(x, weight, kind).detach()  # No view: callers add to it.

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> Any:
        (x, weight), kind, slope = context.saved_tensors, context.kind, channels_last(upstream[0])
        for_x = for_weight = None
        if context.needs_input_grad[0]:
            for_x = _Convolution.apply(slope, weight, context.transpose)
        if context.needs_input_grad[1] and not torch.is_grad_enabled():  # A penalty's first pass does not want it.
            for_weight = weight_gradient(x, slope, weight, kind)
        return for_x, for_weight, None


def _is_wide(weight: Tensor) -> bool:
    return min(weight.shape[:2]) >= _LEAST_WIDTH and weight.shape[2] > 1


def _is_ours(x: Tensor, weight: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32 and _is_wide(weight)


def _plain(x: Tensor, weight: Tensor, kind: Kind, bias: Tensor | None = None) -> Tensor:
    if kind.transposed:
        return F.conv_transpose2d(x, weight, bias, kind.stride, kind.padding, kind.slack)
    return F.conv2d(x, weight, bias, kind.stride, kind.padding)


def _fastest(x: Tensor, weight: Tensor, kind: Kind) -> Tensor:
    (stride, padding, transposed, slack, fine), side = kind, weight.shape[2]
    if fine or (stride > 1 and not transposed and weight.shape[1] < _LEAST_STRIDED_WIDTH):
        return _plain(x, weight, kind)
    if transposed:
        size = tuple((x.shape[2 + axis] - 1) * stride + side - 2 * padding + slack[axis] for axis in range(2))
    else:
        size = tuple((own + 2 * padding - side) // stride + 1 for own in x.shape[2:])
    scheme = winograd.cheapest(len(x), x.shape[2:] if transposed else size, side, stride, padding)
    return winograd.conv(scheme, x, weight, size, transposed)
