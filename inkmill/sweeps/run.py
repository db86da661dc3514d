"""From a plan to a report and a registered winner."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from inkmill import launch, storage
from inkmill.datasets.dataset import joint_digest
from inkmill.datasets.prepare import Watcher, open_or_prepare
from inkmill.engine import stages
from inkmill.errors import InkmillError
from inkmill.locate import locate, require_name
from inkmill.pretrained import VGG_VARIABLE, find_vgg
from inkmill.runs import history
from inkmill.runs.train import worker_variables
from inkmill.sweeps.ledger import Sweep, SweepFolder
from inkmill.sweeps.plan import Plan
from inkmill.sweeps.standings import Standings, scored

if TYPE_CHECKING:
    from inkmill.sweeps.mirror import SweepMirror

_FREE_ON_RESUME = {"trials", "workers", "cpus", "gpus", "data"}  # The data is held to its digest instead.


@dataclass(frozen=True)
class Outcome:
    standings: Standings
    run_id: str
    version: int | None  # The winner's, in the registry.


def sweep(name: str, plan: Plan, resume: bool, watch: Watcher) -> Outcome:
    """SIGINT and SIGTERM mean: save the running trials, and report what there is."""
    require_name(name)
    plan.share_out(_this_machine(plan))
    with history.claim(name) as lock:
        folder, former = _place(name, plan, resume)
        variables = worker_variables() | {VGG_VARIABLE: str(find_vgg())}
        mirror = _open(name, plan, folder, former, watch)
        signals: list[int] = []
        with launch.on_signals(signals.append):
            failure = None
            if not folder.is_complete():
                with _driver(folder, lock, variables) as driver:
                    _follow(driver, mirror, signals, watch)
                failure = None if signals or folder.is_complete() else driver.failure("the sweep")
            outcome = _conclude(mirror, "KILLED" if signals else "FAILED")
    if failure:
        raise InkmillError(f"{failure}. {outcome.standings.verdict} Add --resume to go on")
    return outcome


def _this_machine(plan: Plan) -> dict[str, float]:
    devices = 0
    if plan.gpus:
        import torch

        devices = torch.cuda.device_count()
    return {"CPU": os.process_cpu_count() or 1, "GPU": devices}


def _place(name: str, plan: Plan, resume: bool) -> tuple[SweepFolder, Sweep | None]:
    """The folder, and the sweep that goes on in it, if any."""
    root = storage.home() / "sweeps" / name
    newest = max((int(file.parent.name) for file in root.glob(f"[0-9]*/{storage.MANIFEST}")), default=0)
    folder = SweepFolder(root / str(newest))
    if not newest or not folder.trials() or (folder.is_complete() and not resume):
        return SweepFolder(root / str(newest + 1)), None
    if not resume:
        raise InkmillError(f"{name!r} has an incomplete sweep; add --resume, or choose another --name")
    former = folder.read()
    before, now = (
        own.model_dump(exclude={*_FREE_ON_RESUME, "keys", "search"}) | own.keys | _searched(own)
        for own in (former.plan, plan)
    )
    if changed := [key for key in before | now if before.get(key) != now.get(key)]:
        differences = ", ".join(f"{key}={before.get(key)} (now {now.get(key)})" for key in changed)
        raise InkmillError(f"the sweep began with {differences}; resume it as it was, or choose another --name")
    return folder, former


def _searched(plan: Plan) -> dict[str, Any]:
    return {f"search.{key}": {own.form: own.values} for key, own in plan.search.items()}


def _open(name: str, plan: Plan, folder: SweepFolder, former: Sweep | None, watch: Watcher) -> SweepMirror:
    """Do once what every trial would: decode, label for the defaults, and see the held-out pictures."""
    from inkmill import images
    from inkmill.engine.device import Compute
    from inkmill.evaluation.evaluate import whole_exam
    from inkmill.runs import init
    from inkmill.sweeps.mirror import SweepMirror
    from inkmill.tracking import Tracking

    defaults = plan.config({})
    sizes = plan.search["size"].values if "size" in plan.search else []
    size = max([defaults.size, *(int(float(str(value))) for value in sizes)])
    decoded = [key for key in plan.data if key not in ("sketches", "colors")]
    datasets = {key: open_or_prepare(plan.data[key], size, watch) for key in decoded}
    prepared, digest = {key: dataset.folder for key, dataset in datasets.items()}, joint_digest(*datasets.values())
    if former and former.data_digest != digest:
        raise InkmillError("the sweep began with other pictures; resume with the same ones, or choose another --name")
    exam = whole_exam(plan.examined(prepared), Compute.choose("cpu").device)
    plan.source(prepared).prepare(defaults, lambda event: None if event["kind"] == "prepared" else watch(event))
    tracking, tags = Tracking(), {"trials": plan.count(), "workers": plan.workers}
    if former:
        tracking.continue_run(run_id := former.run_id, tags)
    else:
        parameters = plan.keys | _searched(plan) | {"train": plan.train, "seeds": plan.seeds, "data_digest": digest}
        run_id = tracking.start_run(name, parameters, tags)
        images.save_png(images.grid([[images.square(picture, 128) for picture in exam.shown]]), folder.inputs)
        if plan.init:
            init.keep(locate(plan.init).folder, folder.init)
    judge = exam.judge.describe()
    folder.write(Sweep(name=name, plan=plan, prepared=prepared, data_digest=digest, judge=judge, run_id=run_id))
    return SweepMirror(tracking, folder)


@contextmanager
def _driver(folder: SweepFolder, lock: int, variables: dict[str, str]) -> Iterator[launch.Child]:
    storage.sweep(folder.path)
    folder.stop.unlink(missing_ok=True)
    command = launch.entry_point("tuning", str(folder.path))
    with launch.child(command, folder.log, inherit=[lock], variables=variables) as driver:
        yield driver


def _follow(driver: launch.Child, mirror: SweepMirror, signals: list[int], watch: Watcher) -> None:
    folder, count = mirror.folder, mirror.sweep.plan.count()
    ended = {trial.number for trial in folder.trials() if trial.status != "unfinished"}
    watch({"kind": "notice", "text": f"Starting Ray for {count - len(ended)} trials"})
    stopping = False
    while True:
        running = driver.running
        for trial in (trials := folder.trials()):
            if trial.status != "unfinished" and trial.number not in ended:
                ended.add(trial.number)
                words = filter(None, [trial.status, trial.reason and f"({trial.reason})", scored(trial)])
                watch({"kind": "notice", "text": f"Trial {trial.number}: {' '.join(words)}"})
        watch({"kind": "trials", "ended": len(ended), "running": len(trials) - len(ended), "total": count})
        if not running or len(ended) >= max(count, len(trials)) or len(signals) > 2:
            return
        if signals and not stopping:
            stopping = True
            driver.ask_to_stop()
            watch({"kind": "notice", "text": "Saving, then stopping. Press Ctrl-C twice more to stop without saving"})
        if trouble := mirror.keep_up():
            watch({"kind": "notice", "text": f"{trouble}. The sweep goes on, and the record will catch up"})
        time.sleep(0.3)


def _conclude(mirror: SweepMirror, incomplete: str) -> Outcome:
    from inkmill.sweeps import report, table

    folder, tracking, own = mirror.folder, mirror.tracking, mirror.sweep
    standings, version = Standings(folder), None
    report.write(standings)
    table.write(standings)
    try:
        mirror.catch_up(closing=True)
        for file in (folder.report, folder.table):
            tracking.log_file(own.run_id, file)
        if winner := standings.winner:
            run = folder.trial(winner.number).run(winner.seed_scores.index(max(winner.seed_scores)))
            end = stages.endings(run)[-1]
            version = tracking.register(mirror.run_of(winner), own.name, run.bundle(end), end["total"]["step"])
        tracking.end_run(own.run_id, "FINISHED" if winner else "FAILED" if standings.complete else incomplete)
    except InkmillError as error:
        raise InkmillError(f"{error}, then repeat the command with --resume; the report is {folder.report}") from None
    return Outcome(standings, own.run_id, version)
