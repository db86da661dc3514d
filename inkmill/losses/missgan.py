"""MISS GAN's objective (the paper's section 3.1)."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from inkmill.losses import adversarial
from inkmill.losses.penalised_critic import logits_and_r1
from inkmill.losses.perceptual import fourier_distance
from inkmill.networks.illustrators import MissGanModel
from inkmill.networks.stargan import Reader
from inkmill.networks.vgg import Vgg
from inkmill.recipes.configs import MissGanWeights


@dataclass
class Batch:
    source: Tensor
    source_domain: Tensor
    target_domain: Tensor
    references: tuple[Tensor, Tensor]  # Both from the target domain.
    latents: tuple[Tensor, Tensor]
    noise: Tensor | None  # Random bytes, for dropout. Each of a step's eight translations takes one bit of them.
    translations: int = 0
    source_features: Tensor | None = None  # VGG's, kept for the second generator update.


@dataclass(frozen=True)
class Objective:
    """The four updates. A generator's term whose weight is zero is not computed."""

    model: MissGanModel
    critic: Reader
    vgg: Vgg | None
    weights: MissGanWeights

    def critic_from_latent(self, batch: Batch) -> dict[str, Tensor]:
        return self._critic(batch, self.model.mapping(batch.latents[0], batch.target_domain))

    def critic_from_reference(self, batch: Batch) -> dict[str, Tensor]:
        return self._critic(batch, self.model.style_encoder(batch.references[0], batch.target_domain))

    def generator_from_latent(self, batch: Batch) -> dict[str, Tensor]:
        style, other = self.model.mapping(torch.cat(batch.latents), batch.target_domain.repeat(2)).chunk(2)
        return self._generator(batch, style, other, self.model.style_encoder(batch.source, batch.source_domain))

    def generator_from_reference(self, batch: Batch) -> dict[str, Tensor]:
        pictures = torch.cat([*batch.references, batch.source])
        domains = torch.cat([batch.target_domain, batch.target_domain, batch.source_domain])
        return self._generator(batch, *self.model.style_encoder(pictures, domains).chunk(3))

    def _translate(self, batch: Batch, picture: Tensor, style: Tensor) -> tuple[Tensor, Tensor]:
        """The picture in the style, and the encoder's deepest features of it."""
        coins = None if batch.noise is None else (batch.noise >> batch.translations & 1) * 2
        batch.translations += 1
        features = self.model.generator.encode(picture, coins)
        return self.model.generator.decode(features, style), features[-1]

    def _critic(self, batch: Batch, style: Tensor) -> dict[str, Tensor]:
        fake, _ = self._translate(batch, batch.source, style)
        pictures, domains = torch.cat([batch.source, fake]), torch.cat([batch.source_domain, batch.target_domain])
        logits, r1 = logits_and_r1(self.critic, pictures, domains, reals=len(fake))
        of_real, of_fake = logits.chunk(2)
        return {"real": adversarial.as_real(of_real), "fake": adversarial.as_fake(of_fake), "r1": r1}

    def _generator(self, batch: Batch, style: Tensor, other_style: Tensor, own_style: Tensor) -> dict[str, Tensor]:
        """The terms of equation 3."""
        weights = self.weights
        fake, encoded_source = self._translate(batch, batch.source, style)
        terms = {"adversarial": adversarial.as_real(self.critic(fake, batch.target_domain))}
        if weights.style:
            terms["style"] = F.l1_loss(self.model.style_encoder(fake, batch.target_domain), style)
        if weights.diversity:
            with torch.no_grad():
                other, _ = self._translate(batch, batch.source, other_style)
            terms["diversity"] = -F.l1_loss(fake, other)
        if weights.cycle or weights.style_aware_content:
            back, encoded_fake = self._translate(batch, fake, own_style)
            terms["cycle"] = F.l1_loss(back, batch.source)
            if weights.style_aware_content:  # Equation 2.
                terms["style_aware_content"] = F.mse_loss(encoded_fake.float(), encoded_source.float())
        if self.vgg:  # Equation 1.
            if batch.source_features is None:
                batch.source_features = self.vgg.relu2_2(batch.source)
            terms["feature"] = F.l1_loss(features := self.vgg.relu2_2(fake), batch.source_features)
            if weights.fourier:
                terms["fourier"] = fourier_distance(features, batch.source_features)
        return terms
