"""The quick recipe's generator: a narrow U-Net whose every layer is steered by the style."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inkmill.networks import filters
from inkmill.networks.layers import SLOPE, lrelu_

STRIDE = 8
POTS = 16  # Flat colours.
_STEERING_WIDTH = 64
_NEUTRAL = 0.5  # Of a mark's hue is taken out, or lines get coloured fringes.
# Far above the usual 1e-5, so that a clear sky stays clear instead of having its noise raised to full contrast.
_QUIET_VARIANCE = 0.01


class Stroke(nn.Module):
    """A conv, instance norm, the style's gain and shift, and LReLU."""

    def __init__(self, width_in: int, width_out: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(width_in, width_out, 2 + stride, stride, padding=1, padding_mode="replicate", bias=False)
        self.steer = nn.Linear(_STEERING_WIDTH, 2 * width_out)
        nn.init.kaiming_normal_(self.conv.weight, SLOPE)
        nn.init.normal_(self.steer.weight, std=0.02)
        nn.init.zeros_(self.steer.bias)

    def forward(self, x: Tensor, steering: Tensor) -> Tensor:
        x = self.conv(x)
        gain, shift = self.steer(steering)[..., None, None].chunk(2, dim=1)
        # Group norm's rounding on flat channels is far below this variance, and it is the faster kernel on a batch.
        x = F.group_norm(x, x.shape[1], eps=_QUIET_VARIANCE)
        return lrelu_(torch.addcmul(shift, x, 1 + gain))


class Painter(nn.Module):
    """From a photo's cues: marks to add, a leaning of each pixel to each pot, and a tint for each pot's colour.

    The marks are linear, since a tanh saturates on white paper. Marks and leanings act only near the photo's own
    lines, and a pixel can go only to a pot near its own colour: free, they crackle and blot clear skies.
    """

    def __init__(self, width: int, style_width: int) -> None:
        super().__init__()
        widths = (width, 2 * width, 3 * width, 6 * width)
        self.steering = nn.Sequential(
            nn.Linear(style_width, _STEERING_WIDTH),
            nn.LeakyReLU(SLOPE),
            nn.Linear(_STEERING_WIDTH, _STEERING_WIDTH),
            nn.LeakyReLU(SLOPE),
        )
        self.stem = Stroke(filters.CUE_WIDTH, widths[0])
        self.down = nn.ModuleList(Stroke(fine, coarse, stride=2) for fine, coarse in pairwise(widths))
        self.middle = nn.ModuleList(Stroke(widths[-1], widths[-1]) for _ in range(2))
        self.narrow = nn.ModuleList(Stroke(coarse, fine) for coarse, fine in pairwise(widths[::-1]))
        self.up = nn.ModuleList(Stroke(fine, fine) for fine in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], 3 + POTS, 3, padding=1, padding_mode="replicate")
        self.tint = nn.Linear(_STEERING_WIDTH, 3 * POTS)
        self.page = nn.Linear(_STEERING_WIDTH, 6)
        nn.init.normal_(self.head.weight, std=0.015)
        for own in (*self.tint.parameters(), *self.page.parameters()):
            nn.init.zeros_(own)

    def forward(self, cues: Tensor, style: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        steering = self.steering(style)
        x, skips = self.stem(cues, steering), []
        for stroke in self.down:
            skips.append(x)
            x = stroke(x, steering)
        for stroke in self.middle:
            x = x + stroke(x, steering)
        for narrow, stroke in zip(self.narrow, self.up, strict=True):
            x = stroke(F.interpolate(narrow(x, steering), scale_factor=2, mode="bilinear") + skips.pop(), steering)
        marks, leanings = (self.head(x) * filters.busyness(cues)).split([3, POTS], dim=1)
        marks = marks.lerp(marks.mean(1, keepdim=True), _NEUTRAL)
        bounded = 4 * (2 * leanings).float().sigmoid() - 2  # Twice their tanh, in a quarter of its time.
        return 0.7 * marks, bounded, self.tint(steering).float().unflatten(1, (POTS, 3))

    def framed(self, picture: Tensor, style: Tensor) -> Tensor:
        """With as much bare paper around it as the style has: none, a square margin or a soft vignette."""
        page = self.page(self.steering(style)).float()[..., None, None]
        paper, squareness, reach, crispness = page.split([3, 1, 1, 1], dim=1)
        down, across = (((2 * torch.arange(n, device=picture.device) + 1) / n - 1).abs() for n in picture.shape[2:])
        radius = ((down[:, None] ** 4 + across**4) ** 0.25).lerp(down[:, None].maximum(across), squareness.sigmoid())
        bare = ((radius - 1 + 0.15 * reach.tanh()) * 25 * crispness.exp()).sigmoid()
        return picture + bare * (0.8 + paper - picture)
