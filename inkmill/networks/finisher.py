"""The default recipe's last network: it inks and shades flats. It has no norm, so a patch is drawn as the whole is."""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inkmill.networks import filters
from inkmill.networks.layers import SLOPE, channels_last, constant, lrelu_

_INK = -0.6  # The grey of a line before any training.
_PRESSURE, _SHADE = 0.7, 0.2
_TINT, _LIGHT = 0.1, 0.5  # The most that hue and light may change. Free, they put blots where a critic would like eyes.


def _conv(width_in: int, width_out: int, stride: int = 1) -> nn.Conv2d:
    conv = nn.Conv2d(width_in, width_out, 2 + stride, stride, padding=1)
    nn.init.kaiming_normal_(conv.weight, SLOPE)
    return conv


class Finisher(nn.Module):
    def __init__(self, channels: int, width: int, latent: int) -> None:
        super().__init__()
        widths = (width, 2 * width, 4 * width, 4 * width)
        self.stem = _conv(channels + 4, width)
        self.down = nn.ModuleList(_conv(fine, coarse, stride=2) for fine, coarse in pairwise(widths))
        self.middle = nn.ModuleList(_conv(widths[-1], widths[-1]) for _ in range(2))
        self.narrow = nn.ModuleList(_conv(coarse, fine) for coarse, fine in pairwise(widths[::-1]))
        self.up = nn.ModuleList(_conv(fine, fine) for fine in widths[-2::-1])
        self.steer = nn.ModuleList(nn.Linear(latent, fine) for fine in widths[-2::-1])
        self.to_image = nn.Conv2d(width, channels + 2, 3, padding=1)
        for layer in (*self.steer, self.to_image):
            nn.init.normal_(layer.get_parameter("weight"), std=0.003)
            nn.init.zeros_(layer.get_parameter("bias"))

    def forward(self, lines: Tensor, flats: Tensor, rough: Tensor, w: Tensor) -> Tensor:
        """`lines` is N×1×H×W in 0 and 1. `rough` (N) is 1 where the flats' small areas may have the wrong colour."""
        soft = filters.blur(lines, 0.6)
        cues = [flats, 2 * lines, 4 * soft, 6 * filters.blur(lines, 2), rough[:, None, None, None].expand_as(lines)]
        x, skips = lrelu_(self.stem(channels_last(torch.cat(cues, dim=1)))), []
        for conv in self.down:
            skips.append(x)
            x = lrelu_(conv(x))
        for conv in self.middle:
            x = torch.add(x, lrelu_(conv(x)), alpha=0.5)
        for narrow, conv, steer in zip(self.narrow, self.up, self.steer, strict=True):
            x = lrelu_(narrow(x)) * (1 + steer(w))[..., None, None]
            x = lrelu_(conv(F.interpolate(x, scale_factor=2, mode="bilinear") + skips.pop()))
        change, light, ink = self.to_image(x).float().split([flats.shape[1], 1, 1], dim=1)
        # Shade and ink act on all three colours alike, which keeps a flat's hue.
        colour = ((flats[:, :3] + 1) * (1 + _LIGHT * light.tanh()) - 1).lerp(constant(_INK, flats), ink + 0.7 * soft)
        colour = colour + _TINT * change[:, :3].tanh()
        if flats.shape[1] == 3:
            return colour
        # Alpha can change only at the rim, so the ground stays clear, the figure has no holes, and no line is lost.
        alpha = filters.blur(flats[:, 3:], 0.8)
        rim = (4 * (1 - alpha.square())).clamp(0, 1)
        cover = torch.maximum(_bounded(alpha + 2 * rim * change[:, 3:]), 2 * lines - 1)
        return torch.cat([1 + (colour - 1) * (cover + 1) / 2, cover], dim=1)


def inked(picture: Tensor, lines: Tensor, flats: Tensor) -> Tensor:
    """Go over the lines in a dark shade of their flats. Trained on bent strokes, the finisher lets some fade."""
    pressure = _PRESSURE * (1.6 * filters.blur(lines, 0.5)).clamp(max=1)
    colour, alpha = picture[:, :3], picture[:, 3:]
    ink = torch.minimum(colour, _SHADE * (flats[:, :3] + 1) - 1)
    return picture.lerp(torch.cat([ink, torch.ones_like(alpha)], dim=1), pressure)


def _bounded(x: Tensor) -> Tensor:
    """A steep S that keeps −1 and 1."""
    return (2 * x).tanh() / math.tanh(2)
