"""The files of a sweep and of its trials. They are the truth: the search, MLflow and the report all read them."""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from inkmill import storage
from inkmill.engine.folder import RunFolder
from inkmill.events import Event
from inkmill.places import Place
from inkmill.sweeps.plan import Plan
from inkmill.sweeps.space import Point

FORMAT = 1

type Status = Literal["finished", "stopped", "unfinished", "diverged", "failed"]


class Sweep(BaseModel, frozen=True):
    format: Literal[1] = 1
    name: str
    plan: Plan
    prepared: dict[str, Place]  # By data option.
    data_digest: str
    judge: str  # What scores, in words.
    run_id: str | None = None  # MLflow's.


class Trial(BaseModel, frozen=True):
    number: int  # 0 has the defaults.
    point: Point
    status: Status = "unfinished"
    reason: str | None = None
    score: float | None = None  # A stopped trial has the last that training gave itself.
    margin: float | None = None
    seed_scores: list[float] = []
    figures: dict[str, float] = {}


@dataclass(frozen=True)
class TrialFolder:
    path: Place

    def read(self) -> Trial:
        return Trial.model_validate_json((self.path / "trial.json").read_bytes())

    def write(self, trial: Trial) -> None:
        storage.write_json(self.path / "trial.json", trial)

    def update(self, **changes: object) -> None:
        self.write(self.read().model_copy(update=changes))

    def run(self, repeat: int) -> RunFolder:
        return RunFolder(self.path / f"run-{repeat}")

    def curve(self) -> list[tuple[float, float]]:
        """The first run's progress and score at each assessment."""
        return [point for event, _ in self.run(0).record.since(0) if (point := curve_point(event))]

    @property
    def outrun(self) -> Place:
        """It exists once ASHA has asked the trial to end."""
        return self.path / "outrun"

    @property
    def samples(self) -> Place:
        return self.path / "samples.png"


def curve_point(event: Event) -> tuple[float, float] | None:
    return (event["total"]["progress"], event["figures"]["held_out/score"]) if event["kind"] == "assessment" else None


@dataclass(frozen=True)
class SweepFolder:
    path: Place
    _ended: dict[int, Trial] = field(default_factory=dict, compare=False)  # These never change, and reading costs.

    def read(self) -> Sweep:
        return storage.read_manifest(self.path, Sweep, FORMAT, "sweep")

    def write(self, sweep: Sweep) -> None:
        storage.write_json(self.path / storage.MANIFEST, sweep)

    def trial(self, number: int) -> TrialFolder:
        return TrialFolder(self.path / "trials" / str(number))

    def trials(self) -> list[Trial]:
        found: list[Trial] = []
        with suppress(FileNotFoundError):
            for number in count():
                found.append(self._ended.get(number) or self.trial(number).read())
                if found[-1].status != "unfinished":
                    self._ended[number] = found[-1]
        return found

    def is_complete(self) -> bool:
        sweep, trials = self.read(), self.trials()
        begun = self.exhausted.exists() or len(trials) >= sweep.plan.count()
        return begun and all(trial.status != "unfinished" for trial in trials)

    @property
    def stop(self) -> Place:
        """While this file exists, the sweep is asked to save and end."""
        return self.path / "stop"

    @property
    def exhausted(self) -> Place:
        """It exists once the space holds no more points."""
        return self.path / "exhausted"

    @property
    def init(self) -> Place:
        """A copy of the bundle that every trial starts from."""
        return self.path / "init"

    @property
    def log(self) -> Path:
        return storage.log_in(self.path)

    @property
    def inputs(self) -> Place:
        """What each trial's samples are drawn from."""
        return self.path / "inputs.png"

    @property
    def report(self) -> Place:
        return self.path / "report.html"

    @property
    def table(self) -> Place:
        return self.path / "trials.csv"
