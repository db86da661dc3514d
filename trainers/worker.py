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
from inkmill.engine.device import Compute, dedicate_process
from inkmill.engine.folder import RunFolder
from inkmill.errors import InkmillError
from inkmill.runs.job import Job


@contextmanager
def recorded_errors(folder: RunFolder) -> Iterator[None]:
    """Put what the user can mend in the record, where the command reads it."""
    try:
        yield
    except InkmillError as error:
        folder.record("error", message=str(error))
        raise


def work(assignment: dict[str, Any]) -> None:
    folder = RunFolder(Path(assignment["folder"]))
    job = Job.read(folder)
    dedicate_process()
    torch.set_num_threads(assignment["threads"])
    with recorded_errors(folder):
        compute = Compute.choose(ray.train.torch.get_device(), job.config.precision)
        chain.run(job.config, partial(recipes.build, job.config, job.materials, compute), folder, folder.stop.exists)
