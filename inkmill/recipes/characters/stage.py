"""What the stages of a character model share: the cast, the bundle that they build on, and export."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from inkmill import bundle, tensors
from inkmill.datasets import sampler
from inkmill.datasets.cast import Cast, Character
from inkmill.engine.device import Compute
from inkmill.engine.recipe import ramped
from inkmill.evaluation.characters import CharacterExam
from inkmill.networks.characters import CharacterModel, sketch_plane
from inkmill.places import Place
from inkmill.recipes.configs import CharacterConfig, Label
from inkmill.recipes.examined import MOST_COPIED, QUESTIONS, ExaminedRecipe


class Stage[Batch, Model: nn.Module](ExaminedRecipe[Batch, Model]):
    config: CharacterConfig

    def __init__(self, config: CharacterConfig, cast: Cast, compute: Compute) -> None:
        self.config, self.cast, self.compute, self.data_digest = config, cast, compute, cast.manifest.digest
        self.critic_state: dict[str, Tensor] | None = None

    def build_on(self, former: Path) -> CharacterModel:
        """The former stage's model, frozen. Its critic is handed on."""
        manifest, model = bundle.read(former, CharacterModel)
        self.foundation, self.critic_state = manifest.weights_digest, bundle.read_critic(former)
        return self.compute.place(model)

    def write(self, model: CharacterModel, folder: Place, provenance: dict[str, Any]) -> None:
        colours = {"palette": self.cast.manifest.palette, "space": self.config.space}
        bundle.write(folder, model, provenance, critic=self.critic_state, **colours)

    def ema_decay(self, step: int) -> float:
        return ramped(self.config.ema_decay, step)

    def set_exam(self) -> CharacterExam:
        """Where none is held out, training pictures stand in."""
        cast = self.cast
        unseen = sampler.spread(cast.manifest.held_out or cast.training, QUESTIONS)
        training = sampler.spread([index for index in cast.training if index not in unseen], MOST_COPIED)
        return CharacterExam(cast.picture, unseen, training, self.compute.device)

    def pictures(self, pictures: Sequence[Image.Image]) -> Tensor:
        return tensors.from_pictures(pictures, self.compute.device, self.cast.channels)

    def planes(self, planes: Sequence[Any]) -> Tensor:
        return torch.from_numpy(np.stack(planes)).to(self.compute.device)

    def classes(self, characters: Sequence[Character], label: Label) -> Tensor:
        """N×H×W: 1 on a line and 0 off it, or a colour's index."""
        if label == "sketch":
            return sketch_plane(self.planes([one.lines for one in characters])[:, None].float())[:, 0].long()
        return self.planes([one.classes for one in characters]).long()
