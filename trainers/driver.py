"""Sharing out the machine and running the workers on Ray Train."""

from pathlib import Path
from uuid import uuid4

from ray.train import RunConfig, ScalingConfig
from ray.train.torch import TorchConfig, TorchTrainer

from cluster.local import private_cluster
from inkmill.engine.folder import RunFolder
from inkmill.errors import InkmillError
from inkmill.runs.job import Job, Resources
from trainers.worker import recorded_errors, work


def share_out(asked: Resources, machine: dict[str, float]) -> dict[str, float]:
    """Each worker's resources. Ray would wait for ever for more than there is, so that is refused."""
    cores, devices = int(machine["CPU"]), int(machine["GPU"])
    cpus = asked.cpus or max(1, cores // asked.workers)
    gpus = min(1, devices) if asked.gpus is None else asked.gpus
    if gpus * asked.workers > devices:
        raise InkmillError(
            f"the run needs {gpus * asked.workers} GPUs and this machine has {devices}; lower --workers or --gpus"
        )
    if cpus > 1 and cpus * asked.workers > cores:
        raise InkmillError(
            f"the run needs {cpus * asked.workers} cores and this machine has {cores}; lower --cpus or --workers"
        )
    return {"CPU": cpus, "GPU": gpus}


def drive(folder: RunFolder) -> None:
    asked = Job.read(folder).resources
    # Without a dashboard Ray Train logs a harmless warning every second. A worker's failure still reaches us.
    with recorded_errors(folder), private_cluster(least_cpus=asked.workers, echo_workers=False) as machine:
        fit(folder, asked.workers, share_out(asked, machine))


def fit(folder: RunFolder, workers: int, each: dict[str, float]) -> None:
    TorchTrainer(
        work,
        train_loop_config={"folder": str(folder.path), "threads": each["CPU"]},
        scaling_config=ScalingConfig(num_workers=workers, use_gpu=each["GPU"] > 0, resources_per_worker=each),
        torch_config=TorchConfig(timeout_s=900),
        # The engine keeps the checkpoint. Ray's own folder is scratch, so it never resumes by itself.
        run_config=RunConfig(name=uuid4().hex, storage_path=str(Path.cwd())),
    ).fit()
