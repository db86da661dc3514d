"""What the illustrator's recipes share: data, assessment and export."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from inkmill import bundle, images, tensors
from inkmill.datasets import sampler
from inkmill.datasets.dataset import Dataset, joint_digest
from inkmill.engine.device import Compute
from inkmill.engine.recipe import Assessment, Recipe
from inkmill.evaluation import health
from inkmill.networks.illustrators import IllustratorModel

ASSESSED_ARTISTS = 8
ASSESSED_PICTURES = 8  # Of each artist.
ASSESSED_PHOTOS = 16
SHOWN_PHOTOS = 3


class IllustratorRecipe[Batch, Model: IllustratorModel](Recipe[Batch, Model]):
    def __init__(self, photos: Dataset, art: Dataset, compute: Compute) -> None:
        self.photos, self.art, self.compute = photos, art, compute
        self.data_digest = joint_digest(photos, art)
        self.training_photos = [index for indices in photos.training for index in indices]

    @abstractmethod
    def artist_style(self, model: Model, artist: int) -> Tensor:
        """The code that the artist's name stands for, 1×`style_width`."""

    def squares(self, dataset: Dataset, indices: list[int], side: int) -> Tensor:
        return tensors.from_pictures([images.square(dataset[index], side) for index in indices], self.compute.device)

    def assess(self, model: Model) -> Assessment:
        """Where a set or a style is too small to hold pictures out, its training pictures stand in."""
        side = max(2, model.architecture.size // model.stride) * model.stride
        unseen = [index for indices in self.photos.held_out for index in indices] or self.training_photos
        photos = self.squares(self.photos, sampler.spread(unseen, ASSESSED_PHOTOS), side)
        artists = sampler.spread(list(range(len(self.art.styles))), ASSESSED_ARTISTS)
        styles = [self.artist_style(model, artist) for artist in artists]
        art = [
            self.squares(
                self.art, sampler.spread(self.art.held_out[a] or self.art.training[a], ASSESSED_PICTURES), side
            )
            for a in artists
        ]
        drawn = torch.cat([model.draw(photo[None], styles[i % len(styles)]) for i, photo in enumerate(photos)])
        figures = health.measure(photos, drawn, art)
        heading = torch.stack([torch.ones_like(photos[0]), *(pictures[0] for pictures in art)])
        rows = [torch.cat([photo, *(model.draw(photo, s) for s in styles)]) for photo in photos[:SHOWN_PHOTOS, None]]
        sheet = images.grid([tensors.to_pictures(row) for row in (heading, *rows)])
        return Assessment(health.score(figures), figures, health.alarm(figures), sheet)

    def export(self, model: Model, folder: Path, provenance: dict[str, Any]) -> None:
        model.named_styles.copy_(torch.cat([self.artist_style(model, a) for a in range(len(self.art.styles))]))
        bundle.write(folder, model, provenance, styles=self.art.styles)
