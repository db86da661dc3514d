"""From prepared pictures to a cast. It is made once for each state of the pictures and each way of labelling them."""

import hashlib
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice, repeat
from pathlib import PurePosixPath

import numpy as np
from PIL import Image

from inkmill import images, storage
from inkmill.datasets import cast, pixels, sampler, sources
from inkmill.datasets.cast import Cast, Character
from inkmill.datasets.dataset import Dataset
from inkmill.datasets.ingest import THREADS
from inkmill.datasets.prepare import cache
from inkmill.errors import InkmillError, about
from inkmill.events import Watcher, notice, unwatched
from inkmill.labels import canvas, drawings, lines, palettes, sketchers
from inkmill.labels.colour_maps import ColourMapper
from inkmill.locks import locked
from inkmill.places import Place
from inkmill.recipes.configs import CharacterConfig, Label

_REVISION = 1  # Raise it when the same pictures and keys would give other labels.
_TRANSPARENT_SHARE = 0.1  # With so many transparent pictures, the model draws alpha.
OPTIONS: dict[Label, str] = {"sketch": "--sketches", "colors": "--colors"}

type Own = dict[Label, dict[int, sources.Entry]]  # The user's own labels, by the picture's index.


def check(config: CharacterConfig, own: Mapping[Label, Place]) -> None:
    """Name what is wrong before any picture is read."""
    palettes.Spec.parse(config.palette)
    if config.sketch:
        sketchers.weights_of(config.sketch)
    for label in own.keys() - set(config.labels):
        raise InkmillError(f"this model would not use {OPTIONS[label]}; set label={label}, or leave them out")
    if "sketch" in config.labels and not (config.sketch or "sketch" in own):
        raise InkmillError(
            "nothing makes the sketches; add sketch=default, or sketch=PATH with the paper's PhotoSketch weights, "
            "or give your own with --sketches"
        )


def label(
    config: CharacterConfig,
    pictures: Dataset,
    unlabelled: Dataset | None = None,
    own: Mapping[Label, Place] = {},
    watch: Watcher = unwatched,
) -> Cast:
    check(config, own)
    matched = {label: _match(pictures, source, watch) for label, source in own.items()}
    labeller = _Labeller(config, pictures, unlabelled, matched)
    target = cache() / f"{labeller.family}-{labeller.digest[:24]}-v{cast.FORMAT}"
    with locked(cache() / f"{target.name}.lock", wait=True):
        if not (target / storage.MANIFEST).is_file():
            labeller.write(target, watch)
    return Cast(target)


def _match(pictures: Dataset, source: Place, watch: Watcher) -> dict[int, sources.Entry]:
    """By stem, in any letter case. Where pictures share a stem, the subfolders must agree too."""

    def keys(name: str) -> list[str]:
        path = PurePosixPath(unicodedata.normalize("NFC", name).casefold())
        return [f"/{path.with_name(path.stem)}", path.stem]

    by_key: dict[str, list[int]] = defaultdict(list)
    for index, name in enumerate(pictures.names):
        for key in keys(name):
            by_key[key].append(index)
    found: dict[int, sources.Entry] = {}
    for entry in sources.entries(source):
        indices = next((by_key[key] for key in keys(entry.name) if key in by_key), [])
        if len(indices) > 1 or found.keys() & indices:
            other = pictures.names[indices[1]] if len(indices) > 1 else found[indices[0]].name
            names = f"{entry.name}, {other} and {pictures.names[indices[0]]}"
            raise InkmillError(f"{names} share a stem, so {source} cannot be matched to the pictures; rename one")
        if indices:
            found[indices[0]] = entry
        else:
            watch(notice(f"skipped {source / entry.name}: no picture has this stem"))
    if not found:
        raise InkmillError(f"no file in {source} has a picture's stem; name each label as its picture is named")
    return found


