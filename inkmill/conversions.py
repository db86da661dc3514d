"""Work that makes one PNG of each picture. A PNG names what it was made from, so none is ever made twice."""

import io
import threading
from abc import abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from PIL import Image
from PIL.PngImagePlugin import PngInfo
from pydantic import BaseModel, Field

from inkmill import bulk, images, storage, transfer
from inkmill.errors import InkmillError
from inkmill.events import Watcher
from inkmill.places import Place
from inkmill.recipes.configs import Space
from inkmill.version import __version__

if TYPE_CHECKING:
    from inkmill.labels.colour_maps import ColourMapper
    from inkmill.labels.sketchers import Method
    from inkmill.pipelines.illustrate import Illustrator

_CHUNK = 32
_MOST_LANES = 4
_HUGE_PIXELS, _ALONE = 2**24, threading.Lock()  # Larger pictures take turns, or memory would grow with the lanes.
_NOTE = b"inKM"  # A private chunk, which by its letters' case an editor drops when it changes the picture.

type Item = tuple[int, Place, str]  # Its number, the picture, and the result's name.
type Outcome = tuple[int, str | None]  # The number, and why the picture gave nothing.


@dataclass(frozen=True)
class Conversion(bulk.Work[Item, Outcome]):
    cores: ClassVar[int] = _MOST_LANES
    out: Place

    @abstractmethod
    def identity(self) -> object:
        """All that a result depends on, beside its picture."""

    @abstractmethod
    def make(self, file: Path) -> Image.Image: ...

    def do(self, chunk: Sequence[Item], threads: int, report: Callable[[Outcome], object]) -> None:
        if (lanes := min(threads, len(chunk), _MOST_LANES)) == 1:
            for item in chunk:
                report(self._try(item))
            return
        with ThreadPoolExecutor(lanes) as pool:
            for outcome in pool.map(self._try, chunk):
                report(outcome)

    def _try(self, item: Item) -> Outcome:
        number, source, name = item
        with transfer.borrowed(source) as file, _ALONE if images.pixels_in(file) > _HUGE_PIXELS else nullcontext():
            try:
                self._convert(file, self.out / name)
            except InkmillError as error:
                return number, str(error)
        return number, None

    def _convert(self, file: Path, target: Place) -> None:
        with suppress(OSError):  # There is no such result yet, or it is something else.
            former: Any = Image.open(io.BytesIO(target.read_bytes()), formats=["PNG"])
            if (_NOTE, self._origin(file)) in former.private_chunks:
                return
        picture, notes = self.make(file), PngInfo()
        notes.add(_NOTE, self._origin(file))
        storage.write(target, images.to_png(picture, notes))

    def _origin(self, file: Path) -> bytes:
        return transfer.key(__version__, self.identity(), transfer.content_hash(file)).encode()


@cache
def illustrator(model: Place) -> Illustrator:
    from inkmill.located import Located
    from inkmill.pipelines.illustrate import Illustrator

    return Illustrator(Located(transfer.cached(model)))


@dataclass(frozen=True)
class Illustrating(Conversion):
    many: ClassVar[int] = 1000
    model: Place
    code: list[float]
    strength: float
    detail: int | None
    size: int | None
    kind: Literal["illustrate"] = "illustrate"

    @property
    def wants_gpu(self) -> bool:
        return True

    def identity(self) -> object:
        return illustrator(self.model).manifest.weights_digest, self.code, self.strength, self.detail, self.size

    def make(self, file: Path) -> Image.Image:
        model = illustrator(self.model)
        return model.illustrate(file, latent=self.code, strength=self.strength, detail=self.detail, size=self.size)


@cache
def sketcher(method: str) -> Method:
    from inkmill.labels import sketchers

    return sketchers.choose(method)


@dataclass(frozen=True)
class Sketching(Conversion):
    many: ClassVar[int] = 1000
    method: str
    kind: Literal["sketch"] = "sketch"

    @property
    def wants_gpu(self) -> bool:
        return self.method != "default"

    def identity(self) -> object:
        return sketcher(self.method).identity

    def make(self, file: Path) -> Image.Image:
        return sketcher(self.method).render(images.decode(file))


@cache
def _mapper(palette: tuple[str, ...], space: Space) -> ColourMapper:
    from inkmill.labels import colour_maps, palettes

    return colour_maps.ColourMapper(palettes.from_hex(list(palette)), space)


@dataclass(frozen=True)
class Colouring(Conversion):
    many: ClassVar[int] = 5000
    palette: tuple[str, ...]
    space: Space
    kind: Literal["colors"] = "colors"

    def identity(self) -> object:
        return self.palette, self.space

    def make(self, file: Path) -> Image.Image:
        return _mapper(self.palette, self.space).colour_map(images.decode(file))


class Task(BaseModel, frozen=True):
    """As JSON, it is what a job is asked to do."""

    work: Annotated[Illustrating | Sketching | Colouring, Field(discriminator="kind")]
    items: list[Item]

    def run(self, watch: Watcher) -> dict[int, str]:
        """Returns why each picture that gave nothing did so."""
        failed, done = dict[int, str](), 0

        def count(outcome: Outcome) -> None:
            nonlocal done
            done += 1
            if outcome[1]:
                failed[outcome[0]] = outcome[1]
            watch({"kind": "converting", "done": done, "total": len(self.items)})

        chunks = [self.items[first : first + _CHUNK] for first in range(0, len(self.items), _CHUNK)]
        folders = {source.parent for _, source, _ in self.items if isinstance(source, Path)}
        bulk.run(self.work, chunks, [*folders], self.work.out, count, watch)
        return dict(sorted(failed.items()))
