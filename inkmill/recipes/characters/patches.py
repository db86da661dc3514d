"""What the finisher practises on: patches of lines and flats, of each kind that it will be given.

They are slow to cut, and yet each is used once. Used four times, they can teach it to draw dark streaks across fills.
"""

from dataclasses import dataclass
from functools import cache
from types import EllipsisType

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from inkmill import tensors
from inkmill.datasets.cast import Cast, Character
from inkmill.labels import canvas, drafts, regions, strokes
from inkmill.labels.lines import Lines
from inkmill.networks import filters, flats
from inkmill.networks.drafter import Drafter

CROP = 64
# A seed's draft; a picture's areas, with the small ones miscoloured; its areas as they are; its colour map.
_KINDS = {"drafted": 0.3, "rough": 0.35, "exact": 0.2, "mapped": 0.15}
_DRAFTS = 512
_SMALL_AREA = 0.009  # Of the canvas. In rough flats, areas up to this size may take the colour around them.
_AROUND = 4  # Pixels.
_CPU = torch.device("cpu")

type Window = tuple[EllipsisType, slice, slice]


@dataclass(frozen=True)
class Patch:
    kind: str
    picture: Tensor  # A real one. It has nothing to do with a draft's lines and flats.
    lines: Lines
    flats: Tensor


class Patches:
    def __init__(self, cast: Cast, drafter: Drafter, size: int) -> None:
        self.cast, self.drafter, self.size = cast, drafter, size
        self._draft = cache(self._make_draft)

    def cut(self, chance: np.random.Generator, character: Character) -> Patch:
        kind, drawn = str(chance.choice([*_KINDS], p=[*_KINDS.values()])), np.asarray(character.lines)
        whole, window = tensors.from_pictures([character.picture], _CPU, self.cast.channels), _window(chance, drawn)
        if kind == "drafted":
            lines, classes, swatches = self._draft(int(chance.integers(_DRAFTS)))
            own = _window(chance, lines)
            return Patch(kind, whole[window], lines[own], flats.fill(torch.from_numpy(classes[own]).long(), swatches))
        figure = flats.figure(whole)[0, 0].numpy() > 0.5
        if self.cast.channels == 3:  # What has the ground's colour may still lie inside the character.
            figure = ndimage.binary_fill_holes(figure | drawn)
        picture, figure = whole[window], figure[window]
        lines = strokes.vary(chance, drawn[window], outline=~ndimage.binary_erosion(figure, iterations=2))
        if kind == "mapped":
            colour_map = canvas.flat(self.cast.colour_map(character), self.size, self.cast.channels == 4)
            return Patch(kind, picture, lines, tensors.from_pictures([colour_map], _CPU, self.cast.channels)[window])
        areas = torch.from_numpy(regions.within(lines, figure))
        inner = torch.from_numpy(~ndimage.binary_dilation(lines) + np.float32(0.02))  # Away from the ink.
        colours = flats.means(picture, areas, inner)
        if kind == "rough":
            small = areas.flatten().bincount() < chance.uniform(0, _SMALL_AREA) * self.size**2
            solid = torch.from_numpy(figure + np.float32(1e-3))[None, None]
            around = filters.blur(torch.cat([picture * solid, solid], dim=1), _AROUND)
            colours[small] = flats.means(around[:, :-1] / around[:, -1:], areas, inner)[small]
        colours[:, 3:], colours[0] = 1, flats.ground(whole)[0]
        return Patch(kind, picture, lines, flats.fill(areas, colours))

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
