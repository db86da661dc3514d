"""ASHA, which asks a trial to end instead of killing it.

Tune would kill it, and a killed Ray Train run keeps its placement group, which hangs the sweep. A trial that ends by
itself frees its workers, and leaves a model for the report.
"""

from types import SimpleNamespace
from typing import Any

from ray.tune.experiment import Trial
from ray.tune.schedulers import ASHAScheduler, FIFOScheduler

from inkmill import storage
from inkmill.sweeps.ledger import SweepFolder


class Halving(FIFOScheduler):
    def __init__(self, folder: SweepFolder) -> None:
        super().__init__()
        self.folder, grace = folder, round(1000 * folder.read().plan.first_rung())
        self.asha = ASHAScheduler("permille", "score", "max", 1000, grace, reduction_factor=2, stop_last_trials=False)
        for trial in folder.trials():
            for progress, score in folder.trial(trial.number).curve():
                self._falls_behind(trial.number, progress, score)

    def _falls_behind(self, number: int, progress: float, score: float) -> bool:
        # Tune's ids change with a resume, and our numbers do not.
        controller: Any = None
        trial: Any = SimpleNamespace(trial_id=number)
        self.asha.on_trial_add(controller, trial)
        result = {"permille": round(1000 * progress), "score": score}
        return progress < 1 and self.asha.on_trial_result(controller, trial, result) == self.STOP

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        number = trial.config["number"]
        # The defaults always finish, since the others are measured against them.
        if "score" in result and self._falls_behind(number, result["progress"], result["score"]) and number:
            storage.write(self.folder.trial(number).outrun)
        return self.CONTINUE
