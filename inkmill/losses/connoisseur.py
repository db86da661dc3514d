"""What a frozen network makes of the user's art and photos. It is fitted once, before the first step."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from inkmill.networks.efficientnet import STAGE_WIDTHS, EfficientNet, Sight
from inkmill.networks.style_space import moments

_AT_ONCE = 8
_LEAST_SPREAD = 0.1  # Of a number's typical size, so that one picture, or near copies, do not magnify noise.


class View(NamedTuple):
    stages: list[Tensor]  # Each channel in units of its deviation over the art.
    manner: Tensor  # Means and deviations of colours and textures, in units of their spread within one artist's work.
    subject: Tensor  # The deepest stage's mean, less that of the photos.


def _manner(pictures: Tensor, sight: Sight) -> Tensor:
    return torch.cat([*map(moments, (pictures, *sight.textures))], dim=1)


class Connoisseur:
    def __init__(self, network: EfficientNet, by_artist: Sequence[Tensor], photos: Tensor) -> None:
        """Each tensor holds patches like those that will be trained on."""
        self.network, self.contrast = network, torch.cat([*by_artist]).std((2, 3)).mean().clamp(min=0.1)
        seen = [
            [torch.cat(own) for own in zip(*map(self._sums, group.split(_AT_ONCE)), strict=True)]
            for group in (*by_artist, photos)
        ]
        manners, means, squares = zip(*seen, strict=True)
        centre = torch.cat(means[:-1]).mean(0)
        unit = (torch.cat(squares[:-1]).mean(0) - centre**2).clamp(min=0).sqrt()
        unit = unit.maximum(_LEAST_SPREAD * unit.mean())
        self._centres, self._units = (own[:, None, None].split(STAGE_WIDTHS) for own in (centre, unit))
        subjects = torch.stack([((own.mean(0) - centre) / unit)[-STAGE_WIDTHS[-1] :] for own in means])
        self._photos_subject, self._drifts = subjects[-1], (subjects[:-1] - subjects[-1]) / 2

        within = torch.cat([own - own.mean(0) for own in manners])
        self._spread = within.square().mean(0).sqrt().maximum(_LEAST_SPREAD * torch.cat(manners).std(0)) + 1e-3
        self.manners = torch.stack([own.mean(0) for own in manners[:-1]]) / self._spread

    def _sums(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        sight = self.network(pictures)
        means, squares = (torch.cat([(own**power).mean((2, 3)) for own in sight.stages], dim=1) for power in (1, 2))
        return _manner(pictures, sight), means, squares

    def view(self, pictures: Tensor, glance: Callable[[Tensor], Tensor]) -> View:
        sight = self.network(glance(pictures))
        stages = [
            (own - centre) / unit for own, centre, unit in zip(sight.stages, self._centres, self._units, strict=True)
        ]
        manner = _manner(pictures, sight) / self._spread
        return View(stages, manner, stages[-1].mean((2, 3)) - self._photos_subject)

    def drift(self, artist: Tensor) -> Tensor:
        """How far a drawing's subject may move for its style alone: half way from the photos' to the artist's."""
        return self._drifts[artist]
