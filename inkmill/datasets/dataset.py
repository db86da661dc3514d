"""A prepared data set: its format, and random access to its pictures."""

import hashlib
from typing import Annotated, Literal

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image
from pydantic import BaseModel, Field

from inkmill import storage, transfer
from inkmill.datasets.pixels import Parts, Pixels, damaged
from inkmill.places import Place

FORMAT = 1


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
    index: Annotated[str, Field(pattern=r"^index-\w+\.parquet$")]
    parts: Parts


def is_dataset(folder: Place) -> bool:
    return (folder / storage.MANIFEST).is_file() and any(folder.glob("index-*.parquet"))


def read_manifest(folder: Place) -> Manifest:
    return storage.read_manifest(folder, Manifest, FORMAT, "data set")


class Dataset:
    """`training` and `held_out` give the indices of each style's pictures, in the order of `styles`."""

    def __init__(self, folder: Place) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder)
        self.styles = list(self.manifest.styles)
        self._pixels = Pixels(folder, self.manifest.parts)
        try:
            index = pq.ParquetFile(pa.BufferReader((folder / self.manifest.index).read_bytes()))
            index = index.read(["name", "style", "held_out"], use_threads=False).to_pydict()
        except (FileNotFoundError, pa.ArrowException) as error:
            raise damaged(folder, error) from None
        self.names: list[str] = index["name"]
        self.training: list[list[int]] = [[] for _ in self.styles]
        self.held_out: list[list[int]] = [[] for _ in self.styles]
        numbers = {style: number for number, style in enumerate(self.styles)}
        for row, (style, held_out) in enumerate(zip(index["style"], index["held_out"], strict=True)):
            (self.held_out if held_out else self.training)[numbers[style]].append(row)

    def __getitem__(self, index: int) -> Image.Image:
        return self._pixels[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dataset) and (self.folder, self.manifest) == (other.folder, other.manifest)

    def __hash__(self) -> int:
        return hash(self.folder)

    def shared(self) -> Place:
        """Where a cluster's nodes can read it. The same pictures under the same names are uploaded only once."""
        identity = transfer.key(self.manifest.digest, self.manifest.size, self.names)
        return transfer.shared(self.folder, name="pictures", identity=identity)


def joint_digest(*datasets: Dataset) -> str:
    return hashlib.sha256("".join(dataset.manifest.digest for dataset in datasets).encode()).hexdigest()
