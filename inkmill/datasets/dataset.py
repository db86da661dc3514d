"""A prepared data set: its format, and random access to its pictures."""

import hashlib
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image
from pydantic import BaseModel

from inkmill import storage
from inkmill.datasets.pixels import Pixels, damaged

FORMAT = 1
INDEX = "index.parquet"


class Skipped(BaseModel, frozen=True):
    file: str
    reason: str


class Manifest(BaseModel, frozen=True, extra="forbid"):
    format: Literal[1]
    kind: Literal["dataset"]
    source: str
    fingerprint: str  # Of the source's listing.
    digest: str  # Of the pictures, their styles and the split.
    size: int
    pictures: int
    held_out: int
    styles: dict[str, int]
    skipped: list[Skipped]


def is_dataset(folder: Path) -> bool:
    return (folder / storage.MANIFEST).is_file() and (folder / INDEX).is_file()


class Dataset:
    """`training` and `held_out` give the indices of each style's pictures, in the order of `styles`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = storage.read_manifest(folder, Manifest, FORMAT, "data set")
        self.styles = list(self.manifest.styles)
        self._pixels = Pixels(folder, self.manifest.pictures)
        try:
            index = pq.ParquetFile(folder / INDEX).read().to_pydict()
        except (OSError, pa.ArrowException) as error:
            raise damaged(folder, error) from None
        self.names: list[str] = index["name"]
        self.training: list[list[int]] = [[] for _ in self.styles]
        self.held_out: list[list[int]] = [[] for _ in self.styles]
        numbers = {style: number for number, style in enumerate(self.styles)}
        for row, (style, held_out) in enumerate(zip(index["style"], index["held_out"], strict=True)):
            (self.held_out if held_out else self.training)[numbers[style]].append(row)

    def __getitem__(self, index: int) -> Image.Image:
        return self._pixels[index]


def joint_digest(*datasets: Dataset) -> str:
    return hashlib.sha256("".join(dataset.manifest.digest for dataset in datasets).encode()).hexdigest()
