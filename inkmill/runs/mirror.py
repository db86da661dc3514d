"""Copying a run's record to MLflow. The record is the truth, so a server that is down costs nothing but delay."""

from itertools import batched, groupby

from inkmill import storage
from inkmill.engine.folder import RunFolder
from inkmill.events import Event
from inkmill.tracking import Tracking


class Mirror:
    def __init__(self, tracking: Tracking, run_id: str, folder: RunFolder) -> None:
        self.tracking, self.run_id, self.folder = tracking, run_id, folder
        self._cursor = folder.path / f"mirrored-{run_id}"

    def catch_up(self) -> None:
        offset = int(self._cursor.read_bytes()) if self._cursor.exists() else 0
        for chunk in batched(self.folder.record.since(offset), 200, strict=False):
            for stage, events in groupby((event for event, _ in chunk), lambda event: event.get("stage", "")):
                self._log(stage, list(events))
            storage.write(self._cursor, str(chunk[-1][1]).encode())

    def _log(self, stage: str, events: list[Event]) -> None:
        """A named stage has a child run of its own."""
        run_id = self.tracking.child_run(self.run_id, stage) if stage else self.run_id
        self.tracking.log(run_id, events)
        for event in events:
            if event["kind"] == "assessment":
                self.tracking.log_file(run_id, self.folder.of_stage(stage).samples(event["step"]), "samples")
            elif stage and event["kind"] == "start":
                self.tracking.continue_run(run_id, {})
            elif stage and event["kind"] == "end":
                self.tracking.end_run(run_id, "FINISHED" if event["finished"] else "KILLED")

    def end(self, status: str) -> None:
        for child in self.tracking.children(self.run_id):
            if child.status == "RUNNING":
                self.tracking.end_run(child.run_id, status)
        self.tracking.end_run(self.run_id, status)
