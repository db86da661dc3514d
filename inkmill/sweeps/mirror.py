"""A sweep in MLflow: a child run for each trial. Only the command writes them, so a trial that dies is closed too."""

import time

from inkmill import storage
from inkmill.runs.mirror import Mirror
from inkmill.sweeps.ledger import Status, SweepFolder, Trial
from inkmill.tracking import Tracking

_STATUSES: dict[Status, str] = {
    "finished": "FINISHED",
    "stopped": "KILLED",
    "unfinished": "KILLED",
    "diverged": "FAILED",
    "failed": "FAILED",
}


class SweepMirror:
    def __init__(self, tracking: Tracking, folder: SweepFolder) -> None:
        self.tracking, self.folder, self.sweep = tracking, folder, (sweep := folder.read())
        plan = sweep.plan
        parameters = {"train": plan.train, "seeds": plan.seeds, "data_digest": sweep.data_digest}
        tags = {"trials": plan.count(), "workers": plan.workers}
        self.run_id = tracking.open_run(sweep.run_id, sweep.name, plan.keys | plan.searched() | parameters, tags)
        if self.run_id != sweep.run_id:
            folder.write(sweep.model_copy(update={"run_id": self.run_id}))
        self._copied = set[int]()
        self._run_ids: dict[int, str] = {}

    def run_of(self, trial: Trial) -> str:
        if trial.number not in self._run_ids:
            parameters = self.sweep.plan.config(trial.point).flat() | self.sweep.plan.values(trial.point)
            self._run_ids[trial.number] = self.tracking.child_run(self.run_id, f"trial-{trial.number}", parameters)
        return self._run_ids[trial.number]

    def catch_up(self, *, closing: bool = False) -> None:
        for trial in self.folder.trials():
            if trial.number in self._copied:
                continue
            if not (mark := self.folder.trial(trial.number).path / f"mirrored-{self.run_id}").exists():
                self._copy(trial, closing)
            if trial.status != "unfinished":
                storage.write(mark)
                self._copied.add(trial.number)

    def _copy(self, trial: Trial, closing: bool) -> None:
        """With several seeds, each has a run of its own under the trial's."""
        tracking, run_id, seeds = self.tracking, self.run_of(trial), self.sweep.plan.seeds
        ends, status = closing or trial.status != "unfinished", _STATUSES[trial.status]
        tracking.continue_run(run_id, {"status": trial.status} | ({"reason": trial.reason} if trial.reason else {}))
        runs = [run for repeat in range(seeds) if (run := self.folder.trial(trial.number).run(repeat)).job.exists()]
        for run in runs:
            mirror = Mirror(tracking, tracking.child_run(run_id, run.path.name) if seeds > 1 else run_id, run)
            mirror.catch_up()
            if ends:
                mirror.end(status if run is runs[-1] else "FINISHED")
        if trial.score is not None:
            event = {"time": time.time(), "step": trial.number, "figures": {"score": trial.score}}
            tracking.log(self.run_id, [event])
            tracking.log(run_id, [event | {"step": 0, "figures": trial.figures | {"score": trial.score}}])
        if ends:
            tracking.end_run(run_id, status)
