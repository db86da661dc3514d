"""Decoding some files of a source into one part of a data set, on whichever machine has the task."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from inkmill import images, storage, transfer
from inkmill.bulk import Work
from inkmill.datasets import pixels, sources, split
from inkmill.errors import InkmillError
from inkmill.places import Place

THREADS = min(os.process_cpu_count() or 1, 16)  # Pillow decodes and resizes outside the interpreter's lock.
LONGEST_SHAPE = 8  # A banner is scaled down until its longer side is this many times the size.
_ROWS = pa.schema({"digest": pa.string(), "signature": pa.binary(), "reason": pa.string()})

type Chunk = Sequence[sources.Entry]
type Row = dict[str, Any]  # A picture's `digest` and `signature`, or the `reason` why a file is none.


@dataclass(frozen=True)
class Ingest(Work[sources.Entry, None]):
    """A part is named after the files that it was made from, and is finished once its rows stand beside it."""

    many: ClassVar[int] = 5000
    cores: ClassVar[int] = 4
    target: Place
    size: int

    def file(self, chunk: Chunk, kind: str) -> Place:
        return self.target / f"{kind}-{transfer.key(sources.fingerprint(chunk), self.size)}.parquet"

    def rows(self, chunks: Sequence[Chunk]) -> Iterator[list[Row]]:
        for content in transfer.each(lambda chunk: self.file(chunk, "rows").read_bytes(), chunks):
            yield pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False).to_pylist()

    def do(self, chunk: Chunk, threads: int, report: Callable[[None], object]) -> None:
        rows: list[Row] = []

        def pictures(results: Iterator[tuple[Row, Image.Image | None]]) -> Iterator[Image.Image]:
            for row, picture in results:
                rows.append(row)
                report(None)
                if picture:
                    yield picture

        with ThreadPoolExecutor(min(THREADS, 2 * threads)) as pool:
            decoded = pool.map(self._decode, chunk, buffersize=4 * THREADS)
            pixels.write_part(self.file(chunk, "pixels"), pictures(decoded))
        with storage.whole_file(self.file(chunk, "rows")) as partial, partial.open("wb") as file:
            pq.write_table(pa.Table.from_pylist(rows, _ROWS), file)

    def _decode(self, entry: sources.Entry) -> tuple[Row, Image.Image | None]:
        size = self.size
        try:
            picture = images.decode(sources.content(entry), at_least=2 * size)
        except InkmillError as error:
            return {"reason": str(error)}, None
        picture = images.scaled(picture, min(1, size / min(picture.size), LONGEST_SHAPE * size / max(picture.size)))
        digest = hashlib.sha256(f"{picture.size}".encode() + picture.tobytes()).hexdigest()
        return {"digest": digest, "signature": split.signature(picture).tobytes()}, picture
