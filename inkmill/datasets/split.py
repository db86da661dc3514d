"""Choosing the held-out pictures."""

from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from inkmill import images

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 1000
_SIDE = 16
_LENGTH = _SIDE**2 + 1
_BLOCK = 128
_SAME_PICTURE = 0.98  # Correlation of signatures. Copies that were resized or saved again lie above 0.99.


def signature(picture: Image.Image) -> NDArray[np.float32]:
    """A unit vector that barely changes with size, compression or exposure."""
    grey = np.asarray(images.on_white(picture).convert("L").resize((_SIDE, _SIDE), Image.Resampling.BOX), np.float32)
    centred = np.append(grey - grey.mean(), np.float32(1))  # The extra element makes blank pages alike.
    return centred / np.linalg.norm(centred)


def held_out(styles: Sequence[str], digests: Sequence[str], signatures: IO[bytes]) -> list[bool]:
    """A tenth of each style, taken only from pictures that have no copy or mirror image in the set.

    Candidates come in the order of their digests, so renaming files changes nothing. Their number is bounded,
    which keeps the search for copies linear in the size of the set.
    """
    share = min(HELD_OUT_SHARE, MOST_HELD_OUT / len(styles))
    wanted = {style: int(number * share) for style, number in Counter(styles).items()}
    tries = {style: 4 * number for style, number in wanted.items()}
    candidates = []
    for index in sorted(range(len(styles)), key=digests.__getitem__):
        if tries[styles[index]]:
            tries[styles[index]] -= 1
            candidates.append(index)
    chosen = [False] * len(styles)
    for index, matches in zip(candidates, _matches(candidates, signatures), strict=True):
        if matches == 1 and wanted[styles[index]]:
            chosen[index] = True
            wanted[styles[index]] -= 1
    return chosen


def _matches(indices: list[int], signatures: IO[bytes]) -> NDArray[np.int64]:
    """How many pictures look like each of these, itself among them."""

    def read(first: int, rows: int) -> NDArray[np.float32]:
        signatures.seek(4 * _LENGTH * first)
        return np.frombuffer(signatures.read(4 * _LENGTH * rows), np.float32).reshape(-1, _LENGTH)

    own = np.concatenate([read(0, 0), *(read(index, 1) for index in indices)])
    mirrored = own[:, np.append(np.arange(_SIDE**2).reshape(_SIDE, _SIDE)[:, ::-1], -1)]
    found = np.zeros(len(indices), np.int64)
    for first in count(0, _BLOCK):
        if not len(block := read(first, _BLOCK)):
            break
        found += np.count_nonzero(np.maximum(block @ own.T, block @ mirrored.T) > _SAME_PICTURE, axis=0)
    return found
