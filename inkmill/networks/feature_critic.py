"""The quick recipe's critic: small patch critics on the pixels and on a frozen network's features."""

import torch.nn.functional as F
from torch import Tensor, nn

from inkmill.networks.efficientnet import STAGE_WIDTHS
from inkmill.networks.layers import SLOPE
from inkmill.networks.style_space import StyleSpace

STAGES = (1, 2, 4)  # Of EfficientNet.


class PatchCritic(nn.Module):
    """Its last layer belongs to the artist and the style code (a projection critic, Miyato and Koyama 2018)."""

    def __init__(self, artists: int, width: int, *layers: tuple[int, int, int]) -> None:
        """Each layer is its width, kernel and stride."""
        super().__init__()
        self.body = nn.Sequential()
        for width_out, kernel, stride in layers:
            self.body.extend([_Valid(width, width_out, kernel, stride), nn.LeakyReLU(SLOPE, inplace=True)])
            width = width_out
        self.artist = nn.Embedding(artists, width)
        self.style = nn.Linear(StyleSpace.WIDTH, width)
        nn.init.normal_(self.artist.weight, std=0.1)
        nn.init.normal_(self.style.weight, std=0.015)
        nn.init.normal_(self.style.bias, std=1)

    def forward(self, level: Tensor, artist: Tensor, style: Tensor) -> Tensor:
        direction = self.artist(artist) + 0.3 * self.style(style)
        return (self.body(level) * direction[..., None, None]).sum(1)


class _Valid(nn.Conv2d):
    """It pads only a level that is smaller than its kernel, as the deep ones of a small patch are."""

    def forward(self, x: Tensor) -> Tensor:
        lack = self.kernel_size[0] - x.shape[2]
        return super().forward(F.pad(x, (0, lack, 0, lack)) if lack > 0 else x)


class FeatureCritic(nn.Module):
    def __init__(self, artists: int, width: int) -> None:
        super().__init__()
        fine, middle, deep = (STAGE_WIDTHS[stage] for stage in STAGES)
        self.critics = nn.ModuleList(
            [
                PatchCritic(artists, 3, (width, 4, 2), (2 * width, 4, 2), (3 * width, 3, 1)),
                PatchCritic(artists, fine, (2 * width, 4, 2), (4 * width, 3, 1)),
                PatchCritic(artists, middle, (4 * width, 3, 1), (4 * width, 4, 2)),
                PatchCritic(artists, deep, (4 * width, 3, 1), (4 * width, 1, 1)),
            ]
        )

    def forward(self, levels: list[Tensor], artist: Tensor, style: Tensor) -> list[Tensor]:
        """A map of logits for the pixels, and for each of `STAGES`."""
        return [critic(level, artist, style) for critic, level in zip(self.critics, levels, strict=True)]
