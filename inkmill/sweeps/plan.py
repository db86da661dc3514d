"""What a sweep is asked to search, and the config of each point in it."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Annotated, Any

from pydantic import BaseModel, Field, PositiveInt

from inkmill import config
from inkmill.errors import InkmillError
from inkmill.hardware import Allotment, Hardware
from inkmill.places import Place
from inkmill.recipes.configs import Kind, RecipeConfig
from inkmill.runs.data import CharacterData, IllustratorData
from inkmill.runs.job import Resources
from inkmill.sweeps.space import Dimension, Point

MOST_TRIALS = 1000
DEFAULT_TRIALS = 12
# Each kind's data options: those that it needs, and the others.
DATA: dict[Kind, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "illustrator": (("photos", "art"), ()),
    "characters": (("images",), ("unlabelled", "sketches", "colors")),
}
_ASSESSMENTS = {"illustrator": 4, "characters": 8}  # Four in the last stage of each default.
_SIDE_BY_SIDE = 4  # Trials on a large machine, by default. With more, the search would learn from too few.


class Settings(BaseModel, frozen=True, allow_inf_nan=False):
    """The keys of a sweep file that are not config keys, but for its data and its search."""

    train: Kind
    trials: Annotated[int, Field(ge=1, le=MOST_TRIALS)] | None = None
    seeds: Annotated[int, Field(ge=1, le=20)] = 1
    grace: Annotated[float, Field(ge=0.01, le=1)] | None = None  # The share of its budget that every trial gets.
    workers: PositiveInt = 1
    cpus: PositiveInt | None = None
    gpus: Annotated[float, Field(ge=0, le=1)] | None = None
    accelerator: str | None = None
    parallel: PositiveInt | None = None  # Trials at once.
    init: str | None = None


class Plan(Settings, frozen=True):
    data: dict[str, Place]
    keys: Point  # Those that are fixed. Here `preset` counts as one.
    search: dict[str, Dimension]
    inherited: dict[str, Any] = {}  # From the `init` model.

    def config(self, point: Point) -> RecipeConfig:
        fixed, own = ({key: layer[key] for key in layer if key != "preset"} for layer in (self.keys, point))
        preset = config.gather(self.train, self.preset(point))[0]
        if self.inherited:
            from inkmill.runs import init

            preset = init.reshaped(preset, self.inherited, [fixed, own])
        scoring = {"assessments": _ASSESSMENTS[self.train], "assess_steps": 1}
        return config.resolve(self.train, preset, scoring, fixed, own)

    def preset(self, point: Point) -> str | None:
        name = (self.keys | point).get("preset")
        return str(name) if name else None

    @property
    def resources(self) -> Resources:
        return Resources(workers=(self.workers, self.workers))

    def searched(self) -> dict[str, Any]:
        return {f"search.{key}": {own.form: own.values} for key, own in self.search.items()}

    def largest_size(self) -> int:
        sizes = self.search["size"].values if "size" in self.search else []
        return max([self.config({}).size, *(int(float(str(value))) for value in sizes)])

    def values(self, point: Point) -> Point:
        """Of the searched keys, as they take effect. The defaults' point is empty."""
        flat = self.config(point).flat() | {"preset": self.preset(point) or "default"}
        return {key: flat.get(key) for key in self.search}

    def source(self, prepared: Mapping[str, Place] = {}) -> IllustratorData | CharacterData:
        data = {**self.data, **prepared}
        if self.train == "illustrator":
            return IllustratorData(data["photos"], data["art"])
        return CharacterData.of(**data)

    def examined(self, prepared: Mapping[str, Place]) -> tuple[Place, ...]:
        return tuple(prepared[key] for key in DATA[self.train][0])

    def grid(self) -> list[Point]:
        """Without a grid, one empty point."""
        axes = {key: own.values for key, own in self.search.items() if own.form == "grid"}
        if (count := math.prod(map(len, axes.values()))) >= MOST_TRIALS:
            raise InkmillError(f"the grid has {count} points, and a sweep at most {MOST_TRIALS} trials; use `choice`")
        return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]

    @property
    def only_grid(self) -> bool:
        return all(own.form == "grid" for own in self.search.values())

    def count(self) -> int:
        """Of trials, with the defaults'."""
        grid = self.grid()
        if self.only_grid:
            least = len({tuple(self.config(point).flat().items()) for point in ({}, *grid)})
        else:
            least = 1 + len(grid) * bool(grid[0])
        if self.trials and self.trials < least:
            raise InkmillError(f"trials={self.trials} cannot cover the grid and the defaults; give {least} or more")
        return least if self.only_grid else self.trials or max(least, DEFAULT_TRIALS)

    def first_rung(self) -> float:
        """By default a quarter into the last stage: before it, a score misses keys that act only there."""
        return self.grace or 1 - 0.75 * [*self.config({}).stages.values()][-1]

    def share_out(self, hardware: Hardware) -> tuple[Allotment, int]:
        """A trial's workers, and how many trials run at once. A cluster is asked for what it may not have yet."""
        gpus = min(1, hardware.gpus + hardware.clustered) if self.gpus is None else self.gpus
        if self.workers > 1 and 0 < gpus < 1:
            raise InkmillError("the workers of one trial cannot share a GPU; set gpus=1, or workers=1")
        wanted = hardware.fitting(1, gpus) if gpus else (self.parallel or _SIDE_BY_SIDE) * self.workers
        sizes = range(hardware.most_cores, 1, -1) if wanted else ()
        cpus = self.cpus or next((size for size in sizes if hardware.fitting(size, gpus) >= wanted), 1)
        room = hardware.fitting(cpus, gpus, self.accelerator) // self.workers
        allotment = Allotment(self.workers, self.workers, cpus, gpus, self.accelerator)
        if not (room or hardware.clustered):
            raise InkmillError(
                f"a trial needs {allotment} and this machine has {hardware}; lower workers, cpus or gpus"
            )
        at_once = self.parallel or room or _SIDE_BY_SIDE
        return allotment, at_once if hardware.clustered else min(at_once, room)
