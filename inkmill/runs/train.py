"""From a request to a registered model."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inkmill import config, launch, storage
from inkmill.datasets.prepare import Watcher
from inkmill.engine import stages
from inkmill.engine.config import FREE_ON_RESUME, require_same_run
from inkmill.engine.folder import RunFolder
from inkmill.engine.record import Event
from inkmill.errors import InkmillError
from inkmill.locate import locate, require_name
from inkmill.pretrained import INCEPTION_VARIABLE, find_inception, find_vgg
from inkmill.recipes import Materials
from inkmill.recipes.configs import RecipeConfig
from inkmill.runs import history
from inkmill.runs.data import CharacterData, IllustratorData
from inkmill.runs.job import Job, Resources

if TYPE_CHECKING:
    from inkmill.runs.mirror import Mirror


@dataclass(frozen=True)
class Request:
    name: str
    data: IllustratorData | CharacterData
    layers: Sequence[Mapping[str, Any]]  # Of config keys, as `config.gather` gives them.
    resources: Resources = field(default_factory=Resources)
    resume: bool = False
    abandon: bool = False  # Start a new run even if the name has an unfinished one.
    init: str | None = None  # A model to start from.


@dataclass(frozen=True)
class Outcome:
    name: str
    finished: bool
    version: int | None  # In the registry, once finished.
    steps: int  # Like `seconds` and `resumed_from_step`, summed over the stages.
    seconds: float
    resumed_from_step: int
    run_id: str | None
    folder: str
    bundle: str | None
    skipped_updates: int
    worker_digests: list[str]
    phases: dict[str, int]  # The steps of each named stage that has begun.


@dataclass(frozen=True)
class Settled:
    config: RecipeConfig
    folder: RunFolder
    resumed: Job | None
    init: Path | None


def settle(request: Request) -> Settled:
    """The config, the run's folder and the job that it continues, if any. No run is touched."""
    require_name(request.name)
    former = history.newest(request.name)
    begun = former is not None and former.begun
    resumed = Job.read(former) if former and begun and request.resume else None
    unfinished = former and begun and not any(end["finished"] and end["last_stage"] for end in stages.endings(former))
    if unfinished and not (request.resume or request.abandon):
        raise InkmillError(f"{request.name!r} has an unfinished run; add --resume, or choose another --name")
    preset, *given = request.layers
    if resumed:  # It keeps its budget, unless a new one is given: a preset's does not count as that.
        given.insert(0, {key: getattr(resumed.config, key) for key in config.BUDGET_KEYS})
    start = resumed.materials.init if resumed else locate(request.init).folder if request.init else None
    if start:
        from inkmill.runs import init

        preset = init.reshaped(preset, init.shape_keys(start), given)
    settings = config.resolve(request.data.kind, preset, *given)
    request.resources.require_fit(settings)
    request.data.check(settings)
    return Settled(settings, former if former and resumed else history.following(request.name, former), resumed, start)


def train(request: Request, watch: Watcher) -> Outcome:
    """`watch` sees the preparation, the record's events and notices. SIGINT and SIGTERM mean: save, and stop."""
    settings = settle(request).config
    data, digest = request.data.prepare(settings, watch)
    vgg = find_vgg() if settings.needs_vgg else None
    variables = worker_variables()
    with history.claim(request.name) as lock:
        settled = settle(request)
        settings, folder, resumed = settled.config, settled.folder, settled.resumed
        if resumed:
            require_same_run(resumed.config.flat(), settings.flat(), resumed.data_digest, digest)
        elif settled.init:
            from inkmill.runs import init

            init.keep(settled.init, folder.init)
        job = Job(
            name=request.name,
            config=settings,
            materials=Materials(data, vgg, settled.init and folder.init),
            data_digest=digest,
            resources=request.resources,
            run_id=resumed.run_id if resumed else None,
        )
        if len(done := stages.completed(settings, folder)) == len(settings.stages):
            return _conclude(job, _open_mirror(job, folder), done[-1]["total"]["step"])
        storage.sweep(folder.path)
        job.write(folder)
        folder.stop.unlink(missing_ok=True)
        return _run(job, folder, lock, variables, watch)


def worker_variables() -> dict[str, str]:
    """What scoring needs, in a cluster that has another home and no network."""
    return {"INKMILL_HOME": str(storage.home()), INCEPTION_VARIABLE: str(find_inception())}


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


def _run(job: Job, folder: RunFolder, lock: int, variables: dict[str, str], watch: Watcher) -> Outcome:
    offset = folder.record.end()
    command = launch.entry_point("trainers", str(folder.path))
    signals: list[int] = []
    with launch.on_signals(signals.append):
        with launch.child(command, folder.log, inherit=[lock], variables=variables) as driver:
            watch({"kind": "notice", "text": "Starting Ray"})
            mirror = _open_mirror(job, folder)  # MLflow loads while Ray does.
            seen = _follow(driver, mirror, offset, signals, watch)
        if "end" in seen:
            return _conclude(job, mirror, seen["start"]["total"]["step"])
        with suppress(InkmillError):
            mirror.catch_up()
            mirror.end("KILLED" if signals else "FAILED")
    if "error" in seen:
        raise InkmillError(seen["error"]["message"])
    raise KeyboardInterrupt if signals else driver.failure("training")


def _follow(driver: launch.Child, mirror: Mirror, offset: int, signals: list[int], watch: Watcher) -> dict[str, Event]:
    """Pass events on until the run ends. Returns the first of each kind, where only the run's own `end` counts."""
    seen: dict[str, Event] = {}
    stopping = False
    while True:
        running = driver.running
        for event, after in mirror.folder.record.since(offset):
            if event["kind"] != "end" or stages.closes_run(event):
                seen.setdefault(event["kind"], event)
            offset = after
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


def _conclude(job: Job, mirror: Mirror, first_step: int) -> Outcome:
    ends = stages.endings(mirror.folder)
    end, bundle = ends[-1], mirror.folder.bundle(ends[-1])
    version = None
    try:
        mirror.catch_up()
        if end["finished"]:
            version = mirror.tracking.register(mirror.run_id, job.name, bundle, end["total"]["step"])
        mirror.end("FINISHED" if end["finished"] else "KILLED")
    except InkmillError as error:
        raise InkmillError(f"{error}, then repeat the command with --resume; the model is safe in {bundle}") from None
    return Outcome(
        name=job.name,
        finished=end["finished"],
        version=version,
        steps=end["total"]["step"],
        seconds=end["total"]["seconds"],
        resumed_from_step=first_step,
        run_id=mirror.run_id,
        folder=str(mirror.folder.path),
        bundle=str(bundle),
        skipped_updates=sum(own["skipped_updates"] for own in ends),
        worker_digests=end["worker_digests"],
        phases={own["stage"]: own["step"] for own in ends if own["stage"]},
    )
