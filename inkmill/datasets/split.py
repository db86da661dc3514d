"""Choosing the held-out pictures."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from inkmill import images

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 1000
_SIDE = 16
_SAME_PICTURE = 0.98  # Correlation of signatures. Copies that were resized or saved again lie above 0.99.


def signature(picture: Image.Image) -> NDArray[np.float32]:
    """A unit vector that barely changes with size, compression or exposure."""
    grey = np.asarray(images.on_white(picture).convert("L").resize((_SIDE, _SIDE), Image.Resampling.BOX), np.float32)
    centred = np.append(grey - grey.mean(), np.float32(1))  # The extra element makes blank pages alike.
    return centred / np.linalg.norm(centred)


def held_out(styles: Sequence[str], digests: Sequence[str], signatures: NDArray[np.float32]) -> list[bool]:
    """A tenth of each style, taken only from pictures that have no copy or mirror image in the set.

    Candidates come in the order of their digests, so renaming files changes nothing. Their number is bounded,
    which keeps the search for copies linear in the size of the set.
    """
    share = min(HELD_OUT_SHARE, MOST_HELD_OUT / len(styles))
    wanted = {style: int(count * share) for style, count in Counter(styles).items()}
    tries = {style: 4 * count for style, count in wanted.items()}
    chosen = [False] * len(styles)
    for index in sorted(range(len(styles)), key=digests.__getitem__):
        style = styles[index]
        if not wanted[style] or not tries[style]:
            continue
        tries[style] -= 1
        own = signatures[index]
        mirrored = np.append(own[:-1].reshape(_SIDE, _SIDE)[:, ::-1], own[-1])
        if np.count_nonzero(np.maximum(signatures @ own, signatures @ mirrored) > _SAME_PICTURE) == 1:
            chosen[index] = True
            wanted[style] -= 1
    return chosen
