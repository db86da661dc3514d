"""Running a sweep's trials on Ray Tune. The sweep's folder holds all state, so Tune's pickles are never restored."""

from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.experiment import Trial as TuneTrial

from cluster.room import await_room
from inkmill.events import Watcher
from inkmill.hardware import Hardware
from inkmill.sweeps.ledger import SweepFolder
from tuning.halving import Halving
from tuning.searcher import Searcher
from tuning.trial import attempt, free_workers

_LIVES = 3  # A trial whose process or node dies goes on from its checkpoint, until the last.


class Undertaker(tune.Callback):
    """A trial whose process has died can neither say so nor free its workers."""

    def __init__(self, folder: SweepFolder) -> None:
        self.folder = folder

    def on_trial_error(self, iteration: int, trials: list[TuneTrial], trial: TuneTrial, **info: Any) -> None:
        own = self.folder.trial(trial.config["number"])
        if own.read().status == "unfinished":
            own.update(status="failed", reason=f"its process ended unexpectedly {_LIVES} times")
        free_workers(trial.config["number"])


def drive(folder: SweepFolder, hardware: Hardware, watch: Watcher) -> None:
    allotment, at_once = folder.read().plan.share_out(hardware)
    if not await_room(allotment, watch, folder.stop.exists):
        return
    # With several workers, the trial's own process only waits. If it held a core, they might never start.
    own: dict[str, float] = allotment.each if allotment.most == 1 else {"CPU": 0, "memory": 2**20}
    tune.Tuner(
        tune.with_resources(attempt, tune.PlacementGroupFactory([own])),
        param_space={"folder": str(folder.path), "allotment": allotment},
        tune_config=tune.TuneConfig(
            search_alg=Searcher(folder),
            scheduler=Halving(folder),
            num_samples=-1,
            max_concurrent_trials=at_once,
            reuse_actors=True,  # PyTorch and the scoring network load once.
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            "sweep",
            str(Path.cwd()),
            callbacks=[Undertaker(folder)],
            verbose=0,
            failure_config=tune.FailureConfig(max_failures=_LIVES - 1),
        ),
    ).fit()
