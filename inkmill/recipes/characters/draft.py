"""The default's phase 1: a drafter, against critics of its pixels and of a frozen network's features.

A GAN needs hundreds of thousands of pictures to find shapes by itself. Here part of w is given a meaning beforehand,
and a picture's own w must draw that picture, seen from afar.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from inkmill import bundle
from inkmill.datasets import sampler
from inkmill.datasets.cast import Cast
from inkmill.engine.device import Compute
from inkmill.engine.optimisers import Adam, Muon
from inkmill.engine.recipe import Phase, Terms, cooled
from inkmill.losses import adversarial
from inkmill.losses.augment import warped
from inkmill.networks import flats
from inkmill.networks.anchors import Anchors
from inkmill.networks.characters import CharacterArchitecture, CharacterModel, shrunk
from inkmill.networks.drafter import EXAMPLES, Drafter, DraftShape
from inkmill.networks.efficientnet import STAGE_WIDTHS
from inkmill.networks.lens import Lens
from inkmill.networks.panel import Panel, patch_critic
from inkmill.places import Place
from inkmill.pretrained import find_efficientnet
from inkmill.recipes.characters.stage import Stage
from inkmill.recipes.configs import FlatsConfig
from inkmill.state_dicts import inherit

_FOR_LENS = 128
_AFAR = 16  # The side at which a draft is held to its picture.
_FIRST_STEPS, _FIRST_PULL = 1500, 4  # A picture pulls harder at first, and eases over so many steps.
_JOLT = np.array([[0.08, 0.05, 0.2], [0.05, 0.08, 0.2]])  # The most that each number of a picture's placing moves.
_SAY = (0.5, 0.25, 0.25, 0.25, 0.25)  # Of the pixels' critic, and of each stage's.


@dataclass
class Batch:
    real: Tensor
    z: Tensor
    placings: Tensor  # 2×N×2×3: of the real pictures before the critics, and of the drafts.
    levels: list[Tensor] = field(default_factory=list)  # Real, then drawn: the critics reuse the generator's.


class DraftStage(Stage[Batch, Drafter]):
    config: FlatsConfig
    rate = staticmethod(cooled)

    def __init__(self, config: FlatsConfig, cast: Cast, init: Path | None, compute: Compute) -> None:
        super().__init__(config, cast, compute)
        self.model = compute.place(
            Drafter(DraftShape(widths=config.widths, latent=config.latent, channels=cast.channels))
        )
        wide = config.widths[-1]
        layers = [(wide, 2), (2 * wide, 2)], [(2 * wide, 2), (2 * wide, 1)], [(2 * wide, 1)], [(2 * wide, 1)]
        pixels = patch_critic(cast.channels, [(wide * 2**level // 2, 2) for level in range(4)], normed=False)
        features = [patch_critic(*own, normed=True) for own in zip(STAGE_WIDTHS[1:5], layers, strict=True)]
        self.critics = compute.place(Panel([pixels, *features]))
        if init:
            inherit(self.model, bundle.read(init, CharacterModel)[1].generator.state_dict())
            inherit(self.critics, bundle.read_critic(init) or {})
        pictures = torch.cat([self._small([cast.picture(index)]) for index in sampler.spread(cast.training, EXAMPLES)])
        pictures = torch.cat([pictures, pictures.flip(3)])
        self.anchors = Anchors(pictures, self.model.shape)
        self.anchors.lend(self.model)
        self.lens = Lens(find_efficientnet(), compute, 1 + len(features), pictures[:: 1 + len(pictures) // _FOR_LENS])
        self.networks = {"generator": self.model, "critics": self.critics, "anchors": self.anchors}
        self.optimizers = {
            "generator": Muon(self.model, config.learning_rate, (0.0, 0.99)),
            "critics": Adam(self.critics.parameters(), config.critic_learning_rate, (0.0, 0.99)),
        }
        self.phases = [Phase("generator", ("generator",), self._draw), Phase("critics", ("critics",), self._criticise)]

    def _small(self, pictures: list[Image.Image]) -> Tensor:
        return shrunk(self.pictures(pictures), self.config.draft_size)

    def batch(self, step: int, samples: range) -> Batch:
        chances = [sampler.stream(self.config.seed, step, sample) for sample in samples]
        real = self._small([*map(self.cast.sample_picture, chances)])
        z = self.planes([chance.standard_normal(self.config.latent, np.float32) for chance in chances])
        placings = self.planes([np.eye(2, 3) + _JOLT * chance.uniform(-1, 1, (2, 2, 3)) for chance in chances])
        return Batch(real, z, placings.float().transpose(0, 1))

    def _levels(self, pictures: Tensor, placings: Tensor) -> list[Tensor]:
        ground = flats.ground(pictures.detach())[..., None, None]
        moved = warped(pictures - ground, placings, outside="zeros") + ground
        return [moved, *self.lens(moved).stages[1:]]

    def _draw(self, batch: Batch) -> Terms:
        with torch.autocast(batch.z.device.type, enabled=False):
            ws = self.model.spread(self.anchors(batch.real, batch.z))
        layout = self.model.layout(ws, self.config.draft_size)
        drawn = self.model.paint(ws, layout)
        theirs, ours = map(self._levels, (batch.real, drawn.clamp(max=1)), batch.placings, strict=True)
        batch.levels = [torch.cat([real, fake.detach()]) for real, fake in zip(theirs, ours, strict=True)]
        return {
            "adversarial": -_verdict(logits.mean() for logits in self.critics(ours)),
            "anchor": F.l1_loss(shrunk(drawn, _AFAR), shrunk(batch.real, _AFAR)),
            "purity": 1 - layout.shares.square().sum(1).mean(),
            "silhouette": F.binary_cross_entropy_with_logits(layout.figure, flats.figure(batch.real)),
        }

    def _criticise(self, batch: Batch) -> Terms:
        real, fake = _verdict(map(adversarial.hinges, self.critics(batch.levels)))
        return {"real": real, "fake": fake}

    def weights(self, step: int) -> dict[str, float]:
        given, pull = self.config.weights.flat(), 1 + _FIRST_PULL * max(0, 1 - step / _FIRST_STEPS)
        return given | {name: pull * given[name] for name in ("anchor", "silhouette")} | {"real": 1, "fake": 1}

    def export(self, model: Drafter, folder: Place, provenance: dict[str, Any]) -> None:
        self.critic_state = self.critics.state_dict()
        self.write(
            CharacterModel(CharacterArchitecture(family="flats", generator=model.shape), generator=model),
            folder,
            provenance,
        )


def _verdict(opinions: Iterable[Tensor]) -> Tensor:
    return torch.stack([say * own for say, own in zip(_SAY, opinions, strict=True)]).sum(0)
