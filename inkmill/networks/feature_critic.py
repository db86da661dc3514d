"""The quick recipe's critic: small patch critics on the pixels and on frozen VGG16 features."""

from torch import Tensor, nn

from inkmill.networks.layers import SLOPE
from inkmill.networks.style_space import LEVEL_WIDTHS, StyleSpace


class PatchCritic(nn.Module):
    """Its last layer belongs to the artist and the style code (a projection critic, Miyato and Koyama 2018)."""

    def __init__(self, artists: int, width: int, *layers: tuple[int, int, int]) -> None:
        """Each layer is its width, kernel and stride."""
        super().__init__()
        self.body = nn.Sequential()
        for width_out, kernel, stride in layers:
            self.body.extend([nn.Conv2d(width, width_out, kernel, stride), nn.LeakyReLU(SLOPE, inplace=True)])
            width = width_out
        self.artist = nn.Embedding(artists, width)
        self.style = nn.Linear(StyleSpace.WIDTH, width)
        nn.init.normal_(self.artist.weight, std=0.1)
        nn.init.normal_(self.style.weight, std=0.015)
        nn.init.normal_(self.style.bias, std=1)

    def forward(self, level: Tensor, artist: Tensor, style: Tensor) -> Tensor:
        direction = self.artist(artist) + 0.3 * self.style(style)
        return (self.body(level) * direction[..., None, None]).sum(1)


class FeatureCritic(nn.Module):
    def __init__(self, artists: int, width: int) -> None:
        super().__init__()
        pixels, first, second, third = LEVEL_WIDTHS
        self.critics = nn.ModuleList(
            [
                PatchCritic(artists, pixels, (width, 4, 2), (2 * width, 4, 2), (3 * width, 3, 1)),
                PatchCritic(artists, first, (2 * width, 1, 1), (2 * width, 4, 2)),
                PatchCritic(artists, second, (2 * width, 1, 1), (4 * width, 3, 1)),
                PatchCritic(artists, third, (4 * width, 1, 1), (4 * width, 4, 2)),
            ]
        )

    def forward(self, levels: list[Tensor], artist: Tensor, style: Tensor) -> list[Tensor]:
        """A map of logits for each of `StyleSpace.levels`."""
        return [critic(level, artist, style) for critic, level in zip(self.critics, levels, strict=True)]
