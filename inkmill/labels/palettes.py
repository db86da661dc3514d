"""From a palette SPEC to its colours: a shipped list, a user's file, the best few of either, or learned ones."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from inkmill import images, storage, transfer
from inkmill.datasets import sampler
from inkmill.errors import InkmillError, blame, suggest
from inkmill.labels import palette_file
from inkmill.labels.colour_maps import Colours, coordinates, squared_distances
from inkmill.places import Place
from inkmill.recipes.configs import Space

LISTS = {name: Path(__file__).parent / "lists" / f"{name}.csv" for name in ("crayola-64", "prismacolor")}
FITTED_PICTURES = 500  # At most so many, evenly spread.
_FITTED_PIXELS = 20_000
_ROUNDS = 25


def name_and_count(text: str) -> tuple[str, str]:
    counted = None if Path(text).is_file() else re.fullmatch(r"(.+):(-?[0-9]{1,9})", text)
    return (counted[1], counted[2]) if counted else (text, "")


@dataclass(frozen=True)
class Spec:
    listed: Colours | None  # None, if the colours are learned.
    count: int

    @classmethod
    def parse(cls, text: str) -> Self:
        with blame("palette"):
            name, counted = name_and_count(text)
            file = LISTS.get(name.lower(), storage.typed_place(name))
            if counted and name.lower() == "learned":
                listed = None
            elif file.is_file():
                listed = palette_file.read(transfer.cached(file))
            else:
                mend = suggest(name, [*LISTS, "learned:12"])
                raise InkmillError(f"the palette {text!r} is neither a known list nor a file; {mend}")
            most = palette_file.MAX_COLOURS if listed is None else len(listed)
            count = int(counted) if counted else most
            if not 1 <= count <= most:
                raise InkmillError(f"the palette {text!r} cannot have {count} colours; ask for 1 to {most}")
            return cls(listed, count)

    def colours(self, pictures: Iterable[Image.Image], space: Space) -> Colours:
        """The pictures are read only if the palette depends on them."""
        if self.listed is not None and self.count == len(self.listed):
            return self.listed
        pixels = _sample(pictures)
        if self.listed is None:
            return _learn(pixels, self.count, space)
        return _choose(pixels, self.listed, self.count, space)


def readable(files: list[Place]) -> Iterator[Image.Image]:
    """Pictures to fit a palette to."""
    for index in sampler.spread(list(range(len(files))), FITTED_PICTURES):
        with suppress(InkmillError), transfer.borrowed(files[index]) as file:
            yield images.decode(file, at_least=512)


def to_hex(colours: Colours) -> list[str]:
    return [f"#{bytes(colour).hex().upper()}" for colour in colours]


def from_hex(codes: list[str]) -> Colours:
    return np.array([list(bytes.fromhex(code[1:])) for code in codes], np.uint8).reshape(-1, 3)


def _sample(pictures: Iterable[Image.Image]) -> Colours:
    """Visible pixels, from each picture alike. They are real ones: resizing would blend new colours."""
    found = [np.empty((0, 3), np.uint8)]
    for picture in pictures:
        pixels = np.asarray(picture.resize((128, 128), Image.Resampling.NEAREST).convert("RGBA")).reshape(-1, 4)
        found.append(pixels[pixels[:, 3] >= max(1, pixels[:, 3].max() // 2), :3])
    if not len(pixels := np.concatenate(found)):
        raise InkmillError("the pictures have no readable, visible pixel to fit a palette to; give others", "palette")
    return np.random.default_rng(0).choice(pixels, min(len(pixels), _FITTED_PIXELS), replace=False)


def _choose(pixels: Colours, listed: Colours, count: int, space: Space) -> Colours:
    """Add the colour that lowers the error most, one by one; then choose each again. Ties follow the list's order."""
    distances = squared_distances(pixels, listed, space).T.astype(np.float32, order="C")
    chosen: list[int] = []
    for _ in range(2 * count):
        chosen = chosen[1:] if len(chosen) == count else chosen
        errors = np.minimum(distances, distances[chosen].min(0, initial=np.inf)).sum(1)
        errors[chosen] = np.inf
        chosen.append(int(errors.argmin()))
    return listed[sorted(chosen)]


def _learn(pixels: Colours, count: int, space: Space) -> Colours:
    """k-means, the commonest colour first. A circle of hues has no mean, so HSV's colours are learned in RGB."""
    from scipy.cluster.vq import vq

    points, chance = coordinates(pixels, "oklab" if space == "oklab" else "rgb"), np.random.default_rng(0)
    centres, errors = [points[0]], np.square(points - points[0]).sum(1)
    while len(centres) < count and errors.any():  # k-means++, which ends early if the pictures have fewer colours.
        centres.append(points[chance.choice(len(points), p=errors / errors.sum())])
        errors = np.minimum(errors, np.square(points - centres[-1]).sum(1))
    means = np.array(centres)
    for _ in range(_ROUNDS):
        _, members, sizes = np.unique(vq(points, means)[0], return_inverse=True, return_counts=True)
        sums = np.stack([np.bincount(members, axis) for axis in (*points.T, *pixels.T)], axis=1)
        means, colours = np.split(sums / sizes[:, None], 2, axis=1)
    ordered = colours[np.argsort(-sizes, kind="stable")].round().astype(np.uint8)
    return np.array(list(dict.fromkeys(map(tuple, ordered))), np.uint8)
