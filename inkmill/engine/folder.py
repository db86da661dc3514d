"""The files of one run."""

from dataclasses import dataclass
from pathlib import Path

from inkmill import storage
from inkmill.engine.record import PagedRecord, Record
from inkmill.events import Event
from inkmill.places import Place, Remote

_CHECKPOINTS = "checkpoint-*.safetensors"


@dataclass(frozen=True)
class RunFolder:
    """Each stage has its own checkpoints, bundles and samples. The other files belong to the whole run."""

    path: Place
    stage: str = ""

    def of_stage(self, stage: str) -> RunFolder:
        return RunFolder(self.path, stage)

    def all_checkpoints(self) -> list[Place]:
        return [*self.path.glob(_CHECKPOINTS), *self.path.glob(f"*/{_CHECKPOINTS}")]

    def checkpoints(self) -> list[Place]:
        """The stage's, newest first."""
        return sorted((self.path / self.stage).glob(_CHECKPOINTS), key=lambda file: file.name, reverse=True)

    def checkpoint(self, step: int) -> Place:
        return self.path / self.stage / _CHECKPOINTS.replace("*", f"{step:09d}")

    @property
    def last(self) -> Place:
        return self.path / self.stage / "last"

    @property
    def best(self) -> Place:
        return self.path / self.stage / "best"

    def bundle(self, end: Event) -> Place:
        """The model that a stage's `end` event chose."""
        stage = self.of_stage(end.get("stage", ""))
        return stage.best if end["model"] == "best" else stage.last

    @property
    def record(self) -> Record | PagedRecord:
        return (
            PagedRecord(self.path / "record") if isinstance(self.path, Remote) else Record(self.path / "record.jsonl")
        )

    @property
    def job(self) -> Place:
        return self.path / "job.json"

    @property
    def init(self) -> Place:
        """A copy of the bundle that the run started from."""
        return self.path / "init"

    @property
    def stop(self) -> Place:
        """While this file exists, the run is asked to save and end."""
        return self.path / "stop"

    @property
    def log(self) -> Path:
        return storage.log_in(self.path)

    def samples(self, step: int) -> Place:
        return self.path / "samples" / self.stage / f"step-{step:07d}.png"
