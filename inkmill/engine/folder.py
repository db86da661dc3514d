"""The files of one run."""

from dataclasses import dataclass
from pathlib import Path

from inkmill.engine.record import Record


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    @property
    def last(self) -> Path:
        return self.path / "last"

    @property
    def best(self) -> Path:
        return self.path / "best"

    @property
    def record(self) -> Record:
        return Record(self.path / "record.jsonl")

    @property
    def job(self) -> Path:
        return self.path / "job.json"

    @property
    def stop(self) -> Path:
        """While this file exists, the run is asked to save and end."""
        return self.path / "stop"

    @property
    def log(self) -> Path:
        return self.path / "ray.log"

    def samples(self, step: int) -> Path:
        return self.path / "samples" / f"step-{step:07d}.png"
