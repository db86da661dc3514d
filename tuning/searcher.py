"""Handing Tune its trials: first any that an interruption left, then those that Optuna suggests."""

from typing import Any

from ray.tune import search

from inkmill import storage
from inkmill.sweeps import study
from inkmill.sweeps.ledger import SweepFolder, Trial
from inkmill.sweeps.standings import Standings


class Searcher(search.Searcher):
    def __init__(self, folder: SweepFolder) -> None:
        super().__init__()
        self.folder, self.plan = folder, folder.read().plan
        self.left = [trial.number for trial in folder.trials() if trial.status == "unfinished"]

    def suggest(self, trial_id: str) -> Any:
        if self.folder.stop.exists():
            return self.FINISHED
        if self.left:
            return {"number": self.left.pop(0)}
        if len(trials := self.folder.trials()) >= self.plan.count():
            return self.FINISHED
        point = study.next_point(self.plan, trials, Standings(self.folder).ranking)
        if point is None:
            storage.write(self.folder.exhausted)
            return self.FINISHED
        self.folder.trial(len(trials)).write(Trial(number=len(trials), point=point))
        return {"number": len(trials)}

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        """The trial has written its outcome to the folder."""
