"""PyTorch's convolution, by whichever way is fastest.

On a CPU in float32, its own kernels do all of a 3×3's multiplications, rearrange the weights at every call, and take up
to ten times too long over a strided weight's gradient. On any device, its second derivative is slow.
"""

from itertools import product
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inkmill.networks import winograd
from inkmill.networks.layers import channels_last

_LEAST_WIDTH = 64  # Below it, rearranging costs more than it saves.
_FEW_PIXELS = 256  # Up to so many in a batch, most of the work is to read the weights.
_WINDOWS_AT_ONCE = 4096


class Kind(NamedTuple):
    stride: int = 1
    padding: int = 0
    transposed: bool = False
    slack: tuple[int, ...] = (0, 0)  # Rows and columns that a stride leaves over, which the transpose adds back.


SAME, DOWN, UP = Kind(padding=1), Kind(stride=2), Kind(stride=2, transposed=True)


def convolve(x: Tensor, weight: Tensor, kind: Kind = SAME, bias: Tensor | None = None) -> Tensor:
    """`F.conv2d` or `F.conv_transpose2d`."""
    if torch.compiler.is_compiling() or not _is_wide(weight):
        return _plain(x, weight, kind, bias)
    if torch.is_autocast_enabled(device := x.device.type):
        x, weight = (own.to(torch.get_autocast_dtype(device)) for own in (x, weight))
    if not (torch.is_grad_enabled() or _is_ours(x, weight)):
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
    spread = convolve(x, channels_last(4 * conv.weight.flip(2, 3).transpose(0, 1)), UP, conv.bias)
    return F.avg_pool2d(spread, 2, stride=1)


def weight_gradient(x: Tensor, slope: Tensor, weight: Tensor, kind: Kind) -> Tensor:
    if kind.transposed:
        x, slope = slope, x
    if not _is_ours(x, weight):
        steps = ([own] * 2 for own in (kind.stride, kind.padding, 1))
        wanted = False, True, False
        return torch.ops.aten.convolution_backward(slope, x, weight, None, *steps, False, [0, 0], 1, wanted)[1]
    if _is_tiled(slope, weight, kind):
        return winograd.weight_gradient(x, slope, kind.padding)
    windows, rows = _windows(_padded(x, kind), weight, kind), x.new_empty(len(weight), weight[0].numel())
    at_once = max(1, _WINDOWS_AT_ONCE // slope[0, 0].numel())
    for number, (slopes, own) in enumerate(zip(slope.split(at_once), windows.split(at_once), strict=True)):
        rows.addmm_(slopes.permute(1, 0, 2, 3).flatten(1), own.reshape(-1, rows.shape[1]), beta=min(number, 1))
    return rows.unflatten(1, windows.shape[3:]).permute(0, 3, 1, 2)


class _Convolution(torch.autograd.Function):
    """The input's gradient can be differentiated again, as R1 and path length need. The weight's cannot."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, kind: Kind) -> Tensor:
        slack = tuple((side + 2 * kind.padding - weight.shape[2]) % kind.stride for side in x.shape[2:])
        context.kind = kind
        context.transpose = kind._replace(transposed=not kind.transposed, slack=slack)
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


def _is_small(x: Tensor) -> bool:
    return x[:, 0].numel() <= _FEW_PIXELS


def _is_tiled(x: Tensor, weight: Tensor, kind: Kind) -> bool:
    return weight.shape[2] == 3 and kind.stride == 1 and not _is_small(x)


def _plain(x: Tensor, weight: Tensor, kind: Kind, bias: Tensor | None = None) -> Tensor:
    if kind.transposed:
        return F.conv_transpose2d(x, weight, bias, kind.stride, kind.padding, kind.slack)
    return F.conv2d(x, weight, bias, kind.stride, kind.padding)


def _fastest(x: Tensor, weight: Tensor, kind: Kind) -> Tensor:
    if _is_tiled(x, weight, kind):
        return winograd.conv(x, weight, kind.padding, kind.transposed)
    if kind.transposed:
        large = kind == UP and weight.shape[2] == 3 and x[:, 0].numel() > 2 * len(weight)
        return _up_by_parity(x, weight) if large else _transposed_by_taps(x, weight, kind)
    if _is_small(x[..., :: kind.stride, :: kind.stride][..., 1:, 1:]):
        windows = _windows(_padded(x, kind), weight, kind).flatten(3)
        return F.linear(windows, weight.permute(0, 2, 3, 1).flatten(1)).permute(0, 3, 1, 2)
    return _plain(x, weight, kind)


def _padded(x: Tensor, kind: Kind) -> Tensor:
    return F.pad(x, (kind.padding,) * 4) if kind.padding else x


def _windows(x: Tensor, weight: Tensor, kind: Kind) -> Tensor:
    """A view, N×rows×columns×side×side×C: what each pixel of the output reads."""
    side = weight.shape[2]
    return x.unfold(2, side, kind.stride).unfold(3, side, kind.stride).permute(0, 2, 3, 4, 5, 1)


def _transposed_by_taps(x: Tensor, weight: Tensor, kind: Kind) -> Tensor:
    """One matrix product for each tap of the kernel, added to where that tap falls."""
    side, rim = weight.shape[2], kind.padding
    height, width = ((own - 1) * kind.stride + side + more for own, more in zip(x.shape[2:], kind.slack, strict=True))
    y = x.new_zeros(len(x), height, width, weight.shape[1]).permute(0, 3, 1, 2)
    windows, pixels = _windows(y, weight, kind), x.permute(0, 2, 3, 1).contiguous()
    for row, column in product(range(side), repeat=2):
        windows[:, :, :, row, column].add_(pixels @ weight[..., row, column])
    return channels_last(y[..., rim : height - rim, rim : width - rim])


def _up_by_parity(x: Tensor, weight: Tensor) -> Tensor:
    """Even output pixels meet the kernel's outer taps, and odd ones its middle: four small forward convolutions."""
    y = x.new_empty(len(x), 2 * x.shape[2] + 1, 2 * x.shape[3] + 1, weight.shape[1]).permute(0, 3, 1, 2)
    for row, column in product(range(2), repeat=2):
        taps = channels_last(weight[..., row::2, column::2].flip(2, 3).transpose(0, 1))
        y[..., row::2, column::2] = F.conv2d(x, taps, padding=(1 - row, 1 - column))
    return y
