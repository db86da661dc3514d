"""The default character generator. It draws where a few colours go, and chooses those colours.

Flat fills, a closed outline and smooth curves thus come with its form, and training is spent on what to draw.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, NamedTuple, cast

import torch
import torch.nn.functional as F
from pydantic import BaseModel, Field
from torch import Tensor, nn

from inkmill.networks.convolve import double_then_conv
from inkmill.networks.flats import CLEAR
from inkmill.networks.layers import channels_last, constant, lrelu_

COLOURS = 6
PALETTE_NUMBERS = 3 * (1 + COLOURS)  # The ground has a colour too. These are the first numbers of w.
WITHIN = 0.9  # Black and white lie this far along the tanh that colours pass through.
EXAMPLES = 1024
STRAYS = (0.15, 0.3)  # How far w lies from a palette, and from a silhouette, in standard deviations.
_CRISPNESS = 6
_SHADE, _INK = 0.3, 0.6


class DraftShape(BaseModel, frozen=True, extra="forbid"):
    # At 4 px, 8 px and so on, up to half the size.
    widths: Annotated[tuple[Annotated[int, Field(ge=8, le=512, multiple_of=8)], ...], Field(min_length=3, max_length=7)]
    latent: Annotated[int, Field(ge=40, le=512)]
    channels: Annotated[int, Field(ge=3, le=4)]  # RGB on white, and perhaps alpha.

    @property
    def size(self) -> int:
        return 4 << len(self.widths)

    @property
    def layers(self) -> int:
        """How many w a picture takes: one for its layout, and one for its colours."""
        return 2

    @property
    def parts(self) -> tuple[int, int]:
        """How many numbers of w mean the palette, and then the silhouette. The rest are free."""
        return PALETTE_NUMBERS, 3 * self.latent // 8


class Layout(NamedTuple):
    shares: Tensor  # N×(1+`COLOURS`)×H×W: how much of each pixel is ground, and how much each colour.
    light: Tensor  # N×1×H×W, about 1.
    figure: Tensor  # N×1×H×W: the logit of the silhouette, before it is made crisp.


class Drafter(nn.Module):
    """It stands in for StyleGAN2's generator. It has no noise maps."""

    centre: Tensor
    noise: Tensor
    palette_mean: Tensor  # These three are fitted to the cast, and not trained.
    palette_axes: Tensor
    examples: Tensor  # The two parts of the w of some of its pictures.

    def __init__(self, shape: DraftShape) -> None:
        super().__init__()
        self.shape, widths = shape, shape.widths
        self.stem = nn.Linear(shape.latent, 16 * widths[0])
        self.convs = nn.ModuleList(nn.Conv2d(*pair, 3, padding=1) for pair in pairwise(widths))
        self.norms = nn.ModuleList(nn.GroupNorm(width // 8, width) for width in widths)
        self.to_layout = nn.Conv2d(widths[-1], COLOURS + 2, 3, padding=1)
        self.register_buffer("palette_mean", torch.zeros(PALETTE_NUMBERS))
        self.register_buffer("palette_axes", torch.zeros(PALETTE_NUMBERS, PALETTE_NUMBERS))
        self.register_buffer("examples", torch.zeros(EXAMPLES, sum(shape.parts)))
        self.register_buffer("centre", torch.zeros(shape.latent))
        self.register_buffer("noise", torch.zeros(1, 0))

    def map(self, z: Tensor) -> Tensor:
        """z, with each part drawn to its nearest example. Between them, palettes are muddy and figures lopsided."""
        sizes = self.shape.parts
        *parts, free = z.split([*sizes, self.shape.latent - sum(sizes)], dim=1)
        with torch.autocast(z.device.type, enabled=False):
            drawn = [
                examples[F.linear(own, F.normalize(examples)).argmax(1)] + stray * own
                for own, examples, stray in zip(parts, self.examples.split(sizes, 1), STRAYS, strict=True)
            ]
        return torch.cat([*drawn, free], dim=1)

    def spread(self, w: Tensor) -> Tensor:
        return w[:, None].expand(-1, self.shape.layers, -1)

    def noise_maps(self, noise: Tensor) -> Sequence[Tensor]:
        return ()

    def directions(self) -> Tensor:
        """Those of w that the first layer magnifies most (Shen and Zhou 2021), each one standard deviation long."""
        return torch.linalg.svd(self.stem.weight.cpu().double(), full_matrices=False).Vh

    def layout(self, ws: Tensor, side: int) -> Layout:
        """At any power of two from the size up: the maps are enlarged before they are made crisp."""
        x = lrelu_(self.norms[0](self.stem(ws[:, 0]).unflatten(1, (4, 4, -1)).permute(0, 3, 1, 2)))
        for conv, norm in zip(self.convs, self.norms[1:], strict=True):
            x = lrelu_(norm(double_then_conv(x, cast(nn.Conv2d, conv))))
        x = self.to_layout(x).float()
        x = torch.cat([x[:, :-1], F.avg_pool2d(x[:, -1:], 3, 1, 1)], dim=1)  # Or the light comes in stripes.
        for _ in range((side // self.shape.size).bit_length()):
            x = F.interpolate(x, scale_factor=2, mode="bilinear")
        colours, figure, light = x.contiguous().split([COLOURS, 1, 1], dim=1)
        crispness = _CRISPNESS * side / self.shape.size
        cover = (2 * crispness * figure).sigmoid()
        shares = torch.cat([1 - cover, cover * (crispness * colours).softmax(1)], dim=1)
        return Layout(shares, 1 + _SHADE * light.tanh(), 3 * figure)

    def colours(self, ws: Tensor) -> Tensor:
        """N×(1+`COLOURS`)×3, in −1 to 1."""
        with torch.autocast(ws.device.type, enabled=False):
            numbers = F.linear(ws[:, 1, :PALETTE_NUMBERS].float(), self.palette_axes, self.palette_mean)
        return (numbers.tanh() / WITHIN).clamp(-1, 1).unflatten(1, (-1, 3))

    def swatches(self, ws: Tensor) -> Tensor:
        """The colours of one w⁺, with alpha if the model has it."""
        colours = self.colours(ws)[0]
        if self.shape.channels == 4:
            colours = torch.cat([constant((CLEAR,), colours), F.pad(colours[1:], (0, 1), value=1)])
        return colours

    def forward(self, ws: Tensor, noise: Tensor | None = None, *, labels: bool = False) -> tuple[Tensor, Tensor]:
        """From w⁺ (N×2×latent), the shaded and outlined picture in about −1 to 1, and no label."""
        return self.paint(ws, self.layout(ws, self.shape.size)), ws.new_empty(0)

    def paint(self, ws: Tensor, layout: Layout) -> Tensor:
        (shares, light, _), transparent = layout, self.shape.channels == 4
        with torch.autocast(ws.device.type, enabled=False):
            colours = self.colours(ws).mT + 1
            fills = (colours[..., 1:] @ shares[:, 1:].flatten(2)).unflatten(2, shares.shape[2:])
        ground = shares[:, :1] * (2 if transparent else colours[..., :1, None])
        steps = shares.diff(dim=2)[..., 1:].square() + shares.diff(dim=3)[..., 1:, :].square()
        ink = _INK * F.pad(2 * steps.sum(1, keepdim=True), (1, 0, 1, 0)).tanh()
        alpha = [1 - 2 * shares[:, :1]] * transparent
        return channels_last(torch.cat([(ground + fills * light) * (1 - ink) - 1, *alpha], dim=1))
