"""One Ray Train worker: the engine's chain of stages, on the device and process group that Ray has set up."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import ray.train.torch
import torch

from inkmill import recipes
from inkmill.engine import chain
from inkmill.engine.device import Compute
from inkmill.engine.folder import RunFolder
from inkmill.errors import DivergedError, InkmillError
from inkmill.heap import dedicate_process
from inkmill.runs.job import Job


@contextmanager
def recorded_errors(folder: RunFolder) -> Iterator[None]:
    """Put what the user can mend in the record, where the command reads it."""
    try:
        yield
    except InkmillError as error:
        folder.record("error", message=str(error), diverged=isinstance(error, DivergedError))
        raise


def work(assignment: dict[str, Any]) -> None:
    train(RunFolder(Path(assignment["folder"])), ray.train.torch.get_device(), assignment["threads"])


def train(folder: RunFolder, device: str | torch.device, threads: int) -> None:
    job = Job.read(folder)
    dedicate_process()
    torch.set_num_threads(threads)
    with recorded_errors(folder):
        compute = Compute.choose(device, job.config.precision)
        chain.run(job.config, partial(recipes.build, job.config, job.materials, compute), folder, folder.stop.exists)
