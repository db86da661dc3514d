"""From a folder or a zip to a prepared data set."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from PIL import Image

from inkmill import images, storage
from inkmill.datasets import dataset, pixels, sources, split
from inkmill.datasets.dataset import Dataset, Manifest, Skipped
from inkmill.errors import InkmillError

DEFAULT_SIZE = 256
THREADS = min(os.process_cpu_count() or 1, 16)  # Pillow decodes and resizes outside the interpreter's lock.
LONGEST_SHAPE = 8  # A banner is scaled down until its longer side is this many times the size.

# Sees a `preparing` event for each file, and a `prepared` one at the end.
type Watcher = Callable[[dict[str, Any]], None]


@dataclass(frozen=True)
class _Row:
    name: str
    style: str
    digest: str
    signature: NDArray[np.float32]


def unwatched(event: dict[str, Any]) -> None:
    pass


def prepare(source: Path, target: Path, size: int = DEFAULT_SIZE, watch: Watcher = unwatched) -> Dataset:
    """Decode every picture of `source`, with a shorter side of at most `size`, into the data set `target`.

    An earlier data set of the same source is kept if nothing changed, and replaced otherwise.
    """
    if dataset.is_dataset(source):
        raise InkmillError(f"{source} is a prepared data set already; give it to `inkmill train` as it is")
    if target.resolve().is_relative_to(source.resolve()):
        raise InkmillError(f"{target} lies inside {source}; put the data set outside the pictures' folder")
    with sources.entries(source) as entries:
        former = Dataset(target) if dataset.is_dataset(target) else None
        if former and (former.manifest.fingerprint, former.manifest.size) == (sources.fingerprint(entries), size):
            return _announced(former, source, watch)
        if not (former and former.manifest.source == _origin(source) and _holds_only_a_dataset(target)):
            storage.require_vacant(target)
        _write(source, entries, target, size, watch)
    return _announced(Dataset(target.absolute()), source, watch)


def open_or_prepare(source: Path, size: int, watch: Watcher = unwatched) -> Dataset:
    """Open a prepared data set, or the copy kept under Inkmill's home for this state of a folder or zip."""
    if dataset.is_dataset(source):
        return _announced(Dataset(source.absolute()), source, watch)
    size = max(size, DEFAULT_SIZE)
    with sources.entries(source) as entries:
        target = storage.home() / "datasets" / f"{sources.fingerprint(entries)[:24]}-{size}-v{dataset.FORMAT}"
        with storage.locked(target.with_suffix(".lock"), wait=True):
            if not target.exists():
                _write(source, entries, target, size, watch)
    return _announced(Dataset(target), source, watch)


def _announced(prepared: Dataset, source: Path, watch: Watcher) -> Dataset:
    watch({"kind": "prepared", "source": source, "manifest": prepared.manifest})
    return prepared


def _origin(source: Path) -> str:
    return source.resolve().as_uri()


def _holds_only_a_dataset(folder: Path) -> bool:
    ours = {storage.MANIFEST, dataset.INDEX}
    return all(path.name in ours or path.match("pixels-*.parquet") for path in sources.files_under(folder))


def _write(source: Path, entries: list[sources.Entry], target: Path, size: int, watch: Watcher) -> None:
    rows: list[_Row] = []
    skipped: list[Skipped] = []

    def pictures(results: Iterable[tuple[_Row, Image.Image] | Skipped]) -> Iterator[Image.Image]:
        for done, result in enumerate(results, 1):
            watch({"kind": "preparing", "source": source, "done": done, "total": len(entries)})
            if isinstance(result, Skipped):
                skipped.append(result)
            else:
                rows.append(result[0])
                yield result[1]

    with storage.whole_folder(target) as folder, ThreadPoolExecutor(THREADS) as pool:
        pixels.write(folder, pictures(pool.map(partial(_ingest, size=size), entries, buffersize=4 * THREADS)))
        if not rows:
            example = f" ({skipped[0].file}: {skipped[0].reason})" if skipped else ""
            raise InkmillError(f"{source} holds no readable picture{example}; give a folder that does")
        styles, digests = [row.style for row in rows], [row.digest for row in rows]
        held_out = split.held_out(styles, digests, np.stack([row.signature for row in rows]))
        index = {"name": [row.name for row in rows], "style": styles, "digest": digests, "held_out": held_out}
        with (folder / dataset.INDEX).open("wb") as file:
            pq.write_table(pa.table(index), file)
        manifest = Manifest(
            format=1,
            kind="dataset",
            source=_origin(source),
            fingerprint=sources.fingerprint(entries),
            digest=hashlib.sha256(ascii((styles, digests, held_out)).encode()).hexdigest(),
            size=size,
            pictures=len(rows),
            held_out=sum(held_out),
            styles=dict(sorted(Counter(styles).items())),
            skipped=skipped,
        )
        storage.write_manifest(folder, manifest)


def _ingest(entry: sources.Entry, size: int) -> tuple[_Row, Image.Image] | Skipped:
    try:
        picture = images.decode(sources.content(entry), at_least=2 * size)
    except InkmillError as error:
        return Skipped(file=entry.name, reason=str(error))
    picture = images.scaled(picture, min(1, size / min(picture.size), LONGEST_SHAPE * size / max(picture.size)))
    digest = hashlib.sha256(f"{picture.size}".encode() + picture.tobytes()).hexdigest()
    return _Row(entry.name, entry.style, digest, split.signature(picture)), picture
