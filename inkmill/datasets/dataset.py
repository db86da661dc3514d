"""A prepared data set: its format, and random access to its pictures."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image
from pydantic import BaseModel

from inkmill import storage
from inkmill.errors import InkmillError

FORMAT = 1
INDEX = "index.parquet"
PICTURES_PER_PART = 1024
# One picture a row group, so that training reads any picture alone and its memory does not grow with the set.
PIXELS = pa.schema([("mode", pa.string()), ("width", pa.int32()), ("height", pa.int32()), ("pixels", pa.binary())])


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


def part_name(number: int) -> str:
    return f"pixels-{number:05d}.parquet"


def is_dataset(folder: Path) -> bool:
    return (folder / storage.MANIFEST).is_file() and (folder / INDEX).is_file()


class Dataset:
    """`training` and `held_out` give the indices of each style's pictures, in the order of `styles`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = storage.read_manifest(folder, Manifest, FORMAT, "data set")
        self.styles = list(self.manifest.styles)
        self._part = lru_cache(maxsize=128)(self._open_part)
        try:
            index = pq.ParquetFile(folder / INDEX).read().to_pydict()
            for first in range(0, self.manifest.pictures, PICTURES_PER_PART):
                self._part(first // PICTURES_PER_PART)
        except (OSError, pa.ArrowException) as error:
            raise self._damaged(error) from None
        self.names: list[str] = index["name"]
        self.training: list[list[int]] = [[] for _ in self.styles]
        self.held_out: list[list[int]] = [[] for _ in self.styles]
        numbers = {style: number for number, style in enumerate(self.styles)}
        for row, (style, held_out) in enumerate(zip(index["style"], index["held_out"], strict=True)):
            (self.held_out if held_out else self.training)[numbers[style]].append(row)

    def __getitem__(self, index: int) -> Image.Image:
        part, group = divmod(index, PICTURES_PER_PART)
        try:
            (row,) = self._part(part).read_row_group(group, use_threads=False).to_pylist()
        except (OSError, pa.ArrowException) as error:
            raise self._damaged(error) from None
        return Image.frombytes(row["mode"], (row["width"], row["height"]), row["pixels"])

    def _open_part(self, number: int) -> pq.ParquetFile:
        return pq.ParquetFile(self.folder / part_name(number), pre_buffer=False, page_checksum_verification=True)

    def _damaged(self, error: Exception) -> InkmillError:
        return InkmillError(f"the data set {self.folder} is damaged ({error}); remove it and prepare it again")


def joint_digest(*datasets: Dataset) -> str:
    return hashlib.sha256("".join(dataset.manifest.digest for dataset in datasets).encode()).hexdigest()
