"""The quick recipe's objective: one direction, judged on frozen features, with no cycle."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from inkmill.losses import adversarial
from inkmill.networks.feature_critic import FeatureCritic
from inkmill.networks.filters import blur
from inkmill.networks.illustrators import QuickModel
from inkmill.networks.style_space import moments

_PHOTO_CONTRAST = 0.45  # Takes a photo of even exposure to about a picture's range.


@dataclass
class Batch:
    photo: Tensor  # Patches of photos of even exposure.
    art: Tensor  # A patch of the picture that each style code describes.
    artist: Tensor
    style: Tensor
    # The generator's update leaves these for the critic's, which so needs no pass through VGG16 of its own.
    real: list[Tensor] = field(default_factory=list)
    fake: list[Tensor] = field(default_factory=list)


def _mean(terms: Iterable[Tensor]) -> Tensor:
    return torch.stack(list(terms)).mean()


def structure(picture: Tensor) -> Tensor:
    """Light and dark against their surroundings, at even contrast: the scene, without its tones."""
    grey = F.avg_pool2d(picture.mean(1, keepdim=True), 2)
    relief = grey - blur(grey, 2)
    return relief * (blur(relief.square(), 2) + 0.003).rsqrt()


def colour_drift(drawn: Tensor, wash: Tensor) -> Tensor:
    """How far broad areas have left the wash. Darkening counts for less than a change of hue, since ink darkens."""
    drift = F.avg_pool2d(drawn - wash, 4)
    return (drift - 0.6 * drift.mean(1, keepdim=True)).square().mean()


@dataclass(frozen=True)
class Objective:
    model: QuickModel
    critic: FeatureCritic

    def generator(self, batch: Batch) -> dict[str, Tensor]:
        raw, wash = self.model.paint(batch.photo, batch.style)
        drawn = raw + (raw.clamp(-1, 1) - raw).detach()  # Clamped, with the gradient passed straight through.
        fake = self.model.space.levels(drawn)
        batch.real, batch.fake = self.model.space.levels(batch.art), [level.detach() for level in fake]
        return {
            "adversarial": _mean(map(adversarial.as_real, self.critic(fake, batch.artist, batch.style))),
            "statistics": _mean(
                F.l1_loss(moments(a), moments(b)) for a, b in zip(fake[1:], batch.real[1:], strict=True)
            ),
            "content": F.mse_loss(structure(drawn), structure(_PHOTO_CONTRAST * batch.photo)),
            "colour": colour_drift(drawn, wash),
            "range": (raw.abs() - 1).relu().mean(),
        }

    def criticise(self, batch: Batch) -> dict[str, Tensor]:
        both = [torch.cat(pair) for pair in zip(batch.real, batch.fake, strict=True)]
        logits = [level.chunk(2) for level in self.critic(both, batch.artist.repeat(2), batch.style.repeat(2, 1))]
        return {
            "real": _mean(adversarial.as_real(real) for real, _ in logits),
            "fake": _mean(adversarial.as_fake(fake) for _, fake in logits),
        }
