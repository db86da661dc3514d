"""Pictures to time on. And what both sides of a work must agree on."""

from collections.abc import Iterator
from itertools import chain, count, cycle
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

SIDE = 256
LABELS = 73
PHOTOS = Path(__file__).parent.parent.parent / "shared" / "data" / "photos"
# Of 16 steps of phase 1, twelve are plain, three add the path length, and one adds R1 too. One of each is timed.
STEP_SHARES = {1: 12 / 16, 4: 3 / 16, 16: 1 / 16}
GPU_REPEATS = 16  # On a GPU, a lap is the mean of so many repeats in a row.


def batch_for(device_type: str) -> int:
    """The character works' batch: the paper's on a GPU."""
    return 16 if device_type == "cuda" else 2


def step_numbers(device_type: str) -> Iterator[int]:
    return count(1) if device_type == "cuda" else chain([1], cycle(STEP_SHARES))


def colour_map_inputs(folder: Path) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """N×3 pixels, and a palette."""
    pictures = [np.asarray(Image.open(path).convert("RGB")) for path in sorted((folder / "photos-to-map").glob("*.*"))]
    pixels = np.concatenate([picture.reshape(-1, 3) for picture in pictures])
    return pixels, pixels[np.random.default_rng(0).integers(len(pixels), size=LABELS)]


def write(folder: Path, photos: Path) -> None:
    """`folder/pictures/art` and `folder/pictures/photos`: the layout of the peer's two domains.

    Only a colour map's time depends on what pictures show, so it takes real `photos` if that folder exists.
    """
    (folder / "photos-to-map").symlink_to(photos.absolute() if photos.is_dir() else folder / "pictures" / "photos")
    chance = np.random.default_rng(0)
    for domain in ("art", "photos"):
        (folder / "pictures" / domain).mkdir(parents=True)
        for number in range(64):
            blots = Image.fromarray(chance.integers(256, size=(24, 24, 3), dtype=np.uint8))
            blots.resize((SIDE, SIDE), Image.Resampling.BICUBIC).save(folder / "pictures" / domain / f"{number}.jpg")
