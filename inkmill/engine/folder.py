"""The files of one run."""

from dataclasses import dataclass
from pathlib import Path

from inkmill.engine.record import Event, Record


@dataclass(frozen=True)
class RunFolder:
    """Each stage has its own checkpoint, bundles and samples. The other files belong to the whole run."""

    path: Path
    stage: str = ""

    def of_stage(self, stage: str) -> RunFolder:
        return RunFolder(self.path, stage)

    @property
    def begun(self) -> bool:
        return any(self.path.glob(f"**/{self.checkpoint.name}"))

    @property
    def checkpoint(self) -> Path:
        return self.path / self.stage / "checkpoint.safetensors"

    @property
    def last(self) -> Path:
        return self.path / self.stage / "last"

    @property
    def best(self) -> Path:
        return self.path / self.stage / "best"

    def bundle(self, end: Event) -> Path:
        """The model that a stage's `end` event chose."""
        stage = self.of_stage(end.get("stage", ""))
        return stage.best if end["model"] == "best" else stage.last

    @property
    def record(self) -> Record:
        return Record(self.path / "record.jsonl")

    @property
    def job(self) -> Path:
        return self.path / "job.json"

    @property
    def init(self) -> Path:
        """A copy of the bundle that the run started from."""
        return self.path / "init"

    @property
    def stop(self) -> Path:
        """While this file exists, the run is asked to save and end."""
        return self.path / "stop"

    @property
    def log(self) -> Path:
        return self.path / "ray.log"

    def samples(self, step: int) -> Path:
        return self.path / "samples" / self.stage / f"step-{step:07d}.png"
