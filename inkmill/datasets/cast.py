"""A cast: characters fitted to a model's canvas, with their labels. `labelling.py` writes it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image, ImageOps
from pydantic import BaseModel

from inkmill import storage
from inkmill.datasets import sampler
from inkmill.datasets.pixels import Parts, Pixels
from inkmill.labels import colour_maps, palettes
from inkmill.places import Place
from inkmill.recipes.configs import Label

FORMAT = 1


class Manifest(BaseModel, frozen=True, extra="forbid"):
    format: Literal[1]
    kind: Literal["cast"]
    digest: str  # Of the pictures, and of how they were labelled.
    transparent: bool
    palette: list[str]
    count: int
    training: list[int]
    held_out: list[int]
    labelled: dict[Label, list[int]]
    parts: Parts = {}


@dataclass(frozen=True)
class Character:
    """Square pictures of one size. A label that the character lacks is all zeros."""

    picture: Image.Image
    lines: Image.Image  # Mode 1.
    classes: Image.Image  # Indices into the palette.

    def mirrored(self) -> Character:
        return Character(*map(ImageOps.mirror, vars(self).values()))


class Cast:
    def __init__(self, folder: Place) -> None:
        self.folder = folder
        self.manifest = manifest = storage.read_manifest(folder, Manifest, FORMAT, "labelled data set")
        self.palette = palettes.from_hex(manifest.palette)
        self.channels = 4 if manifest.transparent else 3
        self.training = manifest.training
        self._pixels = Pixels(folder, manifest.parts)
        self._labelled = {label: set(indices) for label, indices in manifest.labelled.items()}

    def has(self, index: int, *labels: Label) -> bool:
        return all(index in self._labelled[label] for label in labels)

    def training_with(self, *labels: Label) -> list[int]:
        return [index for index in self.training if self.has(index, *labels)]

    def picture(self, index: int) -> Image.Image:
        return self._pixels[3 * index]

    def lines(self, index: int) -> Image.Image:
        return self._pixels[3 * index + 1]

    def __getitem__(self, index: int) -> Character:
        return Character(*(self._pixels[3 * index + plane] for plane in range(3)))

    def sample_picture(self, chance: np.random.Generator) -> Image.Image:
        """Any training picture, labelled or not, half the time mirrored."""
        picture = self.picture(sampler.pick(chance, self.training))
        return ImageOps.mirror(picture) if chance.random() < 0.5 else picture

    def sample(self, chance: np.random.Generator, indices: list[int]) -> tuple[int, Character]:
        """One of these, half the time mirrored."""
        index = sampler.pick(chance, indices)
        return index, self[index].mirrored() if chance.random() < 0.5 else self[index]

    def colour_map(self, character: Character) -> Image.Image:
        return colour_maps.render(character.classes, self.palette, character.picture)
