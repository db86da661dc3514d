"""What the illustrator's recipes share: data, assessment and export."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from inkmill import bundle, images, state_dicts, tensors
from inkmill.datasets.dataset import Dataset, joint_digest
from inkmill.engine.device import Compute
from inkmill.evaluation.illustrator import IllustratorExam
from inkmill.networks.illustrators import IllustratorModel
from inkmill.places import Place
from inkmill.recipes.examined import MOST_COPIED, QUESTIONS, ExaminedRecipe


class IllustratorRecipe[Batch, Model: IllustratorModel](ExaminedRecipe[Batch, Model]):
    def __init__(self, photos: Dataset, art: Dataset, compute: Compute) -> None:
        self.photos, self.art, self.compute = photos, art, compute
        self.data_digest = joint_digest(photos, art)
        self.training_photos = [index for indices in photos.training for index in indices]

    @abstractmethod
    def artist_style(self, model: Model, artist: int) -> Tensor:
        """The code that the artist's name stands for, 1×`style_width`."""

    @staticmethod
    def inherit(model: Model, init: Path, *parts: str) -> None:
        """These parts of another model of the same shapes."""
        state = bundle.read(init, IllustratorModel)[1].state_dict()
        state_dicts.inherit(model, {name: own for name, own in state.items() if name.split(".")[0] in parts})

    def squares(self, dataset: Dataset, indices: list[int], side: int) -> Tensor:
        return tensors.from_pictures([images.square(dataset[index], side) for index in indices], self.compute.device)

    def set_exam(self) -> IllustratorExam:
        return IllustratorExam(self.photos, self.art, self.compute.device, QUESTIONS, MOST_COPIED)

    def export(self, model: Model, folder: Place, provenance: dict[str, Any]) -> None:
        model.named_styles.copy_(torch.cat([self.artist_style(model, a) for a in range(len(self.art.styles))]))
        bundle.write(folder, model, provenance, styles=self.art.styles)
