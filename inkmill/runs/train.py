"""From a request to a registered model."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inkmill import config, launch, pretrained, recall, storage, transfer
from inkmill.engine import stages
from inkmill.engine.config import FREE_ON_RESUME, require_same_run
from inkmill.engine.folder import RunFolder
from inkmill.errors import InkmillError
from inkmill.events import Watcher, notice
from inkmill.locate import locate, require_name
from inkmill.locks import Lock
from inkmill.places import place
from inkmill.recipes import Materials
from inkmill.recipes.configs import RecipeConfig
from inkmill.runs import history
from inkmill.runs.attend import State, attend, noting_signals, trailing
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
    begun = former and former.all_checkpoints()
    resumed = Job.read(former) if former and begun and request.resume else None
    unfinished = former and begun and not any(end["finished"] and end["last_stage"] for end in stages.endings(former))
    if unfinished and not (request.resume or request.abandon):
        raise InkmillError(f"{request.name!r} has an unfinished run; add --resume, or choose another --name")
    preset, *given = request.layers
    if resumed:  # It keeps its budget, unless a new one is given: a preset's does not count as that.
        given.insert(0, {key: getattr(resumed.config, key) for key in config.BUDGET_KEYS})
    start = None
    if former and resumed and resumed.materials.init:
        start = transfer.cached(former.init)
    elif request.init and not resumed:
        start = locate(request.init).folder
    if start:
        from inkmill.runs import init

        preset = init.reshaped(preset, init.shape_keys(start, request.data.kind), given)
    settings = config.resolve(request.data.kind, preset, *given)
    request.resources.require_fit(settings)
    request.data.check(settings)
    return Settled(settings, former if former and resumed else history.following(request.name, former), resumed, start)


def train(request: Request, watch: Watcher) -> Outcome:
    """`watch` sees the preparation, the record's events and notices. SIGINT and SIGTERM mean: save, and stop."""
    settings = settle(request).config
    data, digest = request.data.prepare(settings, watch)
    variables = pretrained.for_training(settings, for_cluster=launch.in_job())
    vgg = place(variables[pretrained.VGG_VARIABLE]) if settings.needs_vgg else None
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
        mirror = cache(partial(_open_mirror, job, folder))  # Whenever MLflow first answers.
        if len(done := stages.completed(settings, folder)) == len(settings.stages):
            return _conclude(job, folder, mirror, done[-1]["total"]["step"])
        storage.clear_partials(folder.path)
        job.write(folder)
        folder.stop.unlink(missing_ok=True)
        return _run(job, folder, mirror, lock, variables, watch)


def _open_mirror(job: Job, folder: RunFolder) -> Mirror:
    from inkmill.runs.mirror import Mirror
    from inkmill.tracking import Tracking

    tracking, keys = Tracking(), job.config.flat()
    # MLflow's parameters cannot change, so what a resume may change is a tag.
    tags = {key: keys.pop(key) for key in FREE_ON_RESUME} | {"workers": job.resources.workers_as_typed}
    run_id = tracking.open_run(job.run_id, job.name, keys | {"data_digest": job.data_digest}, tags)
    if run_id != job.run_id:
        job.model_copy(update={"run_id": run_id}).write(folder)
    return Mirror(tracking, run_id, folder)


class _Reader:
    """Passes a record's new events on."""

    def __init__(self, folder: RunFolder, signals: list[int], watch: Watcher) -> None:
        self.record, self.signals, self.watch, self.offset = folder.record, signals, watch, folder.record.end()
        self.first_step: int | None = None
        self.closed = False  # The last event leaves the run saved, and no stage follows it.
        self.finished = False

    def look(self) -> State:
        for event, self.offset in self.record.since(self.offset):  # noqa: B020
            if event["kind"] == "start" and self.first_step is None:
                self.first_step = event["total"]["step"]
            self.closed = stages.closes_run(event)
            self.finished = self.closed and event["finished"]
            self.watch(event)
        # Unasked, the workers also save and end to let more join them.
        done = self.finished or (self.closed and self.signals)
        return "done" if done else "starting" if self.first_step is None else "working"


def _run(
    job: Job, folder: RunFolder, mirror: Callable[[], Mirror], lock: Lock, variables: dict[str, str], watch: Watcher
) -> Outcome:
    run = launch.application(
        "trainers", str(folder.path), log=folder.log, inherit=lock.descriptors, variables=variables
    )
    with noting_signals() as signals:
        reader = _Reader(folder, signals, watch)
        with trailing(lambda: mirror().catch_up(), watch), run as driver:
            watch(notice("Starting the workers" if launch.in_job() else "Starting Ray"))
            attend(driver, lock, folder.path, reader.look, signals, watch)
            ended_well = reader.finished or ((reader.closed or signals) and not driver.error)
            failure = None if ended_well else driver.failure("training")
        if reader.closed and not failure:
            return _conclude(job, folder, mirror, reader.first_step or 0)
        with suppress(InkmillError, OSError):
            mirror().catch_up()
            mirror().end("FAILED" if failure else "KILLED")
    raise failure or KeyboardInterrupt


def _conclude(job: Job, folder: RunFolder, open_mirror: Callable[[], Mirror], first_step: int) -> Outcome:
    ends = stages.endings(folder)
    end, bundle = ends[-1], folder.bundle(ends[-1])
    version = None
    try:
        mirror = open_mirror()
        mirror.catch_up()
        if end["finished"]:
            version = mirror.tracking.register(mirror.run_id, job.name, bundle, end["total"]["step"])
            recall.learn(job.name)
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
        folder=str(folder.path),
        bundle=str(bundle),
        skipped_updates=sum(own["skipped_updates"] for own in ends),
        worker_digests=end["worker_digests"],
        phases={own["stage"]: own["step"] for own in ends if own["stage"]},
    )
