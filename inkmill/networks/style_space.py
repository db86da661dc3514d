"""The quick recipe's style code: a projection of a picture's means and deviations in VGG16's features."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inkmill.networks import palette
from inkmill.networks.components import with_fixed_signs
from inkmill.networks.vgg import Vgg

LEVEL_WIDTHS = (3, 64, 128, 256)  # The pixels, then `Vgg.pyramid`.


def moments(features: Tensor) -> Tensor:
    """N×C×H×W to N×2C: each channel's mean, then its deviation."""
    features = features.float()
    mean = features.mean((2, 3), keepdim=True)
    return torch.cat([mean.flatten(1), ((features - mean).square().mean((2, 3)) + 1e-4).sqrt()], dim=1)


class StyleSpace(nn.Module):
    """Fitted to the art once, before training, and frozen."""

    WIDTH = 16
    REFERENCE_SIZE = 64
    centre: Tensor
    projection: Tensor
    palette_map: Tensor  # From a code, with a 1 after it, to the palette of art that has it.

    def __init__(self) -> None:
        super().__init__()
        self.vgg = Vgg()
        self.register_buffer("centre", torch.zeros(2 * sum(LEVEL_WIDTHS)))
        self.register_buffer("projection", torch.zeros(2 * sum(LEVEL_WIDTHS), self.WIDTH))
        self.register_buffer("palette_map", torch.zeros(self.WIDTH + 1, palette.NUMBERS))

    def describe(self, picture: Tensor) -> Tensor:
        # Always float32: a code is a small difference of large means, and must not move with the precision.
        with torch.autocast(picture.device.type, enabled=False):
            return torch.cat([moments(level) for level in [picture, *self.vgg.pyramid(picture)]], dim=1)

    def project(self, descriptions: Tensor) -> Tensor:
        with torch.autocast(descriptions.device.type, enabled=False):
            return (descriptions - self.centre) @ self.projection

    def forward(self, reference: Tensor) -> Tensor:
        return self.project(self.describe(reference))

    def palette_of(self, style: Tensor) -> Tensor:
        with torch.autocast(style.device.type, enabled=False):
            return F.pad(style, (0, 1), value=1) @ self.palette_map

    def fit_palettes(self, descriptions: Tensor, palettes: Tensor) -> None:
        codes, mean = self.project(descriptions), palettes.mean(0, keepdim=True)
        ridge = codes.T @ codes + 0.1 * torch.eye(self.WIDTH, device=codes.device)
        self.palette_map.copy_(torch.cat([torch.linalg.solve(ridge, codes.T @ (palettes - mean)), mean]))

    def fit_projection(self, descriptions: Tensor) -> None:
        """Principal directions, with every level given the same say, and codes of about unit size."""
        self.centre.copy_(descriptions.mean(0))
        levels = descriptions.split([2 * width for width in LEVEL_WIDTHS], dim=1)
        # The floor keeps a set of one picture, or of near copies, from magnifying noise.
        spreads = [level.var(0, correction=0).sum().sqrt().maximum(0.05 * level.mean(0).norm()) for level in levels]
        say = torch.cat([(1 / spread).expand(level.shape[1]) for spread, level in zip(spreads, levels, strict=True)])
        centred = (descriptions - self.centre) * say
        _, strengths, directions = torch.linalg.svd(centred.double().cpu(), full_matrices=False)
        strengths, directions = strengths[: self.WIDTH] / len(centred) ** 0.5, directions[: self.WIDTH]
        directions = with_fixed_signs(directions)
        # Half whitened, so that the strongest directions still lead. One that the art does not span is dropped.
        gains = (strengths > 1e-3) / (strengths.clamp(min=1e-3) * strengths.mean().clamp(min=0.2)).sqrt()
        projection = (directions.T * gains).to(say) * say[:, None]
        self.projection.copy_(F.pad(projection, (0, self.WIDTH - len(strengths))))
