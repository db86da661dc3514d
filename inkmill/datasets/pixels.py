"""Pictures in Parquet, one a row group, so that training reads any alone and its memory does not grow with the set."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from inkmill.errors import InkmillError

PICTURES_PER_PART = 1024
_SCHEMA = pa.schema([("mode", pa.string()), ("width", pa.int32()), ("height", pa.int32()), ("pixels", pa.binary())])


def _part_name(number: int) -> str:
    return f"pixels-{number:05d}.parquet"


def damaged(folder: Path, error: Exception) -> InkmillError:
    return InkmillError(f"the data set {folder} is damaged ({error}); remove it and prepare it again")


def write(folder: Path, pictures: Iterable[Image.Image]) -> None:
    options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False, "write_page_checksum": True}
    for part, numbered in groupby(enumerate(pictures), lambda pair: pair[0] // PICTURES_PER_PART):
        with (folder / _part_name(part)).open("wb") as file, pq.ParquetWriter(file, _SCHEMA, **options) as writer:
            for _, picture in numbered:
                columns = [[picture.mode], [picture.width], [picture.height], [picture.tobytes()]]
                writer.write_table(pa.table(columns, schema=_SCHEMA))


class Pixels:
    def __init__(self, folder: Path, count: int) -> None:
        self.folder = folder
        self._part = lru_cache(maxsize=128)(self._open_part)
        for first in range(0, count, PICTURES_PER_PART):
            self._part(first // PICTURES_PER_PART)

    def __getitem__(self, index: int) -> Image.Image:
        part, group = divmod(index, PICTURES_PER_PART)
        try:
            (row,) = self._part(part).read_row_group(group, use_threads=False).to_pylist()
        except (OSError, pa.ArrowException) as error:
            raise damaged(self.folder, error) from None
        return Image.frombytes(row["mode"], (row["width"], row["height"]), row["pixels"])

    def _open_part(self, number: int) -> pq.ParquetFile:
        try:
            return pq.ParquetFile(self.folder / _part_name(number), pre_buffer=False, page_checksum_verification=True)
        except (OSError, pa.ArrowException) as error:
            raise damaged(self.folder, error) from None
