"""From a plan to a report and a registered winner."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING

from inkmill import launch, pretrained, storage
from inkmill.datasets.dataset import joint_digest
from inkmill.datasets.prepare import open_or_prepare
from inkmill.engine import stages
from inkmill.errors import InkmillError
from inkmill.events import Watcher, notice
from inkmill.hardware import Hardware, Node
from inkmill.locate import locate, require_name
from inkmill.locks import Lock
from inkmill.runs import history
from inkmill.runs.attend import State, attend, noting_signals, trailing
from inkmill.runs.data import LABELS
from inkmill.sweeps.ledger import Sweep, SweepFolder
from inkmill.sweeps.plan import Plan
from inkmill.sweeps.standings import Standings, scored

if TYPE_CHECKING:
    from inkmill.sweeps.mirror import SweepMirror

# The data is held to its digest instead.
_FREE_ON_RESUME = {"trials", "workers", "cpus", "gpus", "accelerator", "parallel", "data"}


@dataclass(frozen=True)
class Outcome:
    standings: Standings
    run_id: str
    version: int | None  # The winner's, in the registry.


def sweep(name: str, plan: Plan, resume: bool, watch: Watcher) -> Outcome:
    """SIGINT and SIGTERM mean: save the running trials, and report what there is."""
    require_name(name)
    if not launch.in_job():
        plan.share_out(_this_machine(plan))
    with history.claim(name) as lock:
        folder, former = _place(name, plan, resume)
        variables = pretrained.for_sweeping(for_cluster=launch.in_job())
        _open(name, plan, folder, former, watch)
        mirror = cache(partial(_open_mirror, folder))  # Whenever MLflow first answers.
        with noting_signals() as signals:
            failure = None
            if not folder.is_complete():
                with trailing(lambda: mirror().catch_up(), watch), _driver(folder, lock, variables) as driver:
                    attend(driver, lock, folder.path, _looker(folder, plan.count(), watch), signals, watch)
                    failure = None if signals or folder.is_complete() else driver.failure("the sweep")
            outcome = _conclude(folder, mirror, "KILLED" if signals else "FAILED")
    if failure:
        raise InkmillError(f"{failure}. {outcome.standings.verdict} Add --resume to go on")
    return outcome


def _this_machine(plan: Plan) -> Hardware:
    devices = 0
    if plan.gpus or plan.accelerator:
        import torch

        devices = torch.cuda.device_count()
    return Hardware((Node(os.process_cpu_count() or 1, devices, plan.accelerator),))


def _place(name: str, plan: Plan, resume: bool) -> tuple[SweepFolder, Sweep | None]:
    """The folder, and the sweep that goes on in it, if any."""
    newest = storage.newest_number(root := storage.root() / "sweeps" / name, storage.MANIFEST)
    folder = SweepFolder(root / str(newest))
    if not newest or not folder.trials() or (folder.is_complete() and not resume):
        return SweepFolder(root / str(newest + 1)), None
    if not resume:
        raise InkmillError(f"{name!r} has an incomplete sweep; add --resume, or choose another --name")
    former = folder.read()
    before, now = (
        own.model_dump(exclude={*_FREE_ON_RESUME, "keys", "search"}) | own.keys | own.searched()
        for own in (former.plan, plan)
    )
    if changed := [key for key in before | now if before.get(key) != now.get(key)]:
        differences = ", ".join(f"{key}={before.get(key)} (now {now.get(key)})" for key in changed)
        raise InkmillError(f"the sweep began with {differences}; resume it as it was, or choose another --name")
    return folder, former


def _open(name: str, plan: Plan, folder: SweepFolder, former: Sweep | None, watch: Watcher) -> None:
    """Do once what every trial would: decode, label for the defaults, and see the held-out pictures."""
    from inkmill import images
    from inkmill.engine.device import Compute
    from inkmill.evaluation.evaluate import whole_exam
    from inkmill.runs import init

    decoded = [key for key in plan.data if key not in LABELS]
    datasets = {key: open_or_prepare(plan.data[key], plan.largest_size(), watch) for key in decoded}
    prepared, digest = {key: dataset.folder for key, dataset in datasets.items()}, joint_digest(*datasets.values())
    if former and former.data_digest != digest:
        raise InkmillError("the sweep began with other pictures; resume with the same ones, or choose another --name")
    exam = whole_exam(plan.examined(prepared), Compute.choose("cpu").device)
    plan.source(prepared).prepare(plan.config({}), lambda event: None if event["kind"] == "prepared" else watch(event))
    if not former:
        images.save_png(images.grid([[images.square(picture, 128) for picture in exam.shown]]), folder.inputs)
        if plan.init:
            init.keep(locate(plan.init).folder, folder.init)
    judge, run_id = exam.judge.describe(), former.run_id if former else None
    folder.write(Sweep(name=name, plan=plan, prepared=prepared, data_digest=digest, judge=judge, run_id=run_id))


def _open_mirror(folder: SweepFolder) -> SweepMirror:
    from inkmill.sweeps.mirror import SweepMirror
    from inkmill.tracking import Tracking

    return SweepMirror(Tracking(), folder)


def _driver(folder: SweepFolder, lock: Lock, variables: dict[str, str]) -> AbstractContextManager[launch.Child]:
    storage.clear_partials(folder.path)
    folder.stop.unlink(missing_ok=True)
    return launch.application("tuning", str(folder.path), log=folder.log, inherit=lock.descriptors, variables=variables)


def _looker(folder: SweepFolder, count: int, watch: Watcher) -> Callable[[], State]:
    ended = {trial.number for trial in folder.trials() if trial.status != "unfinished"}
    watch(notice(f"Starting {count - len(ended)} trials"))

    def look() -> State:
        for trial in (trials := folder.trials()):
            if trial.status != "unfinished" and trial.number not in ended:
                ended.add(trial.number)
                words = filter(None, [trial.status, trial.reason and f"({trial.reason})", scored(trial)])
                watch(notice(f"Trial {trial.number}: {' '.join(words)}"))
        watch({"kind": "trials", "ended": len(ended), "running": len(trials) - len(ended), "total": count})
        return "done" if len(ended) >= max(count, len(trials)) else "working"

    return look


def _conclude(folder: SweepFolder, open_mirror: Callable[[], SweepMirror], incomplete: str) -> Outcome:
    from inkmill.sweeps import report, table

    standings, version = Standings(folder), None
    report.write(standings)
    table.write(standings)
    try:
        mirror = open_mirror()
        tracking = mirror.tracking
        mirror.catch_up(closing=True)
        for file in (folder.report, folder.table):
            tracking.log_file(mirror.run_id, file)
        if winner := standings.winner:
            run = folder.trial(winner.number).run(winner.seed_scores.index(max(winner.seed_scores)))
            end = stages.endings(run)[-1]
            version = tracking.register(mirror.run_of(winner), mirror.sweep.name, run.bundle(end), end["total"]["step"])
        tracking.end_run(mirror.run_id, "FINISHED" if winner else "FAILED" if standings.complete else incomplete)
    except InkmillError as error:
        raise InkmillError(f"{error}, then repeat the command with --resume; the report is {folder.report}") from None
    return Outcome(standings, mirror.run_id, version)
