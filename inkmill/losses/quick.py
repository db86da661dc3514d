"""The quick recipe's objective: one direction, judged on frozen features, with no cycle."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from inkmill.losses import adversarial
from inkmill.losses.connoisseur import Connoisseur, Glance
from inkmill.losses.perceptual import fourier_distance
from inkmill.networks import feature_critic
from inkmill.networks.feature_critic import FeatureCritic
from inkmill.networks.illustrators import QuickModel
from inkmill.recipes.configs import QuickWeights

_CONTENT_STAGES = (4, 5)
_LEAK = 0.1


@dataclass
class Batch:
    photo: Tensor  # Patches of photos.
    exposed: Tensor  # The same, of even exposure.
    art: Tensor  # A patch of the picture that each style code describes.
    artist: Tensor
    named: Tensor  # Whether the code is the artist's mean instead.
    style: Tensor
    glance: Glance
    # The generator's update leaves these for the critic's, which so needs no pass through the frozen network.
    real: list[Tensor] = field(default_factory=list)
    fake: list[Tensor] = field(default_factory=list)


def _mean(terms: Iterable[Tensor]) -> Tensor:
    return torch.stack(list(terms)).mean()


def layout_distance(ours: Tensor, theirs: Tensor) -> Tensor:
    """Of what sets each place apart from the rest of its picture, which a change of style leaves alone."""
    ours, theirs = (own - own.mean((2, 3), keepdim=True) for own in (ours, theirs))
    return 1 - F.cosine_similarity(ours, theirs, eps=1e-3).mean()


def colour_drift(drawn: Tensor, wash: Tensor) -> Tensor:
    """How far broad areas have left the wash. Darkening counts for less than a change of hue, since ink darkens."""
    drift = F.avg_pool2d(drawn - wash, 4)
    return (drift - 0.6 * drift.mean(1, keepdim=True)).square().mean()


@dataclass(frozen=True)
class Objective:
    model: QuickModel
    critic: FeatureCritic
    connoisseur: Connoisseur
    weights: QuickWeights

    def generator(self, batch: Batch) -> dict[str, Tensor]:
        raw, wash = self.model.paint(batch.exposed, batch.style)
        raw = self.model.generator.framed(raw, batch.style)
        # Clamped, with a little of the gradient let through. All of it could outweigh `range`, and run away.
        drawn = raw.clamp(-1, 1) + _LEAK * ((beyond := raw - raw.clamp(-1, 1)) - beyond.detach())
        judge = self.connoisseur
        ours, art, photo = (judge.lens(batch.glance(own)) for own in (drawn, batch.art, batch.photo))
        fake, batch.real = (
            [picture / judge.contrast, *(view.stages[stage] for stage in feature_critic.STAGES)]
            for picture, view in ((drawn, ours), (batch.art, art))
        )
        batch.fake = [level.detach() for level in fake]
        pairs = [(ours.stages[stage], photo.stages[stage]) for stage in _CONTENT_STAGES]
        wanted = judge.manners[batch.artist].where(batch.named[:, None], judge.manner(batch.art, art))
        gap = judge.manner(drawn, ours) - wanted
        terms = {
            "adversarial": _mean(map(adversarial.as_real, self.critic(fake, batch.artist, batch.style))),
            "statistics": gap.abs().mean(),
            "signature": (gap @ judge.telltales).norm(dim=1).mean(),
            "content": _mean(layout_distance(*pair) for pair in pairs),
            "colour": colour_drift(drawn, wash),
            "range": beyond.abs().mean(),
        }
        if self.weights.fourier:
            terms["fourier"] = _mean(fourier_distance(*pair) for pair in pairs)
        return terms

    def criticise(self, batch: Batch) -> dict[str, Tensor]:
        both = [torch.cat(pair) for pair in zip(batch.real, batch.fake, strict=True)]
        logits = [level.chunk(2) for level in self.critic(both, batch.artist.repeat(2), batch.style.repeat(2, 1))]
        return {
            "real": _mean(adversarial.as_real(real) for real, _ in logits),
            "fake": _mean(adversarial.as_fake(fake) for _, fake in logits),
        }
