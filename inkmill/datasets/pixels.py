"""Pictures in Parquet, one a row group, so that training reads any alone and its memory does not grow with the set."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from itertools import accumulate
from typing import Annotated

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image
from pydantic import Field

from inkmill import storage, transfer
from inkmill.errors import InkmillError
from inkmill.places import Place

PICTURES_PER_PART = 256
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
        for name in parts.keys() - {file.name for file in folder.glob("pixels-*")}:
            raise damaged(folder, f"{name} is missing")

    def __getitem__(self, index: int) -> Image.Image:
        number = bisect_right(self._starts, index) - 1
        file = self._file(self.folder / self._names[number])
        try:
            (row,) = self._part(file).read_row_group(index - self._starts[number], use_threads=False).to_pylist()
        except (OSError, pa.ArrowException) as error:
            raise damaged(self.folder, error) from None
        return Image.frombytes(row["mode"], (row["width"], row["height"]), row["pixels"])

    @staticmethod
    def _open_part(file: Place) -> pq.ParquetFile:
        return pq.ParquetFile(file, pre_buffer=False, page_checksum_verification=True)
