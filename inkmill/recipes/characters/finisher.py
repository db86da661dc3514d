"""The default's last stage: from lines and flats to a finished picture, against a critic of the pair."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from inkmill import bundle
from inkmill.datasets import sampler
from inkmill.datasets.cast import Cast, Character
from inkmill.engine.device import Compute
from inkmill.engine.muon import Muon
from inkmill.engine.recipe import Phase, Terms, cooled
from inkmill.labels import canvas, regions, strokes
from inkmill.losses import adversarial
from inkmill.networks import flats
from inkmill.networks.characters import CharacterModel, FinisherShape, shrunk
from inkmill.networks.efficientnet import STAGE_WIDTHS
from inkmill.networks.finisher import Finisher
from inkmill.networks.lens import Lens
from inkmill.networks.panel import Panel, patch_critic
from inkmill.places import Place
from inkmill.pretrained import find_efficientnet
from inkmill.recipes.characters.stage import Stage
from inkmill.recipes.configs import FlatsConfig
from inkmill.tensors import inherit

CROP = 64
_FOR_LENS = 32
MAPPED_SHARE, ROUGH_SHARE = 0.2, 0.5
SMALL_AREA = 0.009  # Of the canvas. In rough flats, areas up to this size take their colour from a draft.


@dataclass
class Batch:
    picture: Tensor
    lines: Tensor
    flats: Tensor
    rough: Tensor
    style: Tensor
    levels: list[Tensor] = field(default_factory=list)  # Real, then drawn: the critic reuses the finisher's.


class FinisherStage(Stage[Batch, Finisher]):
    config: FlatsConfig
    rate = staticmethod(cooled)

    def __init__(self, config: FlatsConfig, cast: Cast, former: Path, init: Path | None, compute: Compute) -> None:
        super().__init__(config, cast, compute)
        self.frozen, self.pool = self.build_on(former), cast.training_with(*config.labels)
        self.model = compute.place(Finisher(cast.channels, config.finisher_width, config.latent))
        if init:
            inherit(self.model, bundle.read(init, CharacterModel)[1].state_dict(), "finisher.")
        wide = 2 * config.finisher_width
        pair = patch_critic(2 * cast.channels + 1, [(wide // 2, 2), (wide, 2), (2 * wide, 2)], normed=False)
        layers = [(wide, 2), (2 * wide, 1)], [(2 * wide, 1)], [(2 * wide, 1)]
        features = [patch_critic(*own, normed=False) for own in zip(STAGE_WIDTHS[1:4], layers, strict=True)]
        self.critic = compute.place(Panel([pair, *features]))
        pictures = self.pictures([*map(cast.picture, sampler.spread(cast.training, _FOR_LENS))])
        self.lens = Lens(find_efficientnet(), compute, 1 + len(features), pictures)
        self.networks = {"finisher": self.model, "critic": self.critic}
        self.optimizers = {
            "finisher": Muon(self.model, config.finisher_learning_rate, (0.5, 0.99)),
            "critic": torch.optim.Adam(self.critic.parameters(), config.critic_learning_rate, (0.5, 0.99), fused=True),
        }
        self.phases = [Phase("finisher", ("finisher",), self._finish), Phase("critic", ("critic",), self._criticise)]

    def _levels(self, picture: Tensor, batch: Batch) -> list[Tensor]:
        pair = torch.cat([picture, 2 * (picture - batch.flats), batch.lines], dim=1)
        return [pair, *self.lens(picture).stages[1:]]

    def _finish(self, batch: Batch) -> Terms:
        drawn = self.model(batch.lines, batch.flats, batch.rough, batch.style)
        ours, theirs = self._levels(drawn, batch), self._levels(batch.picture, batch)
        batch.levels = [torch.cat([real, fake.detach()]) for real, fake in zip(theirs, ours, strict=True)]
        return {
            "finish": torch.stack([*map(adversarial.as_real, self.critic(ours))]).mean(),
            "likeness": F.l1_loss(drawn, batch.picture),
            "texture": torch.stack([*map(F.l1_loss, ours[1:], theirs[1:], strict=True)]).mean(),
        }

    def _criticise(self, batch: Batch) -> Terms:
        real, fake = zip(*(logits.chunk(2) for logits in self.critic(batch.levels)), strict=True)
        return {
            "real": torch.stack([*map(adversarial.as_real, real)]).mean(),
            "fake": torch.stack([*map(adversarial.as_fake, fake)]).mean(),
        }

    def batch(self, step: int, samples: range) -> Batch:
        chances = [sampler.stream(self.config.seed, step, sample) for sample in samples]
        characters = [self.cast.sample(chance, self.pool)[1] for chance in chances]
        whole, side = self.pictures([one.picture for one in characters]), min(CROP, self.config.size)
        # An encoder stays near the mean w, and the finisher must also meet those of seeds.
        strays = [chance.random() * chance.standard_normal((1, self.config.latent), np.float32) for chance in chances]
        style = self.frozen.style(self.frozen.encode("image", whole) + self.planes(strays))
        parts = [self._example(*each, side) for each in zip(chances, characters, whole.cpu().split(1), strict=True)]
        picture, lines, filled, rough = (torch.cat(part).to(whole.device) for part in zip(*parts, strict=True))
        return Batch(picture, lines, filled, rough, style)

    def _example(
        self, chance: np.random.Generator, character: Character, whole: Tensor, side: int
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """A patch about a point on a line, with flats of one of the three kinds that users bring."""
        drawn, figure = np.asarray(character.lines), flats.figure(whole)[0, 0].numpy() > 0.5
        if self.cast.channels == 3:  # What has the ground's colour may still lie inside the character.
            figure = ndimage.binary_fill_holes(figure | drawn)
        points = np.argwhere(drawn) if drawn.any() else np.zeros((1, 2), int)
        top, left = np.clip(points[chance.integers(len(points))] - side // 2, 0, len(drawn) - side)
        patch = (..., slice(top, top + side), slice(left, left + side))
        picture, figure = whole[patch], figure[patch]
        lines = strokes.vary(chance, drawn[patch], outline=~ndimage.binary_erosion(figure, iterations=2))
        kind = chance.random()
        if kind < MAPPED_SHARE:
            colour_map = canvas.flat(self.cast.colour_map(character), len(drawn), self.cast.channels == 4)
            filled = self.pictures([colour_map]).cpu()[patch]
        else:
            areas = torch.from_numpy(regions.within(lines, figure))
            # An area's colour is that of its inside, away from the ink.
            inner = torch.from_numpy(~ndimage.binary_dilation(lines) + np.float32(0.02)).view(-1, 1)
            means = flats.means(torch.cat([picture[0].flatten(1).T * inner, inner], dim=1), areas.flatten())
            colours = means[:, :-1] / means[:, -1:].clamp(min=1e-3)
            colours[:, 3:], colours[0] = 1, flats.ground(whole)[0]
            if kind > 1 - ROUGH_SHARE:
                small = areas.flatten().bincount() < chance.uniform(0, SMALL_AREA) * self.config.size**2
                small[0] = False
                draft = shrunk(picture, side // 8)
                colours[small, :3] = flats.colours_for(areas, draft, stretch=False)[small]
            filled = flats.fill(areas, colours)
        return picture, torch.tensor(lines)[None, None].float(), filled, torch.tensor([float(kind > 1 - ROUGH_SHARE)])

    def weights(self, step: int) -> dict[str, float]:
        return self.config.weights.flat() | {"real": 1, "fake": 1}

    def export(self, model: Finisher, folder: Place, provenance: dict[str, Any]) -> None:
        shape, frozen = FinisherShape(size=self.config.size, width=self.config.finisher_width), self.frozen
        architecture = frozen.architecture.model_copy(update={"finisher": shape})
        whole = CharacterModel(architecture, generator=frozen.generator, encoders=frozen.encoders, finisher=model)
        self.write(whole, folder, provenance)
