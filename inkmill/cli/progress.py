"""Showing a run's events: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from inkmill.cli.output import note, printable

_LOG_SECONDS = 20


class Display:
    def __init__(self, bar: Progress) -> None:
        self.bar = bar
        self.task = bar.add_task("", total=1, visible=False, status="")
        self.logged = time.monotonic()
        self.start: dict[str, Any] = {}
        self.title = ""

    def show(self, title: str, share: float, status: str) -> None:
        self.bar.update(self.task, description=printable(title), completed=share, status=status, visible=share < 1)
        if self.bar.disable and time.monotonic() - self.logged >= _LOG_SECONDS:
            self.logged = time.monotonic()
            note(f"{title}: {share:.0%}, {status}")

    def __call__(self, event: dict[str, Any]) -> None:
        match event:
            case {"kind": "notice", "text": text}:
                note(text)
            case {"kind": "preparing", "source": source, "done": done, "total": total}:
                self.show(f"Reading {source.name}", done / total, f"{done} of {total} files")
            case {"kind": "prepared", "source": source, "manifest": manifest}:
                for skipped in manifest.skipped:
                    note(f"skipped {skipped.file}: {skipped.reason}")
                note(f"{source}: {manifest.pictures} pictures, {manifest.held_out} of them held out")
            case {"kind": "converting", "done": done, "total": total}:
                self.show("Drawing", done / total, f"{done} of {total} pictures")
            case {"kind": "labelling", "done": done, "total": total}:
                self.show("Labelling", done / total, f"{done} of {total} pictures")
            case {"kind": "trials", "ended": ended, "running": running, "total": total}:
                self.show("Sweeping", ended / total, f"{ended} of {total} trials have ended, {running} running")
            case {"kind": "start", "stage": stage, "step": step, "workers": workers, "compute": compute}:
                for file in event["damaged"]:
                    note(f"warning: {file} is damaged, so training goes on from the checkpoint before it")
                self.start, self.title = event["total"], f"Training the {stage}" if stage else "Training"
                note(f"{self.title} from step {step} on {workers} worker{'s' * (workers > 1)} ({compute})")
            case {"kind": "figures", "step": step, "total": {"progress": progress, "seconds": seconds}} if self.start:
                gained = progress - self.start["progress"]
                left = (seconds - self.start["seconds"]) * (1 - progress) / gained if gained > 0 else 0
                self.show(self.title, progress, f"step {step}, {timedelta(seconds=round(max(0, left)))} left")
            case {"kind": "assessment", "step": step, "alarm": str(alarm)}:
                note(f"warning: the model has collapsed at step {step}: {alarm}")
            case {"kind": "end", "model": "best", "best_step": step}:
                note(f"warning: keeping the best model, from step {step}, in place of the last")


@contextmanager
def display() -> Iterator[Display]:
    console = Console(stderr=True)
    texts = [TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[status]}")]
    columns = (texts[0], BarColumn(), TaskProgressColumn(), texts[1])
    quiet = not console.is_terminal
    bar = Progress(
        *columns, console=console, transient=True, disable=quiet, refresh_per_second=2, redirect_stdout=False
    )
    bar.start()
    try:
        yield Display(bar)
    finally:
        bar.live.stop()
