"""The default's last stage: from lines and flats to a finished picture, against a critic of the pair."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from inkmill import bundle
from inkmill.datasets import sampler
from inkmill.datasets.cast import Cast
from inkmill.engine.device import Compute
from inkmill.engine.optimisers import Adam, Muon
from inkmill.engine.recipe import Phase, Terms, cooled
from inkmill.losses import adversarial
from inkmill.networks.characters import CharacterModel, FinisherShape
from inkmill.networks.drafter import Drafter
from inkmill.networks.efficientnet import STAGE_WIDTHS
from inkmill.networks.finisher import Finisher, inked
from inkmill.networks.lens import Lens
from inkmill.networks.panel import Panel, patch_critic
from inkmill.places import Place
from inkmill.pretrained import find_efficientnet
from inkmill.recipes.characters.patches import Patches
from inkmill.recipes.characters.stage import Stage
from inkmill.recipes.configs import FlatsConfig
from inkmill.state_dicts import inherit

_FOR_LENS = 32
_FIDELITY = {"drafted": 0, "rough": 0.3, "exact": 1, "mapped": 1}  # How closely each kind is held to its picture.


@dataclass
class Batch:
    picture: Tensor
    lines: Tensor
    flats: Tensor
    fidelity: Tensor  # N×1×1×1, as are the next two.
    rough: Tensor  # 1 where small areas may have the wrong colour.
    drafted: Tensor  # 1 where the picture has nothing to do with the lines.
    style: Tensor
    levels: list[Tensor] = field(default_factory=list)  # Real, then drawn: the critic reuses the finisher's.


class FinisherStage(Stage[Batch, Finisher]):
    config: FlatsConfig
    rate = staticmethod(cooled)

    def __init__(self, config: FlatsConfig, cast: Cast, former: Path, init: Path | None, compute: Compute) -> None:
        super().__init__(config, cast, compute)
        self.frozen, self.pool = self.build_on(former), cast.training_with(*config.labels)
        assert isinstance(self.frozen.generator, Drafter)
        self.patches = Patches(cast, self.frozen.generator, config.size)
        self.model = compute.place(Finisher(cast.channels, config.finisher_width, config.latent))
        if init:
            inherit(self.model, bundle.read(init, CharacterModel)[1].state_dict(), "finisher.")
        wide = 2 * config.finisher_width
        pair = patch_critic(2 * cast.channels + 1, [(wide // 2, 2), (wide, 2), (2 * wide, 2)], normed=False)
        layers = [(wide, 2), (2 * wide, 1)], [(2 * wide, 1)], [(2 * wide, 1)]
        features = [patch_critic(*own, normed=True) for own in zip(STAGE_WIDTHS[1:4], layers, strict=True)]
        self.critic = compute.place(Panel([pair, *features]))
        pictures = self.pictures([*map(cast.picture, sampler.spread(cast.training, _FOR_LENS))])
        self.lens = Lens(find_efficientnet(), compute, 1 + len(features), pictures)
        self.networks = {"finisher": self.model, "critic": self.critic}
        self.optimizers = {
            "finisher": Muon(self.model, config.finisher_learning_rate, (0.5, 0.99)),
            "critic": Adam(self.critic.parameters(), config.critic_learning_rate, (0.5, 0.99)),
        }
        self.phases = [Phase("finisher", ("finisher",), self._finish), Phase("critic", ("critic",), self._criticise)]

    def _levels(self, picture: Tensor, batch: Batch) -> list[Tensor]:
        pair = torch.cat([picture, 2 * (picture - batch.flats), batch.lines], dim=1)
        return [pair, *self.lens(picture).stages[1:]]

    def _finish(self, batch: Batch) -> Terms:
        drawn = self.model(batch.lines, batch.flats, batch.rough.flatten(), batch.style)
        drawn = inked(drawn, batch.lines * batch.drafted, batch.flats)
        ours, theirs = self._levels(drawn, batch), self._levels(batch.picture, batch)
        batch.levels = [torch.cat([real, fake.detach()]) for real, fake in zip(theirs, ours, strict=True)]

        def gap(first: Tensor, second: Tensor) -> Tensor:
            return ((first - second).abs().mean((1, 2, 3), keepdim=True) * batch.fidelity).mean()

        return {
            "finish": torch.stack([*map(adversarial.as_real, self._logits(ours, batch.drafted))]).mean(),
            "likeness": gap(drawn, batch.picture),
            "texture": torch.stack([*map(gap, ours[1:], theirs[1:], strict=True)]).mean(),
        }

    def _logits(self, levels: list[Tensor], drafted: Tensor) -> list[Tensor]:
        """A draft has no picture of its own, so the pair's critic has no say on it."""
        pair, *features = self.critic(levels)
        return [pair * (1 - drafted), *features]

    def _criticise(self, batch: Batch) -> Terms:
        logits = self._logits(batch.levels, batch.drafted.repeat(2, 1, 1, 1))
        real, fake = zip(*(own.chunk(2) for own in logits), strict=True)
        return {
            "real": torch.stack([*map(adversarial.as_real, real)]).mean(),
            "fake": torch.stack([*map(adversarial.as_fake, fake)]).mean(),
        }

    def batch(self, step: int, samples: range) -> Batch:
        chances, device = [sampler.stream(self.config.seed, step, sample) for sample in samples], self.compute.device
        characters = [self.cast.sample(chance, self.pool)[1] for chance in chances]
        patches = [*map(self.patches.cut, chances, characters, strict=True)]
        # An encoder stays near the mean w, and the finisher must also meet those of seeds.
        strays = [chance.random() * chance.standard_normal((1, self.config.latent), np.float32) for chance in chances]
        ws = self.frozen.encode("image", self.pictures([one.picture for one in characters])) + self.planes(strays)
        kinds = [(_FIDELITY[own.kind], own.kind in ("rough", "drafted"), own.kind == "drafted") for own in patches]
        fidelity, rough, drafted = self.planes(kinds).float().T[..., None, None, None]
        return Batch(
            picture=torch.cat([patch.picture for patch in patches]).to(device),
            lines=self.planes([patch.lines for patch in patches])[:, None].float(),
            flats=torch.cat([patch.flats for patch in patches]).to(device),
            fidelity=fidelity,
            rough=rough,
            drafted=drafted,
            style=self.frozen.style(ws),
        )

    def weights(self, step: int) -> dict[str, float]:
        return self.config.weights.flat() | {"real": 1, "fake": 1}

    def export(self, model: Finisher, folder: Place, provenance: dict[str, Any]) -> None:
        shape, frozen = FinisherShape(size=self.config.size, width=self.config.finisher_width), self.frozen
        architecture = frozen.architecture.model_copy(update={"finisher": shape})
        whole = CharacterModel(architecture, generator=frozen.generator, encoders=frozen.encoders, finisher=model)
        self.write(whole, folder, provenance)
