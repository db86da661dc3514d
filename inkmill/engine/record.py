"""The record of a run: JSON lines that the loop appends, and that MLflow and the progress bar follow."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, Protocol

from inkmill import storage
from inkmill.events import Event
from inkmill.places import Remote

_PAGE = 100


class Reporter(Protocol):
    """The loop's only way out."""

    def __call__(self, kind: str, /, **details: Any) -> None: ...


def _line(kind: str, details: dict[str, Any]) -> bytes:
    return f"{json.dumps({'kind': kind, 'time': time.time(), **details})}\n".encode()


class Record:
    def __init__(self, path: Path) -> None:
        self.path = path

    def __call__(self, kind: str, /, **details: Any) -> None:
        self.end()
        with self.path.open("ab") as file:
            file.write(_line(kind, details))

    def end(self) -> int:
        """The offset at which the next event will begin. A line that a crash cut short is closed first."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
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


class PagedRecord:
    """An object cannot be appended to, so the only writer replaces the last page. An offset counts events."""

    def __init__(self, folder: Remote) -> None:
        self.folder = folder

    def __call__(self, kind: str, /, **details: Any) -> None:
        number, lines = self._last_page()
        storage.write(self._file(number), b"".join([*lines, _line(kind, details)]))

    def end(self) -> int:
        number, lines = self._last_page()
        return number * _PAGE + len(lines)

    def since(self, offset: int) -> Iterator[tuple[Event, int]]:
        for number in count(offset // _PAGE):
            for after, line in enumerate(lines := self._lines(number), number * _PAGE + 1):
                if after > offset:
                    yield json.loads(line), after
            if len(lines) < _PAGE:
                return

    def _file(self, number: int) -> Remote:
        return self.folder / f"{number:06d}.jsonl"

    def _lines(self, number: int) -> list[bytes]:
        try:
            return self._file(number).read_bytes().splitlines(keepends=True)
        except FileNotFoundError:
            return []

    def _last_page(self) -> tuple[int, list[bytes]]:
        """The one with room for the next event."""
        number = max((int(file.stem) for file in self.folder.glob("[0-9]*.jsonl")), default=0)
        lines = self._lines(number)
        return (number, lines) if len(lines) < _PAGE else (number + 1, [])
