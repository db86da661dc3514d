"""What a frozen network makes of the user's art and photos. It is fitted once, before the first step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from inkmill.losses.augment import warped
from inkmill.networks.efficientnet import TEXTURE_STAGES, Sight
from inkmill.networks.lens import LEAST_SPREAD, Lens
from inkmill.networks.style_space import moments

_AT_ONCE = 4
_SHRINKAGE = 0.3  # Added to each variance: there are far fewer pictures than numbers in a manner.


@dataclass(frozen=True)
class Glance:
    """A slight cut and zoom before the frozen network, so that no pattern on its grid can fool it."""

    placing: Tensor
    side: int

    @classmethod
    def by(cls, chance: np.random.Generator, side: int, device: torch.device) -> Self:
        slack = side // 12
        placing = np.c_[(side - slack) * np.eye(2), 2 * chance.integers(slack + 1, size=2) - slack] / side
        return cls(
            torch.tensor(placing[None], dtype=torch.float32, device=device),
            side + 2 * slack * int(chance.integers(-1, 2)),
        )

    def __call__(self, picture: Tensor) -> Tensor:
        return warped(picture, self.placing, self.side)


def _moments(pictures: Tensor, sight: Sight) -> Tensor:
    return torch.cat([*map(moments, (pictures, *sight.textures))], dim=1)


def discriminants(means: Tensor, within: Tensor) -> Tensor:
    """Fisher's: numbers×(classes−1) axes that part the classes' `means`. Along each, `within` has about unit spread."""
    _, strengths, axes = torch.linalg.svd(within.double().cpu(), full_matrices=False)
    gains = (strengths**2 / len(within) + _SHRINKAGE).rsqrt() - _SHRINKAGE**-0.5

    def whitened(columns: Tensor) -> Tensor:
        return columns * _SHRINKAGE**-0.5 + axes.T * gains @ (axes @ columns)

    return whitened(torch.linalg.qr(whitened((means[:-1] - means[-1]).T.double().cpu())).Q).to(means)


class Connoisseur:
    def __init__(self, lens: Lens, by_artist: Sequence[Tensor], photos: Tensor) -> None:
        """Each tensor holds patches like those that will be trained on."""
        self.lens, self.contrast = lens, torch.cat([*by_artist]).std((2, 3)).mean().clamp(min=0.1)
        chance, side = np.random.default_rng(0), photos.shape[2]

        def measured(part: Tensor) -> Tensor:
            """A glance softens a picture. Without one, the art would ask drawings to be harsher than itself."""
            return _moments(part, lens.network(Glance.by(chance, side, part.device)(part), TEXTURE_STAGES))

        groups = [torch.cat([*map(measured, group.split(_AT_ONCE))]) for group in (*by_artist, photos)]
        within = torch.cat([own - own.mean(0) for own in groups])
        self._spread = within.square().mean(0).sqrt().maximum(LEAST_SPREAD * torch.cat(groups).std(0)) + 1e-3
        self.manners = torch.stack([own.mean(0) for own in groups]) / self._spread  # Each artist's, then the photos'.
        self.telltales = discriminants(self.manners, within / self._spread)

    def manner(self, pictures: Tensor, sight: Sight) -> Tensor:
        """Means and deviations of colours and textures, in units of their spread within one artist's work."""
        return _moments(pictures, sight) / self._spread
