"""StarGAN v2 (Choi et al. 2020): the mapping network, style encoder and critic that MISS GAN keeps, and the
generator that it replaces (ablation A).
"""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inkmill.networks.convolve import Conv, double_then_conv
from inkmill.networks.layers import AdaIN, AffineNorm, channels_last, double, lrelu_, means_for_halving
from inkmill.networks.tape import ORDINARY, Steps
from inkmill.recipes.configs import FULL_WIDTH

LATENT_WIDTH = 16
STYLE_WIDTH = 64
HALF_POWER = math.sqrt(0.5)


def _widths(size: int, width: int, halvings: int) -> list[int]:
    return [min(32 * width // size * 2**level, width) for level in range(halvings + 1)]


def _shortcut(width_in: int, width_out: int) -> nn.Module:
    return nn.Identity() if width_in == width_out else Conv(width_in, width_out, 1, bias=False)


def _of_domain(per_domain: Tensor, domain: Tensor) -> Tensor:
    """N×domains×… to N×…, in float32."""
    return per_domain[torch.arange(len(domain), device=domain.device), domain].float()


class DownBlock(nn.Module):
    def __init__(self, width_in: int, width_out: int, *, halve: bool = True, norm: bool = False) -> None:
        super().__init__()
        self.halve = halve
        self.norm1, self.norm2 = (AffineNorm(width_in) if norm else nn.Identity() for _ in range(2))
        self.conv1 = Conv(width_in, width_in, 3, stride=2 if halve else 1, padding=0 if halve else 1)
        self.conv2 = Conv(width_in, width_out, 3, padding=1)
        self.shortcut = _shortcut(width_in, width_out)

    def forward(self, x: Tensor, steps: Steps = ORDINARY) -> Tensor:
        main = steps.activate(self.norm1(x))
        main = steps.conv(self.conv1, means_for_halving(main) if self.halve else main)
        main = steps.conv(self.conv2, steps.activate(self.norm2(main)))
        # The mean comes before the 1×1 conv, which then sees a quarter of the pixels.
        x = F.avg_pool2d(x, 2) if self.halve else x
        if isinstance(self.shortcut, Conv):
            x = steps.conv(self.shortcut, x)
        return (main + x).mul_(HALF_POWER)


class UpBlock(nn.Module):
    def __init__(self, width_in: int, width_out: int, *, enlarge: bool) -> None:
        super().__init__()
        self.enlarge = enlarge
        self.norm1, self.norm2 = AdaIN(STYLE_WIDTH, width_in), AdaIN(STYLE_WIDTH, width_out)
        self.conv1 = Conv(width_in, width_out, 3, padding=1)
        self.conv2 = Conv(width_out, width_out, 3, padding=1)
        self.shortcut = _shortcut(width_in, width_out)

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        main = lrelu_(self.norm1(x, style))
        main = double_then_conv(main, self.conv1) if self.enlarge else self.conv1(main)
        main = self.conv2(lrelu_(self.norm2(main, style)))
        return main.add_(double(self.shortcut(x)) if self.enlarge else self.shortcut(x)).mul_(HALF_POWER)


class Generator(nn.Module):
    """`encode` gives a list of features, the deepest last, and `decode` draws them in a style."""

    coins = ()  # It has no dropout.

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        widths = _widths(size, width, size.bit_length() - 5)
        steps, deepest = list(pairwise(widths)), widths[-1]
        self.stride = 2 ** len(steps)
        self.stem = Conv(3, widths[0], 3, padding=1)
        self.encoder = nn.Sequential(
            *(DownBlock(a, b, norm=True) for a, b in steps),
            *(DownBlock(deepest, deepest, halve=False, norm=True) for _ in range(2)),
        )
        self.decoder = nn.ModuleList(
            [UpBlock(deepest, deepest, enlarge=False) for _ in range(2)]
            + [UpBlock(b, a, enlarge=True) for a, b in reversed(steps)]
        )
        self.norm = AffineNorm(widths[0])
        self.to_rgb = Conv(widths[0], 3, 1)

    def encode(self, picture: Tensor, coins: Tensor | None = None) -> list[Tensor]:
        return [self.encoder(self.stem(channels_last(picture)))]

    def decode(self, features: list[Tensor], style: Tensor) -> Tensor:
        (x,) = features
        for block in self.decoder:
            x = block(x, style)
        return self.to_rgb(lrelu_(self.norm(x))).float()


def _perceptron(*widths: int) -> nn.Sequential:
    layers = [layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class MappingNetwork(nn.Module):
    def __init__(self, domains: int) -> None:
        super().__init__()
        self.shared = _perceptron(LATENT_WIDTH, 512, 512, 512, 512)
        self.heads = nn.ModuleList(_perceptron(512, 512, 512, 512, STYLE_WIDTH) for _ in range(domains))

    def forward(self, latent: Tensor, domain: Tensor) -> Tensor:
        hidden = self.shared(latent).relu()
        return _of_domain(torch.stack([head(hidden) for head in self.heads], dim=1), domain)


class Reader(nn.Module):
    """Reads `outputs` numbers off a size×size picture, by one head a domain: a style, or the critic's logit."""

    def __init__(self, size: int, domains: int, outputs: int, width: int = FULL_WIDTH) -> None:
        super().__init__()
        widths = _widths(size, width, size.bit_length() - 3)
        self.outputs = outputs
        self.stem = Conv(3, widths[0], 3, padding=1)
        self.blocks = nn.ModuleList(DownBlock(a, b) for a, b in pairwise(widths))
        self.summary = Conv(widths[-1], widths[-1], 4)
        self.heads = Conv(widths[-1], domains * outputs, 1)

    def forward(self, picture: Tensor, domain: Tensor, steps: Steps = ORDINARY) -> Tensor:
        x = steps.conv(self.stem, channels_last(picture))
        for block in self.blocks:
            x = block(x, steps)
        for layer in (self.summary, self.heads):
            x = steps.conv(layer, steps.activate(x))
        return _of_domain(x.reshape(len(x), -1, self.outputs), domain)
