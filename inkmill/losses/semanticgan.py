"""Phase 1: StyleGAN2's game on the picture, and SemanticGAN's on the picture with its label."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inkmill.engine.recipe import Terms
from inkmill.losses import adversarial, augment
from inkmill.networks.stylegan import Generator
from inkmill.networks.stylegan_critics import ImageCritic, PairCritic

R1_EVERY, PATH_LENGTH_EVERY = 16, 4
DICE_SETS = 6
_PATH_LENGTH_DECAY = 0.01


@dataclass(frozen=True)
class Draw:
    z: Tensor  # N×2×latent.
    crossover: Tensor  # N: the first layer that takes the second z.
    noise: Tensor


@dataclass(frozen=True)
class Batch:
    real: Tensor  # Of all pictures, labelled or not.
    pairs: Tensor | None  # Labelled ones, each with its label one-hot in ±1.
    for_critics: Draw
    for_generator: Draw
    direction: Tensor  # Noise in the shape of a picture, for the path length.
    dice: Tensor  # `DICE_SETS` of `augment.Dice`.


class Gauges(nn.Module):
    """What phase 1 adapts as it goes. As buffers, they are checkpointed."""

    augmentation: Tensor
    path_length: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("augmentation", torch.zeros(()))
        self.register_buffer("path_length", torch.zeros(()))


@dataclass(frozen=True)
class Objective:
    generator: Generator
    image_critic: ImageCritic
    pair_critic: PairCritic | None
    gauges: Gauges

    def criticise(self, batch: Batch) -> Terms:
        fake, label = self.generator(self._styles(batch.for_critics), batch.for_critics.noise, labels=self._labelled)
        on_real, on_fake = self.image_critic(self._seen(batch.real, batch.dice[0]), self._seen(fake, batch.dice[1]))
        terms = {"real": adversarial.as_real(on_real), "fake": adversarial.as_fake(on_fake)}
        terms |= {"confidence": on_real.detach().sign().mean(), "augmentation": self.gauges.augmentation}
        if self.pair_critic and batch.pairs is not None:
            pairs = self._moved(batch.pairs, batch.dice[2]), self._moved(torch.cat([fake, label], 1), batch.dice[3])
            scales = self.pair_critic(torch.cat(pairs))
            terms["pair_real"], terms["pair_fake"] = _mean([adversarial.hinges(scale[-1]) for scale in scales])
        return terms

    def r1(self, batch: Batch) -> Terms:
        """Taken at the augmented picture, so that no second derivative passes through the resampling."""
        real = self._seen(batch.real, batch.dice[0]).detach().requires_grad_()
        terms = {"r1": _half_squared_slope(self.image_critic(real)[0], real)}
        if self.pair_critic and batch.pairs is not None:
            pairs = self._moved(batch.pairs, batch.dice[2]).detach().requires_grad_()
            logits = _mean([scale[-1].mean((1, 2, 3)) for scale in self.pair_critic(pairs)])
            terms["pair_r1"] = _half_squared_slope(logits, pairs)
        return terms

    def generate(self, batch: Batch) -> Terms:
        fake, label = self.generator(
            self._styles(batch.for_generator), batch.for_generator.noise, labels=self._labelled
        )
        terms = {"adversarial": adversarial.as_real(self.image_critic(self._seen(fake, batch.dice[4]))[0])}
        if self.pair_critic and batch.pairs is not None:
            # The picture is detached: the label branch has to satisfy this critic on its own.
            ours = self.pair_critic(self._moved(torch.cat([fake.detach(), label], dim=1), batch.dice[5]))
            theirs = self.pair_critic(self._moved(batch.pairs, batch.dice[5]))
            terms["pair"] = -_mean([scale[-1].mean() for scale in ours])
            layers = [zip(a[:-1], b[:-1], strict=True) for a, b in zip(ours, theirs, strict=True)]
            terms["feature_matching"] = _mean([torch.stack([F.l1_loss(*f) for f in own]).sum() for own in layers])
        return terms

    def path_length(self, batch: Batch) -> Terms:
        half = -(-len(batch.real) // 2)
        ws = self._styles(batch.for_generator)[:half]
        fake, _ = self.generator(ws, batch.for_generator.noise[:half])
        (slope,) = torch.autograd.grad((fake * batch.direction[:half]).sum() / fake.shape[2], ws, create_graph=True)
        lengths = slope.square().sum(2).mean(1).sqrt()
        return {"path_length": (lengths - self.gauges.path_length).square().mean(), "length": lengths.detach().mean()}

    def follow_length(self, terms: Terms, applied: Tensor) -> None:
        mean = self.gauges.path_length
        mean.lerp_(terms["length"].where(applied, mean), _PATH_LENGTH_DECAY)

    @property
    def _labelled(self) -> bool:
        return self.pair_critic is not None

    def _styles(self, draw: Draw) -> Tensor:
        first, second = self.generator.map(draw.z.flatten(0, 1)).unflatten(0, (-1, 2, 1)).unbind(1)
        layers = torch.arange(self.generator.shape.layers, device=first.device)
        return first.where((layers < draw.crossover[:, None])[..., None], second)

    def _moved(self, x: Tensor, dice: augment.Dice) -> Tensor:
        return augment.moved(x, dice, self.gauges.augmentation)

    def _seen(self, pictures: Tensor, dice: augment.Dice) -> Tensor:
        """Only the image critic's pictures change colour: the other's would no longer match their colour maps."""
        return augment.recoloured(self._moved(pictures, dice), dice, self.gauges.augmentation)


def _mean(terms: list[Tensor]) -> Tensor:
    return torch.stack(terms).mean(0)


def _half_squared_slope(logits: Tensor, x: Tensor) -> Tensor:
    (slope,) = torch.autograd.grad(logits.sum(), x, create_graph=True)
    return slope.float().square().sum() / (2 * len(x))
