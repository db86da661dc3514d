"""Pictures in Parquet, one a row group, so that training reads any alone and its memory does not grow with the set."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from itertools import accumulate
from typing import Annotated, Any

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image
from pydantic import Field

from inkmill import storage, transfer
from inkmill.errors import InkmillError
from inkmill.places import Place

PICTURES_PER_PART = 256
_KEPT_BYTES = 2**27  # The pictures that are read first stay in memory. Under random sampling, none would do better.
_SCHEMA = pa.schema([("mode", pa.string()), ("width", pa.int32()), ("height", pa.int32()), ("pixels", pa.binary())])
_OPTIONS = {"compression": "zstd", "use_dictionary": False, "write_statistics": False, "write_page_checksum": True}

# How many pictures each file has, in order.
type Parts = Mapping[Annotated[str, Field(pattern=r"^pixels-\w+\.parquet$")], int]


def damaged(folder: Place, reason: object) -> InkmillError:
    return InkmillError(f"the data set {folder} is damaged ({reason}); remove it and prepare it again")


def write_part(file: Place, pictures: Iterable[Image.Image]) -> int:
    count = 0
    with (
        storage.whole_file(file) as partial,
        partial.open("wb") as opened,
        pq.ParquetWriter(opened, _SCHEMA, **_OPTIONS) as writer,
    ):
        for picture in pictures:
            columns = [[picture.mode], [picture.width], [picture.height], [picture.tobytes()]]
            writer.write_table(pa.table(columns, schema=_SCHEMA))
            count += 1
    return count


class Pixels:
    """A remote part is copied to this machine's disk when it is first read."""

    def __init__(self, folder: Place, parts: Parts) -> None:
        self.folder, self._names, self._starts = folder, list(parts), [0, *accumulate(parts.values())]
        self._file = cache(transfer.cached)
        self._part = lru_cache(maxsize=256)(self._open_part)
        self._kept, self._room = dict[int, dict[str, Any]](), _KEPT_BYTES
        for name in parts.keys() - {file.name for file in folder.glob("pixels-*")}:
            raise damaged(folder, f"{name} is missing")

    def __getitem__(self, index: int) -> Image.Image:
        row = self._kept.get(index) or self._read(index)
        if index not in self._kept and self._room >= len(row["pixels"]):
            self._kept[index], self._room = row, self._room - len(row["pixels"])
        return Image.frombytes(row["mode"], (row["width"], row["height"]), row["pixels"])

    def _read(self, index: int) -> dict[str, Any]:
        number = bisect_right(self._starts, index) - 1
        file = self._file(self.folder / self._names[number])
        try:
            (row,) = self._part(file).read_row_group(index - self._starts[number], use_threads=False).to_pylist()
        except (OSError, pa.ArrowException) as error:
            raise damaged(self.folder, error) from None
        return row

    @staticmethod
    def _open_part(file: Place) -> pq.ParquetFile:
        return pq.ParquetFile(file, pre_buffer=False, page_checksum_verification=True)
