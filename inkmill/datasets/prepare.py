"""From a folder or a zip to a prepared data set."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import batched
from pathlib import Path
from tempfile import TemporaryFile

import pyarrow as pa
import pyarrow.parquet as pq

from inkmill import bulk, launch, storage, transfer
from inkmill.datasets import dataset, pixels, sources, split
from inkmill.datasets.dataset import Dataset, Manifest, Skipped
from inkmill.datasets.ingest import Chunk, Ingest
from inkmill.errors import InkmillError
from inkmill.events import Watcher, unwatched
from inkmill.files import files_under
from inkmill.locks import locked
from inkmill.places import Place, lies_in

DEFAULT_SIZE = 256
_OUR_FILE = re.compile(r"(pixels|rows|index)-[0-9a-f]{24}\.parquet")


def prepare(source: Place, target: Place, size: int = DEFAULT_SIZE, watch: Watcher = unwatched) -> Dataset:
    """Decode every picture of `source`, with a shorter side of at most `size`, into the data set `target`.

    An earlier data set of the same source is kept if nothing changed, and replaced otherwise.
    """
    require_apart(source, target)
    entries = sources.entries(source)
    with locked(cache() / f"{transfer.key(target.resolve())}.lock", wait=True):
        former = Dataset(target).manifest if dataset.is_dataset(target) else None
        if not (former and (former.fingerprint, former.size) == (sources.fingerprint(entries), size)):
            require_replaceable(target, source)
            _write(source, entries, target.absolute(), size, watch)
    return _announced(Dataset(target.absolute()), source, watch)


def require_apart(source: Place, target: Place) -> None:
    sources.require_source(source)
    if dataset.is_dataset(source):
        raise InkmillError(f"{source} is a prepared data set already; give it to `inkmill train` as it is")
    if lies_in(target, source):
        raise InkmillError(f"{target} lies inside {source}; put the data set outside the pictures' folder")


def require_replaceable(target: Place, source: Place) -> None:
    """It may hold a data set of this source, and the parts that an interruption left."""
    others = (
        {file.name for file in files_under(target) if not _OUR_FILE.fullmatch(file.name)} if target.is_dir() else None
    )
    if others == {storage.MANIFEST} and dataset.is_dataset(target):
        others = set() if dataset.read_manifest(target).source == origin(source) else others
    if others != set():
        storage.require_vacant(target)


def cache() -> Place:
    """Of the data sets that training makes for itself. In a job, other nodes must read them."""
    return (storage.root() if launch.in_job() else storage.home()) / "datasets"


def open_or_prepare(source: Place, size: int, watch: Watcher = unwatched) -> Dataset:
    """Open a prepared data set, or the cached one for this state of a folder or zip."""
    if dataset.is_dataset(source):
        prepared = Dataset(source.absolute())
        return _announced(Dataset(prepared.shared()) if launch.in_job() else prepared, source, watch)
    size, entries = max(size, DEFAULT_SIZE), sources.entries(source)
    target = cache() / f"{sources.fingerprint(entries)[:24]}-{size}-v{dataset.FORMAT}"
    with locked(cache() / f"{target.name}.lock", wait=True):
        if not dataset.is_dataset(target):
            _write(source, entries, target, size, watch)
    return _announced(Dataset(target), source, watch)


def _announced(prepared: Dataset, source: Place, watch: Watcher) -> Dataset:
    watch({"kind": "prepared", "source": source, "manifest": prepared.manifest})
    return prepared


def origin(source: Place) -> str:
    return source.resolve().as_uri()


def _write(source: Place, entries: list[sources.Entry], target: Place, size: int, watch: Watcher) -> None:
    """Only the manifest makes new parts count, so an earlier data set stays whole until then."""
    work, chunks = Ingest(target, size), list(batched(entries, pixels.PICTURES_PER_PART, strict=False))
    storage.clear_partials(target)
    finished = {file.name for file in target.glob("rows-*")}
    left = [chunk for chunk in chunks if work.file(chunk, "rows").name not in finished]
    done = len(entries) - sum(map(len, left))
    if done:
        watch({"kind": "notice", "text": f"{done} of {len(entries)} files were read before; going on from there"})

    def count(_: None) -> None:
        nonlocal done
        done += 1
        watch({"kind": "preparing", "source": source, "done": done, "total": len(entries)})

    bulk.run(work, left, [source.absolute()], target, count, watch)
    try:
        storage.write_json(target / storage.MANIFEST, _index(source, work, chunks))
    except InkmillError:
        tidy(target)
        raise
    tidy(target)


def tidy(target: Place) -> None:
    """Remove every part that the manifest does not name."""
    manifest = dataset.read_manifest(target) if dataset.is_dataset(target) else None
    kept = {manifest.index, *manifest.parts} if manifest else set()
    unused = [file for file in target.glob("*") if _OUR_FILE.fullmatch(file.name) and file.name not in kept]
    list(transfer.each(lambda file: file.unlink(), unused))
    if isinstance(target, Path):
        with suppress(OSError):
            target.rmdir()


def _index(source: Place, work: Ingest, chunks: Sequence[Chunk]) -> Manifest:
    names, styles, digests, skipped, parts = list[str](), list[str](), list[str](), list[Skipped](), Counter[str]()
    with TemporaryFile() as signatures:  # They would take a kilobyte of memory for each picture.
        for chunk, rows in zip(chunks, work.rows(chunks), strict=True):
            part = work.file(chunk, "pixels").name
            for entry, row in zip(chunk, rows, strict=True):
                if row["reason"]:
                    skipped.append(Skipped(file=entry.name, reason=row["reason"]))
                    continue
                parts[part] += 1
                names.append(entry.name)
                styles.append(entry.style)
                digests.append(row["digest"])
                signatures.write(row["signature"])
        if not names:
            example = f" ({skipped[0].file}: {skipped[0].reason})" if skipped else ""
            raise InkmillError(f"{source} holds no readable picture{example}; give a folder that does")
        held_out = split.held_out(styles, digests, signatures)
    everything = [entry for chunk in chunks for entry in chunk]
    with storage.whole_file(index := work.file(everything, "index")) as partial, partial.open("wb") as file:
        pq.write_table(pa.table({"name": names, "style": styles, "digest": digests, "held_out": held_out}), file)
    return Manifest(
        format=1,
        kind="dataset",
        source=origin(source),
        fingerprint=sources.fingerprint(everything),
        digest=hashlib.sha256(ascii((styles, digests, held_out)).encode()).hexdigest(),
        size=work.size,
        pictures=len(names),
        held_out=sum(held_out),
        styles=dict(sorted(Counter(styles).items())),
        skipped=skipped,
        index=index.name,
        parts=parts,
    )
