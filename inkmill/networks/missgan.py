"""MISS GAN's generator (the paper's figures 2 and 3): GANILLA's encoder and a decoder of AdaIN blocks."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inkmill.networks.convolve import Conv, convolve, double_then_conv
from inkmill.networks.layers import AdaIN, channels_last, double, dropout, instance_norm, lrelu_
from inkmill.networks.stargan import HALF_POWER, STYLE_WIDTH
from inkmill.recipes.configs import FULL_WIDTH


def _reflect(x: Tensor, by: int) -> Tensor:
    return F.pad(x, (by,) * 4, mode="reflect")


class _ReflectedConv(Conv):
    def __init__(self, width_in: int, width_out: int, stride: int = 1) -> None:
        super().__init__(width_in, width_out, 3, stride, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        """Training magnifies the encoder's rounding, through 28 norms and ReLUs and then through them again."""
        return convolve(_reflect(x, 1), self.weight, self.kind._replace(fine=torch.is_grad_enabled()))


class EncoderBlock(nn.Module):
    """A residual block whose two paths are concatenated, not added."""

    def __init__(self, width_in: int, width_out: int, stride: int) -> None:
        super().__init__()
        self.conv1 = _ReflectedConv(width_in, width_out, stride)
        self.conv2 = _ReflectedConv(width_out, width_out)
        self.shortcut = nn.Conv2d(width_in, width_out, 1, stride, bias=False) if stride > 1 else None
        self.merge = _ReflectedConv(2 * width_out, width_out)

    def forward(self, x: Tensor, coins: Tensor | None) -> Tensor:
        main = instance_norm(self.conv2(dropout(instance_norm(self.conv1(x)).relu(), coins)))
        shortcut = x if self.shortcut is None else instance_norm(self.shortcut(x))
        return instance_norm(self.merge(torch.cat([main, shortcut], dim=1))).relu()


class DecoderBlock(nn.Module):
    """Figure 3. Without `residual` it is ablation B's block (figure 7)."""

    def __init__(self, width_in: int, width: int, residual: bool) -> None:
        super().__init__()
        self.conv1 = Conv(width_in, width, 3, padding=1)
        self.conv2 = nn.Conv2d(width, width, 3, padding=1)
        self.norm1, self.norm2 = AdaIN(STYLE_WIDTH, width), AdaIN(STYLE_WIDTH, width)
        self.shortcut: nn.Module | None = None
        if residual:
            same = width_in == width
            self.shortcut = nn.Identity() if same else nn.Conv2d(width_in, width, 1, bias=False)

    def forward(self, x: Tensor, style: Tensor, lateral: Tensor) -> Tensor:
        main = lrelu_(self.norm1(self.conv1(x), style))
        main = lrelu_(self.norm2(double_then_conv(main, self.conv2), style))
        if self.shortcut is None:
            return lateral.add_(main)
        return lateral.add_(double(self.shortcut(x)).add_(main), alpha=HALF_POWER)


class Head(nn.Module):
    """Nearest ×2, a reflect-padded 3×3 conv, a reflect-padded 7×7 conv and tanh."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = Conv(width, width // 2, 3)
        self.to_rgb = nn.Conv2d(width // 2, 3, 7)

    def forward(self, x: Tensor) -> Tensor:
        """No activation parts the three steps, so away from the padding they are one small conv before the doubling.

        The outer four pixels, which the reflections reach, are drawn plainly from four-pixel strips.
        """
        inner = F.pixel_shuffle(F.conv2d(x, *self._folded()), 2)
        top, bottom = self._plain(torch.cat([x[:, :, :4], x[:, :, -4:]])).unflatten(0, (2, -1))
        left, right = self._plain(torch.cat([x[..., :4], x[..., -4:]]))[:, :, 4:-4].unflatten(0, (2, -1))
        middle = torch.cat([left[..., :4], inner, right[..., 4:]], dim=3)
        return torch.cat([top[:, :, :4], middle, bottom[:, :, 4:]], dim=2).float().tanh()

    def _folded(self) -> tuple[Tensor, Tensor]:
        """A 5×5 kernel and a bias for each colour of each of the four pixels that one pixel becomes."""
        first, second = self.conv, self.to_rgb
        assert first.bias is not None and second.bias is not None
        with torch.autocast(first.weight.device.type, enabled=False):
            wide = F.conv_transpose2d(second.weight, first.weight)  # Both convs as one of 9×9.
            bias = second.bias + second.weight.sum((2, 3)) @ first.bias
            # Taps that fall on copies of one pixel add up. Which those are depends on the output's row and column.
            phases = [F.pad(wide, (column, 1 - column, row, 1 - row)) for row in (0, 1) for column in (0, 1)]
            kernel = 4 * F.avg_pool2d(torch.stack(phases, dim=1).flatten(0, 1), 2)
        return channels_last(kernel), bias.repeat_interleave(4)

    def _plain(self, x: Tensor) -> Tensor:
        return self.to_rgb(_reflect(self.conv(_reflect(double(channels_last(x)), 1)), 3))


class Generator(nn.Module):
    """`encode` gives the four stages' features, the deepest last, and `decode` draws them in a style."""

    stride = 16

    def __init__(self, size: int, scale: int, *, residual: bool) -> None:
        """At a `scale` of `FULL_WIDTH` it is the original, which ties its last width to the training size."""
        super().__init__()
        widths = [own * scale // FULL_WIDTH for own in (64, 128, 128, size)]
        self.stem = nn.Conv2d(3, widths[0], 7, padding=3, padding_mode="reflect")
        self.encoder = nn.ModuleList()
        for stage, width in enumerate(widths):
            self.encoder.append(EncoderBlock(widths[max(stage - 1, 0)], width, stride=2 if stage else 1))
            self.encoder.append(EncoderBlock(width, width, stride=1))
        self.decoder = nn.ModuleList(DecoderBlock(width, widths[2], residual) for width in widths[:0:-1])
        self.laterals = nn.ModuleList(nn.Conv2d(width, widths[2], 1) for width in widths[2::-1])
        self.head = Head(widths[2])
        self.coins = [width * (size >> stage + 1) ** 2 for stage, width in enumerate(widths) for _ in range(2)]

    def encode(self, picture: Tensor, coins: Tensor | None = None) -> list[Tensor]:
        """`coins` turn dropout on. At the training size, each block takes as many as `self.coins` says."""
        # A maximum commutes with ReLU, and reflecting one pixel adds no new value to any window.
        x = F.max_pool2d(instance_norm(self.stem(channels_last(picture))), 3, stride=2, padding=1).relu()
        features = []
        shares = [None] * len(self.coins) if coins is None else coins.split(self.coins, dim=1)
        for block, share in zip(self.encoder, shares, strict=True):
            x = block(x, share)
            features.append(x)
        return features[1::2]

    def decode(self, features: list[Tensor], style: Tensor) -> Tensor:
        x, *skips = reversed(features)
        for block, lateral, skip in zip(self.decoder, self.laterals, skips, strict=True):
            x = block(x, style, lateral(skip))
        return self.head(x)
