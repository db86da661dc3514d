"""Running the workers on Ray Train, again whenever one is lost or more would fit.

Ray Train's own retries would repeat a user's mistake, and wait for ever for a node. Its own elastic mode grows without
saving, and after a killed driver it finds no room for three minutes.
"""

import errno
import threading
from pathlib import Path
from typing import Any
from uuid import uuid4

from ray.train import BackendConfig, TrainingFailedError
from ray.train.v2._internal.exceptions import WorkerGroupStartupTimeoutError
from ray.train.v2._internal.execution.scaling_policy import FixedScalingPolicy
from ray.train.v2.api.config import FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from cluster.room import await_room, on_more_room
from inkmill import heap, storage
from inkmill.engine import stages
from inkmill.engine.folder import RunFolder
from inkmill.errors import InkmillError, explained
from inkmill.events import Watcher, notice
from inkmill.hardware import Allotment
from inkmill.places import place
from inkmill.runs.job import Job

FUTILE_ATTEMPTS = 3  # In a row, that end before a new checkpoint.
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class _Placed(FixedScalingPolicy):
    """Room has been found already. To ask again would start one more process, and wait two seconds for it."""

    def after_controller_start(self, train_run_context: Any) -> None:
        pass

    def _maybe_send_resource_request(self) -> None:
        pass


class _Trainer(DataParallelTrainer):
    def _initialize_and_run_controller(self, **given: Any) -> Any:
        policy = _Placed(given["scaling_policy"].scaling_config)
        return super()._initialize_and_run_controller(**given | {"scaling_policy": policy})

    def _create_default_callbacks(self) -> list[Any]:
        """Each of these two is one more process. The cleaner outlives us where it finds no dashboard."""
        every, spared = super()._create_default_callbacks(), ("PlacementGroupCleanerCallback", "DatasetsCallback")
        return [callback for callback in every if type(callback).__name__ not in spared]


def _work(assignment: dict[str, Any]) -> None:
    heap.collect_seldom()
    from trainers.worker import train  # Only workers load PyTorch.

    train(RunFolder(place(assignment["folder"])), assignment["device"], assignment["threads"])


def _backend(count: int) -> BackendConfig | None:
    """A lone worker needs no process group, which spares this process and Ray's controller from loading PyTorch."""
    if count == 1:
        return None
    from ray.train.torch import TorchConfig

    return TorchConfig(timeout_s=900)


def fit(
    folder: RunFolder, allotment: Allotment, watch: Watcher, stop: threading.Event, tag: dict[str, float] | None = None
) -> None:
    """`stop` is set before the folder's stop file is written. `tag` is a further resource for each worker."""
    job, futile = Job.read(folder), 0
    while not stop.is_set() and (count := await_room(allotment, watch, stop.is_set)):
        before = folder.all_checkpoints()
        try:
            with on_more_room(allotment, count, lambda: storage.write(folder.stop)) as grown:
                _attempt(folder, count, allotment, tag or {})
            if not grown.is_set() or len(stages.completed(job.config, folder)) == len(job.config.stages):
                return
            watch(notice("There is room for more workers. Training goes on with them"))
        except TrainingFailedError as error:
            if isinstance(getattr(error, "controller_failure", None), WorkerGroupStartupTimeoutError):
                continue  # Other work took the room first.
            cause = _cause(error)
            futile = futile + 1 if folder.all_checkpoints() == before else 0
            if futile >= FUTILE_ATTEMPTS:
                raise InkmillError(f"{cause}, {futile} times in a row; mend that, then add --resume") from error
            watch(notice(f"{cause}. Training goes on from the last checkpoint"))
        finally:
            if grown.is_set():
                folder.stop.unlink(missing_ok=True)


def _cause(error: TrainingFailedError) -> str:
    """Raises what another attempt would only repeat."""
    failures = [*getattr(error, "worker_failures", {}).values()]
    for failure in failures:
        if isinstance(failure, InkmillError):
            raise failure
        if isinstance(failure, OSError) and failure.errno in _NO_SPACE:
            raise InkmillError(f"cannot save ({failure.strerror}); make room, then add --resume")
    # When one worker fails, the others' exchanges fail too.
    own = [one for one in failures if "Connection" not in str(one) and not hasattr(one, "health_check_failure")]
    if not own:
        return "A worker or its node was lost"
    words = explained(own[0]) if isinstance(own[0], OSError) else f"{type(own[0]).__name__}: {own[0]}"
    return f"A worker failed ({words.partition(';')[0].splitlines()[0]})"


def _attempt(folder: RunFolder, count: int, allotment: Allotment, tag: dict[str, float]) -> None:
    # The engine keeps the checkpoints. Ray's own folder is scratch, so it never resumes by itself.
    scratch: Any = RunConfig(uuid4().hex, str(Path.cwd()), failure_config=FailureConfig(controller_failure_limit=0))
    device = "cuda" if allotment.gpus else "cpu"
    _Trainer(
        _work,
        train_loop_config={"folder": str(folder.path), "device": device, "threads": allotment.cpus},
        scaling_config=ScalingConfig(
            num_workers=count,
            use_gpu=allotment.gpus > 0,
            resources_per_worker=allotment.each | tag,
        ),
        backend_config=_backend(count),
        run_config=scratch,
    ).fit()
