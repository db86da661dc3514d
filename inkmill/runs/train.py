"""From a request to a registered model."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inkmill import config, launch, storage
from inkmill.datasets.dataset import joint_digest
from inkmill.datasets.prepare import Watcher, open_or_prepare
from inkmill.engine.config import FREE_ON_RESUME, require_same_run
from inkmill.engine.folder import RunFolder
from inkmill.engine.record import Event
from inkmill.errors import InkmillError
from inkmill.locate import require_name
from inkmill.pretrained import find_vgg
from inkmill.recipes.configs import IllustratorConfig
from inkmill.runs import history
from inkmill.runs.job import Job, Resources

if TYPE_CHECKING:
    from inkmill.runs.mirror import Mirror


@dataclass(frozen=True)
class Request:
    name: str
    photos: Path
    art: Path
    layers: Sequence[Mapping[str, Any]]  # Of config keys, as `config.gather` gives them.
    resources: Resources = field(default_factory=Resources)
    resume: bool = False
    abandon: bool = False  # Start a new run even if the name has an unfinished one.


@dataclass(frozen=True)
class Outcome:
    name: str
    finished: bool
    version: int | None  # In the registry, once finished.
    steps: int
    seconds: float
    resumed_from_step: int
    run_id: str | None
    folder: str
    bundle: str | None
    skipped_updates: int
    worker_digests: list[str]


def settle(request: Request) -> tuple[IllustratorConfig, RunFolder, Job | None]:
    """The config, the run's folder and the job that it continues, if any. Nothing is written."""
    require_name(request.name)
    former = history.newest(request.name)
    begun = former is not None and former.checkpoint.exists()
    resumed = Job.read(former) if former and begun and request.resume else None
    unfinished = former and begun and not (history.ending(former) or {}).get("finished")
    if unfinished and not (request.resume or request.abandon):
        raise InkmillError(f"{request.name!r} has an unfinished run; add --resume, or choose another --name")
    layers = list(request.layers)
    if resumed:  # It keeps its budget, unless a new one is given: a preset's does not count as that.
        layers.insert(1, {key: getattr(resumed.config, key) for key in config.BUDGET_KEYS})
    settings = config.resolve(*layers)
    request.resources.require_fit(settings)
    return settings, former if former and resumed else history.following(request.name, former), resumed


def train(request: Request, watch: Watcher) -> Outcome:
    """`watch` sees the preparation, the record's events and notices. SIGINT and SIGTERM mean: save, and stop."""
    settings, _, _ = settle(request)
    photos, art = (open_or_prepare(source, settings.size, watch) for source in (request.photos, request.art))
    vgg = find_vgg(settings.vgg) if settings.needs_vgg else None
    with history.claim(request.name) as lock:
        settings, folder, resumed = settle(request)
        digest = joint_digest(photos, art)
        if resumed:
            require_same_run(resumed.config.flat(), settings.flat(), resumed.data_digest, digest)
        job = Job(
            name=request.name,
            config=settings,
            photos=photos.folder,
            art=art.folder,
            data_digest=digest,
            vgg=vgg,
            resources=request.resources,
            run_id=resumed.run_id if resumed else None,
        )
        end = history.ending(folder)
        if end and end["finished"] and settings.progress(end["step"], end["seconds"]) >= 1:
            return _conclude(job, _open_mirror(job, folder), end["step"], end)
        storage.sweep(folder.path)
        job.write(folder)
        folder.stop.unlink(missing_ok=True)
        return _run(job, folder, lock, watch)


def _open_mirror(job: Job, folder: RunFolder) -> Mirror:
    from inkmill.runs.mirror import Mirror
    from inkmill.tracking import Tracking

    tracking, keys = Tracking(), job.config.flat()
    # MLflow's parameters cannot change, so what a resume may change is a tag.
    tags = {key: keys.pop(key) for key in FREE_ON_RESUME} | {"workers": job.resources.workers}
    if job.run_id:
        tracking.continue_run(job.run_id, tags)
        return Mirror(tracking, job.run_id, folder)
    run_id = tracking.start_run(job.name, keys | {"data_digest": job.data_digest}, tags)
    job.model_copy(update={"run_id": run_id}).write(folder)
    return Mirror(tracking, run_id, folder)


def _run(job: Job, folder: RunFolder, lock: int, watch: Watcher) -> Outcome:
    offset = folder.record.end()
    command = launch.entry_point("trainers", str(folder.path))
    signals: list[int] = []
    with launch.on_signals(signals.append):
        with launch.child(command, folder.log, inherit=[lock]) as driver:
            watch({"kind": "notice", "text": "Starting Ray"})
            mirror = _open_mirror(job, folder)  # MLflow loads while Ray does.
            seen = _follow(driver, mirror, offset, signals, watch)
        if "end" in seen:
            return _conclude(job, mirror, seen["start"]["step"], seen["end"])
        with suppress(InkmillError):
            mirror.catch_up()
            mirror.tracking.end_run(mirror.run_id, "KILLED" if signals else "FAILED")
    if "error" in seen:
        raise InkmillError(seen["error"]["message"])
    raise KeyboardInterrupt if signals else driver.failure("training")


def _follow(driver: launch.Child, mirror: Mirror, offset: int, signals: list[int], watch: Watcher) -> dict[str, Event]:
    """Pass events on until the run ends. Returns the last of each kind."""
    seen: dict[str, Event] = {}
    stopping = False
    while True:
        running = driver.running
        for event, after in mirror.folder.record.since(offset):
            seen[event["kind"]], offset = event, after
            watch(event)
        # Before the first step there is nothing to save.
        if not running or seen.keys() & {"end", "error"} or (signals and "start" not in seen):
            return seen
        if signals and not stopping:
            stopping = True
            driver.ask_to_stop()
            watch({"kind": "notice", "text": "Saving, then stopping. Press Ctrl-C twice more to stop without saving"})
        if len(signals) > 2:  # Not at the second: `make` and `timeout` pass on a signal that we also get ourselves.
            return seen
        if trouble := mirror.keep_up():
            watch({"kind": "notice", "text": f"{trouble}. Training goes on, and the record will catch up"})
        time.sleep(0.1)


def _conclude(job: Job, mirror: Mirror, first_step: int, end: Event) -> Outcome:
    bundle = mirror.folder.best if end["model"] == "best" else mirror.folder.last
    version = None
    try:
        mirror.catch_up()
        if end["finished"]:
            version = mirror.tracking.register(mirror.run_id, job.name, bundle, end["step"])
        mirror.tracking.end_run(mirror.run_id, "FINISHED" if end["finished"] else "KILLED")
    except InkmillError as error:
        raise InkmillError(f"{error}, then repeat the command with --resume; the model is safe in {bundle}") from None
    return Outcome(
        name=job.name,
        finished=end["finished"],
        version=version,
        steps=end["step"],
        seconds=end["seconds"],
        resumed_from_step=first_step,
        run_id=mirror.run_id,
        folder=str(mirror.folder.path),
        bundle=str(bundle),
        skipped_updates=end["skipped_updates"],
        worker_digests=end["worker_digests"],
    )
