"""The default illustrator: small networks on small pictures, so that minutes on a CPU are enough."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from inkmill import tensors
from inkmill.datasets import sampler
from inkmill.datasets.dataset import Dataset
from inkmill.engine.device import Compute
from inkmill.engine.optimisers import Adam, Muon
from inkmill.engine.recipe import Phase, cooled, ramped
from inkmill.losses.connoisseur import Connoisseur, Glance
from inkmill.losses.quick import Batch, Objective
from inkmill.networks import components, filters, palette
from inkmill.networks.efficientnet import STAGE_WIDTHS
from inkmill.networks.feature_critic import FeatureCritic
from inkmill.networks.illustrators import QuickArchitecture, QuickModel
from inkmill.networks.lens import Lens
from inkmill.pretrained import find_efficientnet
from inkmill.recipes import descriptions
from inkmill.recipes.configs import QuickConfig
from inkmill.recipes.illustrator import IllustratorRecipe

FITTED_PHOTOS = 64
NAMED_SHARE = 0.7  # Of samples, which train an artist's mean code instead of one picture's.
STYLE_NOISE = 0.1
_EXPOSURE_SIDE = 64  # A photo's exposure is read from a grid of its pixels.
PAGE_MARGIN = 0.08  # Patches keep off a page's edges, which are mostly bare paper and frames.


class _Sample(NamedTuple):
    photo: Image.Image
    whole: Image.Image  # The photo that the patch was cut from.
    art: Image.Image
    artist: int
    named: bool
    style: Tensor


class QuickRecipe(IllustratorRecipe[Batch, QuickModel]):
    config: QuickConfig
    rate = staticmethod(cooled)

    def __init__(
        self, config: QuickConfig, photos: Dataset, art: Dataset, vgg: Path | None, init: Path | None, compute: Compute
    ) -> None:
        super().__init__(photos, art, compute)
        self.config = config
        model = QuickModel(QuickArchitecture(size=config.size, width=config.width), len(art.styles))
        model.space.vgg.fill(vgg)
        if init:
            self.inherit(model, init, "generator", "space", "pots")
        self.model, critic = compute.place(model), compute.place(FeatureCritic(len(art.styles), 3 * config.width // 2))
        self._description = descriptions.of(art, vgg, compute)
        self._small_steps = 0 if init else config.small_steps
        connoisseur = self._fit(afresh=not init)
        self.networks = {"generator": model.generator, "critic": critic}
        self.optimizers = {
            "generator": Muon(model.generator, config.learning_rate, (0.8, 0.99)),
            "critic": Adam(critic.parameters(), config.critic_learning_rate, (0.5, 0.99)),
        }
        objective = Objective(model, critic, connoisseur, config.weights)
        self.phases = [
            Phase("generator", ("generator",), objective.generator),
            Phase("critic", ("critic",), objective.criticise),
        ]

    @torch.no_grad()
    def _fit(self, *, afresh: bool) -> Connoisseur:
        """A generator that is handed on keeps the codes and the pots that it has learned to read."""
        model, config, device = self.model, self.config, self.compute.device
        chosen, chance = self._description.chosen, np.random.default_rng(0)
        by_artist = [torch.stack([*map(self._description, own)]) for own in chosen]
        photos = sampler.spread(self.training_photos, FITTED_PHOTOS)
        if afresh:
            model.space.fit_projection(torch.cat(by_artist))
            small = self.squares(self.photos, photos, 32)
            colours = palette.standard(filters.even_exposure(small, small)).view(1, -1, 3)
            model.pots.copy_(palette.typical(colours, torch.ones_like(colours[..., 0]), len(model.pots))[0])
        model.space.fit_palettes(torch.cat(by_artist), self._description.palettes)
        for artist, described in enumerate(by_artist):
            codes = model.space.project(described)
            spreads, axes = components.principal(codes)
            model.named_styles[artist] = codes.mean(0)
            model.style_spreads[artist] = axes * spreads @ axes.T

        def patches(data: Dataset, indices: list[int], margin: float) -> Tensor:
            cut = [sampler.patch(chance, data[index], config.size, config.side, margin) for index in indices]
            return tensors.from_pictures(cut, device)

        art = [patches(self.art, own, PAGE_MARGIN) for own in chosen]
        lens = Lens(find_efficientnet(), self.compute, len(STAGE_WIDTHS), torch.cat([own[::6] for own in art]))
        return Connoisseur(lens, art, patches(self.photos, photos, 0))

    def batch(self, step: int, samples: range) -> Batch:
        config, device = self.config, self.compute.device
        side = max(32, config.side // 16 * 8) if step < self._small_steps else config.side
        drawn = [self._sample(sampler.stream(config.seed, step, sample), side) for sample in samples]
        photo = tensors.from_pictures([one.photo for one in drawn], device)
        return Batch(
            photo=photo,
            exposed=filters.even_exposure(photo, tensors.from_pictures([one.whole for one in drawn], device)),
            art=tensors.from_pictures([one.art for one in drawn], device),
            artist=torch.tensor([one.artist for one in drawn], device=device),
            named=torch.tensor([one.named for one in drawn], device=device),
            style=torch.stack([one.style for one in drawn]),
            glance=Glance.by(sampler.stream(config.seed, step, config.batch), side, device),  # One for the whole batch.
        )

    def _sample(self, chance: np.random.Generator, side: int) -> _Sample:
        """Artists come up equally often, however many pictures each has."""
        model, size = self.model, self.config.size * side // self.config.side
        artist = int(chance.integers(len(self.art.styles)))
        index = sampler.pick(chance, self.art.training[artist])
        whole = self.photos[sampler.pick(chance, self.training_photos)]
        photo = sampler.patch(chance, whole, size, side)
        art = sampler.patch(chance, self.art[index], size, side, PAGE_MARGIN)
        named = chance.random() < NAMED_SHARE
        style = model.named_styles[artist] if named else model.space.project(self._description(index))
        style = style + style.new_tensor(STYLE_NOISE * chance.standard_normal(len(style), np.float32))
        return _Sample(photo, whole.resize((_EXPOSURE_SIDE,) * 2, Image.Resampling.NEAREST), art, artist, named, style)

    def weights(self, step: int) -> dict[str, float]:
        return self.config.weights.flat() | {"real": 1, "fake": 1}

    def ema_decay(self, step: int) -> float:
        return ramped(self.config.ema_decay, step)

    def artist_style(self, model: QuickModel, artist: int) -> Tensor:
        return model.named_styles[artist][None]
