"""One Ray Train worker: the engine's chain of stages, on the device and process group that Ray has set up."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import torch

from cluster.room import require_visible
from inkmill import recipes, storage
from inkmill.engine import chain
from inkmill.engine.device import Compute
from inkmill.engine.folder import RunFolder
from inkmill.errors import InkmillError
from inkmill.heap import dedicate_process
from inkmill.places import Place
from inkmill.runs.job import Job


def train(folder: RunFolder, device: str, threads: int) -> None:
    """Ray has made this worker's GPU the current one."""
    require_visible(folder.job)
    job = Job.read(folder)
    dedicate_process()
    torch.set_num_threads(threads)
    compute = Compute.choose(device, job.config.precision, trains=True)
    with _appeared(folder.stop) as should_stop:
        try:
            chain.run(job.config, partial(recipes.build, job.config, job.materials, compute), folder, should_stop)
        except torch.OutOfMemoryError:
            mend = f"lower micro_batch={job.config.micro_batch}, and add --resume"
            raise InkmillError(f"the GPU ran out of memory; {mend}") from None


@contextmanager
def _appeared(file: Place) -> Iterator[Callable[[], bool]]:
    """A thread looks for the file, since a store's answer can take longer than a step."""
    seen, done = threading.Event(), threading.Event()

    def look() -> None:
        while not done.wait(storage.pace(file)):
            with suppress(OSError):
                if file.exists():
                    seen.set()

    threading.Thread(target=look, daemon=True).start()
    try:
        yield seen.is_set
    finally:
        done.set()
