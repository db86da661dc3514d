"""StyleGAN2's generator with skip outputs, and SemanticGAN's label branch beside them."""

from collections.abc import Sequence
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import BaseModel, Field
from torch import Tensor, nn

from inkmill.networks import resample
from inkmill.networks.components import principal
from inkmill.networks.equalised import Linear, ModulatedConv, Output
from inkmill.networks.layers import channels_last
from inkmill.streams import frozen_stream

_MAPPING_RATE = 0.01
_SAMPLES = 4096


class Shape(BaseModel, frozen=True, extra="forbid"):
    # At 4 px, 8 px and so on.
    widths: Annotated[tuple[Annotated[int, Field(ge=1, le=1024)], ...], Field(min_length=2, max_length=9)]
    latent: Annotated[int, Field(ge=1, le=1024)]
    mapping_layers: Annotated[int, Field(ge=1, le=16)]
    channels: Annotated[int, Field(ge=3, le=4)]  # RGB on white, and perhaps alpha.
    classes: Annotated[int, Field(ge=0, le=256)]  # With none, there is no label branch.

    @property
    def size(self) -> int:
        return 2 << len(self.widths)

    @property
    def layers(self) -> int:
        """How many w a picture takes."""
        return 2 * len(self.widths)

    @property
    def noise_sides(self) -> list[int]:
        return [4 << (conv + 1) // 2 for conv in range(self.layers - 1)]


class Generator(nn.Module):
    centre: Tensor  # The mean w.
    noise: Tensor  # The stored noise maps, flat and in a row.

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, latent, own = shape, shape.latent, shape.widths
        self.mapping = nn.Sequential(
            *(Linear(latent, latent, activate=True, rate=_MAPPING_RATE) for _ in range(shape.mapping_layers))
        )
        self.constant = nn.Parameter(torch.randn(1, own[0], 4, 4))
        self.convs = nn.ModuleList(
            ModulatedConv(own[conv // 2], own[(conv + 1) // 2], latent, up=conv % 2 == 1)
            for conv in range(shape.layers - 1)
        )
        self.to_image = nn.ModuleList(Output(width, shape.channels, latent) for width in own)
        self.to_label = nn.ModuleList(Output(width, shape.classes, latent) for width in own if shape.classes)
        self.register_buffer("centre", torch.zeros(latent))
        self.register_buffer("noise", torch.randn(1, sum(side * side for side in shape.noise_sides)))

    def map(self, z: Tensor) -> Tensor:
        with torch.autocast(z.device.type, enabled=False):
            return self.mapping(F.rms_norm(z, z.shape[1:], eps=1e-8))

    def spread(self, w: Tensor) -> Tensor:
        """One w for every layer."""
        return w[:, None].expand(-1, self.shape.layers, -1)

    def noise_maps(self, noise: Tensor) -> Sequence[Tensor]:
        sides = self.shape.noise_sides
        parts = noise.split([side * side for side in sides], dim=1)
        return [part.unflatten(1, (1, side, side)) for part, side in zip(parts, sides, strict=True)]

    def forward(self, ws: Tensor, noise: Tensor | None = None, *, labels: bool = False) -> tuple[Tensor, Tensor]:
        """From w⁺ (N×layers×latent), the picture in about −1 to 1, and the label's logits: empty unless asked for."""
        rows, maps = ws.unbind(1), self.noise_maps(self.noise if noise is None else noise)
        x = channels_last(self.constant.repeat(len(ws), 1, 1, 1))
        branches = [self.to_image, self.to_label] if labels else [self.to_image]
        sums = [ws.new_empty(0)] * 2
        for number, conv in enumerate(self.convs):
            x = conv(x, rows[number], maps[number])
            for branch, outputs in enumerate(branches if number % 2 == 0 else ()):
                output = outputs[number // 2](x, rows[number + 1])
                sums[branch] = output + resample.double(sums[branch]) if number else output
        return sums[0], sums[1]

    def directions(self) -> Tensor:
        """The principal ones of w (Härkönen et al. 2020), strongest first, each one standard deviation long."""
        z = torch.from_numpy(frozen_stream(0).standard_normal((_SAMPLES, self.shape.latent)))
        spreads, axes = principal(self.map(z.to(self.centre)))
        return (axes * spreads).T

    @torch.no_grad()
    def find_centre(self) -> None:
        z = torch.randn(_SAMPLES, self.shape.latent, generator=torch.Generator().manual_seed(0))
        self.centre.copy_(self.map(z.to(self.centre)).mean(0))
