"""A meaning for part of z: the principal components of a cast's palettes, and of its silhouettes."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inkmill.networks import flats, palette
from inkmill.networks.characters import shrunk
from inkmill.networks.drafter import COLOURS, PALETTE_NUMBERS, WITHIN, Drafter

_SHAPE_SHARE = 3 / 8  # Of z. What the palette and the silhouette leave stays free.
_JITTER = 0.3  # Of a silhouette's number is noise, which fills the gaps between the pictures.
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
        variances, axes = (own[..., -count:].float() for own in torch.linalg.eigh(descriptions.T.cov().double()))
        self.register_buffer("mean", descriptions.mean(0))
        self.register_buffer("axes", axes)
        self.register_buffer("spreads", variances.clamp(min=0).sqrt())

    def forward(self, descriptions: Tensor, noise: Tensor, jitter: float) -> Tensor:
        """Where the cast does not vary, all of a number is left to `noise`."""
        gains = ((1 - jitter**2) / (self.spreads**2 + 1e-4)).sqrt()
        return (descriptions - self.mean) @ self.axes * gains + noise * (1 - (gains * self.spreads) ** 2).sqrt()


class Anchors(nn.Module):
    def __init__(self, pictures: Tensor, latent: int) -> None:
        super().__init__()
        self.colours = Components(palettes_of(pictures), PALETTE_NUMBERS)
        self.shapes = Components(_silhouettes(pictures), int(_SHAPE_SHARE * latent))

    def lend_colours(self, drafter: Drafter) -> None:
        """Its palettes will be spread as the cast's are. Left to a critic, they turn dark and alike."""
        drafter.palette_mean.copy_(self.colours.mean)
        drafter.palette_axes.copy_(self.colours.axes * self.colours.spreads)

    def forward(self, pictures: Tensor, noise: Tensor) -> Tensor:
        """The pictures' own z. Over the cast it is spread as `noise` is."""
        first, second, free = noise.tensor_split([PALETTE_NUMBERS, PALETTE_NUMBERS + len(self.shapes.spreads)], dim=1)
        colours = self.colours(palettes_of(pictures), first, jitter=0.1)
        return torch.cat([colours, self.shapes(_silhouettes(pictures), second, _JITTER), free], dim=1)
