"""A meaning for part of w: the principal components of a cast's palettes, and of its silhouettes."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inkmill.networks import flats, palette
from inkmill.networks.characters import shrunk
from inkmill.networks.components import principal
from inkmill.networks.drafter import COLOURS, EXAMPLES, STRAYS, WITHIN, Drafter, DraftShape

_SIDE = 16


def palettes_of(pictures: Tensor) -> Tensor:
    """N×`PALETTE_NUMBERS`, before the tanh: the ground's colour, then the figure's from the commonest down."""
    points = F.interpolate(pictures, 2 * _SIDE, mode="nearest-exact")  # A mean would muddy them.
    solid = (flats.figure(points) > 0.9).flatten(1) + 1e-6
    colours = palette.typical(points[:, :3].flatten(2).mT, solid, COLOURS)
    return (WITHIN * torch.cat([flats.ground(pictures)[:, :3], colours.flatten(1)], dim=1)).atanh()


def _silhouettes(pictures: Tensor) -> Tensor:
    return shrunk(flats.figure(pictures), _SIDE).flatten(1)


class Components(nn.Module):
    """The strongest principal components of some descriptions, with unit variance."""

    mean: Tensor
    axes: Tensor
    spreads: Tensor

    def __init__(self, descriptions: Tensor, count: int) -> None:
        super().__init__()
        spreads, axes = (own[..., :count].clone() for own in principal(descriptions))
        self.register_buffer("mean", descriptions.mean(0))
        self.register_buffer("axes", axes)
        self.register_buffer("spreads", spreads)

    def forward(self, descriptions: Tensor, noise: Tensor, jitter: float) -> Tensor:
        """Where the cast does not vary, all of a number is left to `noise`."""
        gains = ((1 - jitter**2) / (self.spreads**2 + 1e-4)).sqrt()
        return (descriptions - self.mean) @ self.axes * gains + noise * (1 - (gains * self.spreads) ** 2).sqrt()


class Anchors(nn.Module):
    def __init__(self, pictures: Tensor, shape: DraftShape) -> None:
        super().__init__()
        self.parts = shape.parts
        palettes, silhouettes = palettes_of(pictures), _silhouettes(pictures)
        self.colours, self.shapes = Components(palettes, self.parts[0]), Components(silhouettes, self.parts[1])
        self._examples = self._placed(palettes, silhouettes, pictures.new_zeros(len(pictures), sum(self.parts)))

    def lend(self, drafter: Drafter) -> None:
        """Its seeds will start from the pictures. Left to a critic, palettes turn dark and alike."""
        drafter.palette_mean.copy_(self.colours.mean)
        drafter.palette_axes.copy_(self.colours.axes * self.colours.spreads)
        drafter.examples.copy_(self._examples[torch.arange(EXAMPLES) * len(self._examples) // EXAMPLES])

    def forward(self, pictures: Tensor, noise: Tensor) -> Tensor:
        """The pictures' own w. Over the cast it is spread as `noise` is."""
        return self._placed(palettes_of(pictures), _silhouettes(pictures), noise)

    def _placed(self, palettes: Tensor, silhouettes: Tensor, noise: Tensor) -> Tensor:
        first, second, free = noise.tensor_split([self.parts[0], sum(self.parts)], dim=1)
        return torch.cat(
            [self.colours(palettes, first, STRAYS[0]), self.shapes(silhouettes, second, STRAYS[1]), free], 1
        )
