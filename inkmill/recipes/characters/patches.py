"""What the finisher practises on: patches of lines and flats, of each kind that it will be given."""

from functools import cache, lru_cache
from types import EllipsisType
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from inkmill import tensors
from inkmill.datasets import sampler
from inkmill.datasets.cast import Cast, Character
from inkmill.labels import canvas, drafts, regions, strokes
from inkmill.labels.lines import Lines
from inkmill.networks import filters, flats
from inkmill.networks.characters import CharacterModel
from inkmill.networks.drafter import Drafter
from inkmill.recipes.configs import FlatsConfig

CROP = 64
# A seed's draft; a picture's areas, with the small ones miscoloured; its areas as they are; its colour map.
_KINDS = {"drafted": 0.3, "rough": 0.35, "exact": 0.2, "mapped": 0.15}
_DRAFTS = 512
# To cut a step's patches takes half as long as the step. So each is used about so often, from a stock that turns over.
# At twelve uses, the shading comes out in streaks.
_USES, _STOCK = 4, 256
_SMALL_AREA = 0.009  # Of the canvas. In rough flats, areas up to this size may take the colour around them.
_AROUND = 4  # Pixels.
_CPU = torch.device("cpu")

type Window = tuple[EllipsisType, slice, slice]


class Patch(NamedTuple):
    kind: str
    planes: Tensor  # Lines, flats and a real picture, which has nothing to do with a draft's lines and flats.
    ws: Tensor  # Of the whole picture, on the model's device.


class Patches:
    def __init__(self, config: FlatsConfig, cast: Cast, frozen: CharacterModel) -> None:
        assert isinstance(frozen.generator, Drafter)
        self.cast, self.frozen, self.drafter, self.size = cast, frozen, frozen.generator, config.size
        self._seed, self._pool = config.seed, cast.training_with(*config.labels)
        self._choice = max(4, _STOCK // config.batch)
        self._draft, self._patch = cache(self._make_draft), lru_cache(2 * self._choice * config.batch)(self._make_patch)

    def sample(self, chance: np.random.Generator, step: int, sample: int) -> Patch:
        """Half the time mirrored. Each sample of a batch has its own stock, so no two workers cut the same patch."""
        turn = (step + sample) // _USES  # So that a step cuts few.
        patch = self._patch(turn + int(chance.integers(self._choice)), sample)
        return patch._replace(planes=patch.planes.flip(3)) if chance.random() < 0.5 else patch

    def _make_patch(self, number: int, sample: int) -> Patch:
        (chance,) = sampler.stream(self._seed, number, sample).spawn(1)
        character = self.cast.sample(chance, self._pool)[1]
        whole = tensors.from_pictures([character.picture], _CPU, self.cast.channels)
        kind = str(chance.choice([*_KINDS], p=[*_KINDS.values()]))
        picture, lines, filled = self._cut(chance, kind, character, whole)
        planes = torch.cat([torch.tensor(lines)[None, None], filled, picture], dim=1)
        return Patch(kind, planes, self.frozen.encode("image", whole.to(self.drafter.centre)))

    def _cut(
        self, chance: np.random.Generator, kind: str, character: Character, whole: Tensor
    ) -> tuple[Tensor, Lines, Tensor]:
        """The picture, the lines and the flats."""
        window = _window(chance, drawn := np.asarray(character.lines))
        if kind == "drafted":
            lines, classes, swatches = self._draft(int(chance.integers(_DRAFTS)))
            own = _window(chance, lines)
            return whole[window], lines[own], flats.fill(torch.from_numpy(classes[own]).long(), swatches)
        figure = flats.figure(whole)[0, 0].numpy() > 0.5
        if self.cast.channels == 3:  # What has the ground's colour may still lie inside the character.
            figure = ndimage.binary_fill_holes(figure | drawn)
        picture, figure = whole[window], figure[window]
        lines = strokes.vary(chance, drawn[window], outline=~ndimage.binary_erosion(figure, iterations=2))
        if kind == "mapped":
            colour_map = canvas.flat(self.cast.colour_map(character), self.size, self.cast.channels == 4)
            return picture, lines, tensors.from_pictures([colour_map], _CPU, self.cast.channels)[window]
        areas = torch.from_numpy(regions.within(lines, figure))
        inner = torch.from_numpy(~ndimage.binary_dilation(lines) + np.float32(0.02))  # Away from the ink.
        colours = flats.means(picture, areas, inner)
        if kind == "rough":
            small = areas.flatten().bincount() < chance.uniform(0, _SMALL_AREA) * self.size**2
            solid = torch.from_numpy(figure + np.float32(1e-3))[None, None]
            around = filters.blur(torch.cat([picture * solid, solid], dim=1), _AROUND)
            colours[small] = flats.means(around[:, :-1] / around[:, -1:], areas, inner)[small]
        colours[:, 3:], colours[0] = 1, flats.ground(whole)[0]
        return picture, lines, flats.fill(areas, colours)

    def _make_draft(self, number: int) -> tuple[Lines, NDArray[np.uint8], Tensor]:
        drafter = self.drafter
        z = drafter.centre.new_tensor(np.random.default_rng(number).standard_normal((1, drafter.shape.latent)))
        ws = drafter.spread(drafter.map(z))
        classes = drafts.tidied(drafter.layout(ws, self.size).shares[0].cpu().numpy())
        return drafts.outline(classes), classes.astype(np.uint8), drafter.swatches(ws).cpu()


def _window(chance: np.random.Generator, lines: Lines) -> Window:
    """About a point on a line."""
    points, side = np.argwhere(lines) if lines.any() else np.zeros((1, 2), int), min(CROP, len(lines))
    top, left = np.clip(points[chance.integers(len(points))] - side // 2, 0, len(lines) - side)
    return ..., slice(top, top + side), slice(left, left + side)
