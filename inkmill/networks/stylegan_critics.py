"""The paper's two critics: Dᵣ of the picture, and Dₘ of the picture with its label."""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inkmill.networks import convolve, resample
from inkmill.networks.equalised import Conv, Linear
from inkmill.networks.layers import channels_last, instance_norm, lrelu_
from inkmill.networks.stylegan import Shape

_GROUP = 4
_SCALES = 3


class _Block(nn.Module):
    """The sum's 1/√2 is folded into both paths."""

    def __init__(self, width_in: int, width_out: int) -> None:
        super().__init__()
        self.conv1 = Conv(width_in, width_in)
        self.conv2 = Conv(width_in, width_out, down=True, gain=1)
        self.shortcut = nn.Parameter(torch.randn(width_out, width_in, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return self.conv2(self.conv1(x)) + F.conv2d(resample.halve(x), self.shortcut / math.sqrt(2 * x.shape[1]))


class ImageCritic(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        widths = shape.widths[::-1]
        self.stem = Conv(shape.channels, widths[0], 1)
        self.blocks = nn.Sequential(*(_Block(*pair) for pair in pairwise(widths)))
        self.summary = Conv(widths[-1] + 1, widths[-1])
        self.hidden = Linear(16 * widths[-1], widths[-1], activate=True)
        self.logit = Linear(widths[-1], 1)

    def forward(self, *sets: Tensor) -> tuple[Tensor, ...]:
        """Logits for each set of equally many pictures, in one pass. No group of the minibatch deviation spans two."""
        x, count = self.blocks(self.stem(channels_last(torch.cat(sets)))), len(sets[0])
        group = max(size for size in range(1, _GROUP + 1) if count % size == 0)
        deviation = (x.float().unflatten(0, (-1, group)).var(1, correction=0) + 1e-8).sqrt().mean((1, 2, 3))
        plane = deviation[:, None].expand(-1, group).reshape(-1, 1, 1, 1).expand(-1, 1, 4, 4).to(x.dtype)
        x = self.summary(channels_last(torch.cat([x, plane], dim=1)))
        return self.logit(self.hidden(x.flatten(1))).float().split(count)


class _SpectralConv(convolve.Conv):
    """A forward pass changes nothing, so that how a batch is split cannot matter. `iterate` refines the norm."""

    direction: Tensor

    def __init__(self, width_in: int, width_out: int, stride: int) -> None:
        super().__init__(width_in, width_out, 4, stride, padding=2, bias=False)
        self.register_buffer("direction", F.normalize(torch.randn(width_out), dim=0))

    def _matrix(self) -> Tensor:
        return self.weight.permute(0, 2, 3, 1).flatten(1)

    @torch.no_grad()
    def iterate(self) -> None:
        self.direction.copy_(F.normalize(self._matrix() @ (self.direction @ self._matrix()), dim=0))

    def forward(self, x: Tensor) -> Tensor:
        return convolve.convolve(x, self.weight / (self.direction @ self._matrix()).norm(), self.kind)


class _PatchCritic(nn.Module):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.stem = convolve.Conv(channels, width, 4, 2, padding=2)
        self.convs = nn.ModuleList(_SpectralConv(width << i, 2 * width << i, step) for i, step in enumerate((2, 2, 1)))
        self.logits = nn.Conv2d(8 * width, 1, 4, padding=2)

    def forward(self, x: Tensor) -> list[Tensor]:
        features = [lrelu_(self.stem(x))]
        for conv in self.convs:
            features.append(lrelu_(instance_norm(conv(features[-1]))))
        return [*features, self.logits(features[-1]).float()]


class PairCritic(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = max(4, shape.widths[0] // 8)
        self.scales = nn.ModuleList(_PatchCritic(shape.channels + shape.classes, width) for _ in range(_SCALES))

    def forward(self, pairs: Tensor) -> list[list[Tensor]]:
        """For each scale, its features and last its map of logits."""
        pyramid = [channels_last(pairs)]
        while len(pyramid) < _SCALES:
            pyramid.append(F.avg_pool2d(pyramid[-1], 3, 2, 1, count_include_pad=False))
        return [critic(level) for critic, level in zip(self.scales, pyramid, strict=True)]

    def iterate(self) -> None:
        for layer in self.modules():
            if isinstance(layer, _SpectralConv):
                layer.iterate()