class _Labeller:
    def __init__(self, config: CharacterConfig, pictures: Dataset, unlabelled: Dataset | None, own: Own) -> None:
        self.config, self.pictures, self.unlabelled, self.own = config, pictures, unlabelled, own
        self.spec = palettes.Spec.parse(config.palette) if "colors" in config.labels else None
        extracts = config.sketch if "sketch" in config.labels else None
        self.method = sketchers.choose(extracts, lines.detail_for(config.size)) if extracts else None
        self.count = pictures.manifest.pictures
        ingredients = [
            (_REVISION, config.size, config.labels, self.method and self.method.identity),
            self.spec
            and (config.space, self.spec.count, None if self.spec.listed is None else self.spec.listed.tolist()),
            [dataset and dataset.manifest.digest for dataset in (pictures, unlabelled)],
            [(label, i, _digest(own[label][i])) for label in sorted(own) for i in own[label]],
        ]
        self.digest = hashlib.sha256(ascii(ingredients).encode()).hexdigest()
        # Casts of one family differ only in their palettes.
        self.family = f"cast-{hashlib.sha256(ascii([ingredients[0], *ingredients[2:]]).encode()).hexdigest()[:24]}"

    def write(self, target: Place, watch: Watcher) -> None:
        manifest = self._manifest()
        mapper = ColourMapper(palettes.from_hex(manifest.palette), self.config.space)

        def sourced() -> Iterator[Image.Image]:  # Parquet's readers are not shared among threads.
            for index in range(manifest.count):
                extra = self.unlabelled if index >= self.count else None
                yield extra[index - self.count] if extra else self.pictures[index]

        relative = [*target.parent.glob(f"{self.family}-*-v{cast.FORMAT}/{storage.MANIFEST}")]
        known = map(Cast(relative[0].parent).lines, range(manifest.count)) if relative else repeat(None)

        def planes(characters: Iterator[Character]) -> Iterator[Image.Image]:
            for done, character in enumerate(characters, 1):
                watch({"kind": "labelling", "done": done, "total": manifest.count})
                yield from vars(character).values()

        with storage.whole_folder(target) as folder, ThreadPoolExecutor(THREADS) as pool:
            make = partial(self._make, transparent=manifest.transparent, mapper=mapper)
            made = pool.map(make, range(manifest.count), sourced(), known, buffersize=64)
            pictures, step = planes(made), pixels.PICTURES_PER_PART
            names = [f"pixels-{first:08d}.parquet" for first in range(0, 3 * manifest.count, step)]
            parts = {name: pixels.write_part(folder / name, islice(pictures, step)) for name in names}
            storage.write_json(folder / storage.MANIFEST, manifest.model_copy(update={"parts": parts}))

    def _manifest(self) -> cast.Manifest:
        everyone = list(range(self.count))
        sketched = everyone if self.method else sorted(self.own.get("sketch", {}))
        held_out = {index for indices in self.pictures.held_out for index in indices}
        if held_out >= set(sketched):  # The few that have a sketch are all needed.
            held_out -= set(sketched)
        seen = sampler.spread([index for index in everyone if index not in held_out], palettes.FITTED_PICTURES)
        fitted = (self._colours_of(index, self.pictures[index]) for index in seen)
        count = self.count + (self.unlabelled.manifest.pictures if self.unlabelled else 0)
        return cast.Manifest(
            format=1,
            kind="cast",
            digest=self.digest,
            transparent=np.mean([self.pictures[index].mode == "RGBA" for index in seen]).item() >= _TRANSPARENT_SHARE,
            palette=palettes.to_hex(self.spec.colours(fitted, self.config.space)) if self.spec else [],
            count=count,
            training=[index for index in range(count) if index not in held_out],
            held_out=sorted(held_out),
            labelled={"sketch": sketched, "colors": everyone if self.spec else []},
        )

    def _make(
        self, index: int, picture: Image.Image, known: Image.Image | None, transparent: bool, mapper: ColourMapper
    ) -> Character:
        side = self.config.size
        placed = canvas.place(picture, side, transparent)
        strokes, classes = np.zeros((side, side), bool), Image.new("L", (side, side))
        if known:
            strokes = np.asarray(known)
        elif entry := self.own.get("sketch", {}).get(index):
            with about(f"the sketch {entry.name}"):
                strokes = lines.fitted(drawings.read(_decode(entry, picture)), side)
        elif self.method and index < self.count:
            strokes = lines.fitted(self.method.extract(picture), side)
        if self.spec and index < self.count:
            colours = self._colours_of(index, picture)
            classes = mapper.classes(canvas.flat(placed if colours is picture else colours, side, transparent))
        return Character(placed, Image.fromarray(strokes), classes)

    def _colours_of(self, index: int, picture: Image.Image) -> Image.Image:
        if entry := self.own.get("colors", {}).get(index):
            with about(f"the colour map {entry.name}"):
                return _decode(entry, picture)
        return picture


def _digest(entry: sources.Entry) -> str:
    with about(entry.name):
        return hashlib.sha256(sources.content(entry)).hexdigest()


def _decode(entry: sources.Entry, picture: Image.Image) -> Image.Image:
    drawing = images.decode(sources.content(entry))
    if abs(drawing.width * picture.height / (drawing.height * picture.width) - 1) > 0.05:
        raise InkmillError("it has another shape than its picture; draw it on the same canvas")
    return drawing
