"""MISS GAN and its ablations, as published."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from inkmill import streams, tensors
from inkmill.datasets import sampler
from inkmill.datasets.dataset import Dataset
from inkmill.engine.device import Compute
from inkmill.engine.optimisers import Adam
from inkmill.engine.recipe import Phase
from inkmill.losses.missgan import Batch, Objective
from inkmill.networks import stargan
from inkmill.networks.illustrators import MissGanArchitecture, MissGanModel
from inkmill.networks.layers import he_init
from inkmill.networks.vgg import Vgg
from inkmill.recipes.configs import MissGanConfig
from inkmill.recipes.illustrator import IllustratorRecipe

ILLUSTRATIONS, PHOTOS = 0, 1
PICTURES_PER_NAME = 4


class MissGanRecipe(IllustratorRecipe[Batch, MissGanModel]):
    config: MissGanConfig

    def __init__(
        self,
        config: MissGanConfig,
        photos: Dataset,
        art: Dataset,
        vgg: Path | None,
        init: Path | None,
        compute: Compute,
    ) -> None:
        super().__init__(photos, art, compute)
        self.config = config
        training_art = [index for indices in art.training for index in indices]
        self._domains = {ILLUSTRATIONS: (art, training_art), PHOTOS: (photos, self.training_photos)}
        architecture = MissGanArchitecture.model_validate(
            {"generator": config.generator, "size": config.size, "width": config.width, "domains": 2}
        )
        self.model = model = MissGanModel(architecture, len(art.styles))
        critic = stargan.Reader(config.size, domains=2, outputs=1, width=config.width)
        for network in (model, critic):
            he_init(network)
            compute.place(network)
        if init:
            self.inherit(model, init, "generator", "mapping", "style_encoder")
        self.networks = {
            "generator": model.generator,
            "mapping": model.mapping,
            "style_encoder": model.style_encoder,
            "critic": critic,
        }
        self.optimizers = {
            name: Adam(
                network.parameters(),
                rate=config.mapping_learning_rate if name == "mapping" else config.learning_rate,
                betas=(0.0, 0.99),
                decay=config.weight_decay,
            )
            for name, network in self.networks.items()
        }
        objective = Objective(
            model, critic, compute.place(Vgg().fill(vgg)) if config.needs_vgg else None, config.weights
        )
        self.phases = [
            Phase("critic_latent", ("critic",), objective.critic_from_latent),
            Phase("critic_reference", ("critic",), objective.critic_from_reference),
            Phase("generator_latent", ("generator", "mapping", "style_encoder"), objective.generator_from_latent),
            Phase("generator_reference", ("generator",), objective.generator_from_reference),
        ]

    def batch(self, step: int, samples: range) -> Batch:
        device = self.compute.device
        chances = [sampler.stream(self.config.seed, step, sample) for sample in samples]
        sources, targets = ([int(chance.integers(2)) for chance in chances] for _ in range(2))

        def pictures(domains: list[int]) -> Tensor:
            return tensors.from_pictures(list(map(self._picture, chances, domains, strict=True)), device)

        def latents() -> Tensor:
            drawn = np.stack([chance.standard_normal(stargan.LATENT_WIDTH) for chance in chances])
            return torch.from_numpy(drawn).float().to(device)

        def noise(chance: np.random.Generator) -> Tensor:
            words = torch.empty(sum(self.model.generator.coins) // 8, dtype=torch.int64, device=device)
            return words.random_(-(2**63), None, generator=streams.stream_on(device, chance)).view(torch.uint8)

        return Batch(
            source=pictures(sources),
            source_domain=torch.tensor(sources, device=device),
            target_domain=torch.tensor(targets, device=device),
            references=(pictures(targets), pictures(targets)),
            latents=(latents(), latents()),
            noise=torch.stack([*map(noise, chances)]) if self.model.generator.coins else None,
        )

    def _picture(self, chance: np.random.Generator, domain: int) -> Image.Image:
        dataset, indices = self._domains[domain]
        return sampler.loose_crop(chance, dataset[sampler.pick(chance, indices)], self.config.size)

    def weights(self, step: int) -> dict[str, float]:
        weights = self.config.weights
        fading = weights.diversity * max(0, 1 - step / self.config.diversity_steps)
        return weights.flat() | {"real": weights.adversarial, "fake": weights.adversarial, "diversity": fading}

    def ema_decay(self, step: int) -> float:
        return self.config.ema_decay

    def artist_style(self, model: MissGanModel, artist: int) -> Tensor:
        """The illustrator is no input of MISS GAN, so a name stands for the mean code of a few pictures."""
        chosen = sampler.spread(self.art.training[artist], PICTURES_PER_NAME)
        references = self.squares(self.art, chosen, model.reference_size)
        return model.style_of_reference(references, ILLUSTRATIONS).mean(0, keepdim=True)
