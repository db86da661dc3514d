"""Pictures to time on. What they show does not change the work."""

from pathlib import Path

import numpy as np
from PIL import Image

SIDE = 256


def write(folder: Path) -> None:
    """`folder/pictures/art` and `folder/pictures/photos`: the layout of the peer's two domains."""
    chance = np.random.default_rng(0)
    for domain in ("art", "photos"):
        (folder / "pictures" / domain).mkdir(parents=True)
        for number in range(64):
            blots = Image.fromarray(chance.integers(256, size=(24, 24, 3), dtype=np.uint8))
            blots.resize((SIDE, SIDE), Image.Resampling.BICUBIC).save(folder / "pictures" / domain / f"{number}.jpg")
