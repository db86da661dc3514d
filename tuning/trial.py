"""One trial: a run for each seed, each scored on the whole exam. PyTorch loads only in the trial's process."""

import gc
import traceback
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.util.placement_group import PlacementGroup

from inkmill.engine import stages
from inkmill.engine.folder import RunFolder
from inkmill.errors import DivergedError, InkmillError
from inkmill.pretrained import find_vgg
from inkmill.recipes import Materials
from inkmill.runs.job import Job, Resources
from inkmill.sweeps.ledger import SweepFolder, curve_point

_TAG_BYTES = 2**21


def attempt(assignment: dict[str, Any]) -> None:
    folder, number = SweepFolder(Path(assignment["folder"])), assignment["number"]
    if folder.stop.exists():
        return
    own = folder.trial(number)
    try:
        outcome = _Attempt(folder, number, assignment["cpus"], assignment["gpus"]).run()
    except DivergedError as error:
        outcome = {"status": "diverged", "reason": str(error).partition(";")[0]}  # Its mend is for `train`.
    except InkmillError as error:
        outcome = {"status": "failed", "reason": str(error)}
    except Exception as error:  # One trial's fault, such as a worker that is killed, must not end the others.
        (own.path / "error.txt").write_text(traceback.format_exc(), encoding="utf-8")
        outcome = {"status": "failed", "reason": f"{type(error).__name__}; see {own.path / 'error.txt'}"}
    gc.collect()  # A recipe's phases refer back to it, and this process goes on to the next trial.
    if outcome:
        for checkpoint in own.path.rglob(own.run(0).checkpoint.name):
            checkpoint.unlink()
        own.update(**outcome)


def _tag(number: int) -> int:
    """Ray Train's placement groups have no names, so each trial's workers reserve a token amount of memory."""
    return _TAG_BYTES + number


def free_workers(number: int) -> None:
    for key, group in ray.util.placement_group_table().items():
        if any(bundle.get("memory") == _tag(number) for bundle in group["bundles"].values()):
            ray.util.remove_placement_group(PlacementGroup(ray.PlacementGroupID.from_hex(key)))


class _Attempt:
    def __init__(self, folder: SweepFolder, number: int, cpus: int, gpus: float) -> None:
        self.folder, self.number, self.cpus, self.gpus = folder, number, cpus, gpus
        self.sweep, self.own = folder.read(), folder.trial(number)
        self.device = "cuda" if gpus and self.sweep.plan.workers == 1 else "cpu"

    def run(self) -> dict[str, Any]:
        """What to record. Nothing, if the sweep is interrupted."""
        from inkmill.sweeps.marking import Marker

        plan = self.sweep.plan
        config = plan.config(self.own.read().point)
        data, digest = plan.source(self.sweep.prepared).prepare(config, lambda event: None)
        materials = Materials(data, find_vgg(), self.folder.init if plan.init else None)
        marker = Marker(self.sweep, self.device, self.cpus * plan.workers)
        for repeat in range(plan.seeds):
            run, seeded = self.own.run(repeat), config.model_copy(update={"seed": config.seed + repeat})
            resources = Resources(workers=plan.workers)
            Job(
                name=self.sweep.name, config=seeded, materials=materials, data_digest=digest, resources=resources
            ).write(run)
            self._train(run, is_judged=repeat == 0)
            end = stages.endings(run)[-1]
            finished = end["finished"] and end["last_stage"]
            if not (finished or self.own.outrun.exists()):
                return {}
            if repeat == 0:
                marker.draw_samples(run.bundle(end), self.own.samples)
            if not finished:
                reason = f"at {(repeat + end['total']['progress']) / plan.seeds:.0%}"
                return {"status": "stopped", "score": self.own.curve()[-1][1], "reason": reason}
            marker.mark(run.bundle(end))
        return {"status": "finished"} | marker.outcome()

    def _train(self, run: RunFolder, is_judged: bool) -> None:
        """Training runs in a thread, while this one passes scores up and requests to stop down."""
        from trainers import driver, worker

        workers = self.sweep.plan.workers
        each = {"CPU": self.cpus, "GPU": self.gpus, "memory": _tag(self.number)}
        train = (
            partial(driver.fit, run, workers, each)
            if workers > 1
            else partial(worker.train, run, self.device, self.cpus)
        )
        run.stop.unlink(missing_ok=True)
        offset = start = run.record.end()
        with ThreadPoolExecutor(1) as pool:
            training = pool.submit(train)
            while not wait([training], 0.05).done:
                for event, after in run.record.since(offset):
                    offset = after
                    if is_judged and (point := curve_point(event)):
                        tune.report({"progress": point[0], "score": point[1]})
                if self.own.outrun.exists() or self.folder.stop.exists():
                    run.stop.touch()
        for event, _ in run.record.since(start):
            if event["kind"] == "error":
                raise (DivergedError if event["diverged"] else InkmillError)(event["message"])
        training.result()
