"""One trial: a run for each seed, each scored on the whole exam. PyTorch loads only in the trial's process."""

import gc
import math
import os
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from typing import Any

import ray
from ray import tune
from ray.util.placement_group import PlacementGroup

from cluster.room import require_visible
from inkmill import storage, transfer
from inkmill.engine import stages
from inkmill.engine.folder import RunFolder
from inkmill.errors import DivergedError, InkmillError
from inkmill.events import unwatched
from inkmill.hardware import Allotment
from inkmill.places import place
from inkmill.pretrained import VGG_VARIABLE
from inkmill.recipes import Materials
from inkmill.runs.job import Job
from inkmill.sweeps.ledger import SweepFolder, curve_point

_TAG_BYTES = 2**21


def attempt(assignment: dict[str, Any]) -> None:
    folder, number = SweepFolder(place(assignment["folder"])), assignment["number"]
    require_visible(folder.path / storage.MANIFEST)
    if folder.stop.exists():
        return
    own = folder.trial(number)
    free_workers(number)  # Of a life that was cut short.
    try:
        outcome = _Attempt(folder, number, assignment["allotment"]).run()
    except DivergedError as error:
        outcome = {"status": "diverged", "reason": str(error).partition(";")[0]}  # Its mend is for `train`.
    except InkmillError as error:
        outcome = {"status": "failed", "reason": str(error)}
    except Exception as error:  # One trial's fault, such as a lack of memory, must not end the others.
        storage.write(own.path / "error.txt", traceback.format_exc().encode(errors="replace"))
        outcome = {"status": "failed", "reason": f"{type(error).__name__}; see {own.path / 'error.txt'}"}
    gc.collect()  # A recipe's phases refer back to it, and this process goes on to the next trial.
    if outcome:
        for run in own.path.glob("run-*"):
            for checkpoint in RunFolder(run).all_checkpoints():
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
    def __init__(self, folder: SweepFolder, number: int, allotment: Allotment) -> None:
        self.folder, self.number, self.cpus = folder, number, allotment.cpus
        self.allotment = replace(allotment, wait_seconds=math.inf)  # Its turn comes when another trial ends.
        self.sweep, self.own = folder.read(), folder.trial(number)
        self.device = "cuda" if allotment.gpus and self.sweep.plan.workers == 1 else "cpu"

    def run(self) -> dict[str, Any]:
        """What to record. Nothing, if the sweep is interrupted."""
        from inkmill.sweeps.marking import Marker

        plan = self.sweep.plan
        config = plan.config(self.own.read().point)
        data, digest = plan.source(self.sweep.prepared).prepare(config, unwatched)
        materials = Materials(data, place(os.environ[VGG_VARIABLE]), self.folder.init if plan.init else None)
        marker = Marker(self.sweep, self.device, self.cpus * plan.workers)
        for repeat in range(plan.seeds):
            run, seeded = self.own.run(repeat), config.model_copy(update={"seed": config.seed + repeat})
            Job(
                name=self.sweep.name, config=seeded, materials=materials, data_digest=digest, resources=plan.resources
            ).write(run)
            self._train(run, is_judged=repeat == 0)
            if not (ends := stages.endings(run)):  # It was stopped while it waited for workers.
                return {}
            end = ends[-1]
            finished = end["finished"] and end["last_stage"]
            if not (finished or self.own.outrun.exists()):
                return {}
            if repeat == 0:
                marker.draw_samples(transfer.cached(run.bundle(end)), self.own.samples)
            if not finished:
                reason = f"at {(repeat + end['total']['progress']) / plan.seeds:.0%}"
                return {"status": "stopped", "score": self.own.curve()[-1][1], "reason": reason}
            marker.mark(transfer.cached(run.bundle(end)))
        return {"status": "finished"} | marker.outcome()

    def _train(self, run: RunFolder, is_judged: bool) -> None:
        """Training runs in a thread, while this one passes scores up and requests to stop down."""
        from trainers import driver, worker

        stop = threading.Event()
        train = (
            partial(driver.fit, run, self.allotment, unwatched, stop, {"memory": _tag(self.number)})
            if self.allotment.most > 1
            else partial(worker.train, run, self.device, self.cpus)
        )
        run.stop.unlink(missing_ok=True)
        offset = run.record.end()
        with ThreadPoolExecutor(1) as pool:
            training = pool.submit(train)
            while not wait([training], storage.pace(run.path)).done:
                for event, after in run.record.since(offset):
                    offset = after
                    if is_judged and (point := curve_point(event)):
                        tune.report({"progress": point[0], "score": point[1]})
                if not stop.is_set() and (self.own.outrun.exists() or self.folder.stop.exists()):
                    stop.set()
                    storage.write(run.stop)
        training.result()
