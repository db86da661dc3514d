"""The record of a run: JSON lines that the loop appends, and that MLflow and the progress bar follow."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

type Event = dict[str, Any]


class Reporter(Protocol):
    """The loop's only way out."""

    def __call__(self, kind: str, /, **details: Any) -> None: ...


class Record:
    def __init__(self, path: Path) -> None:
        self.path = path

    def __call__(self, kind: str, /, **details: Any) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"kind": kind, "time": time.time(), **details}) + "\n")

    def end(self) -> int:
        """The offset at which the next event will begin. A line that a crash cut short is closed first."""
        with self.path.open("a+b") as file:
            if file.tell():
                file.seek(-1, 2)
                if file.read() != b"\n":
                    file.write(b"\n")
            return file.tell()

    def since(self, offset: int) -> Iterator[tuple[Event, int]]:
        """Each whole event from a byte offset, with the offset after it."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(offset)
            while (line := file.readline()).endswith(b"\n"):
                with suppress(json.JSONDecodeError):
                    yield json.loads(line), file.tell()
