"""A process that holds one model, and does one job at a time with it."""

import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from PIL import Image

import inkmill
from inkmill import images
from inkmill.errors import InkmillError
from inkmill.located import Located
from inkmill.pipelines import latents


class Replica:
    """It works on all the cores, off the event loop, so that health checks still pass."""

    def __init__(self, located: Located, threads: int, *, patient: bool = False) -> None:
        """A `patient` replica gives way to the others on this machine's cores."""
        if patient:
            os.nice(19)
        import torch

        from inkmill.engine.device import dedicate_process

        dedicate_process()
        torch.set_num_threads(threads)
        self.model: Any = inkmill.load(located.folder)
        self.model.name, self.model.version = located.name, located.version
        self.turns = ThreadPoolExecutor(1)

    async def describe(self) -> dict[str, Any]:
        return dict(self.model.describe())

    async def do(self, job: str, arguments: dict[str, Any]) -> Any:
        """The caller's mistake is returned, not raised: Ray would log it as our failure."""
        abandoned = threading.Event()
        try:
            return await asyncio.wrap_future(self.turns.submit(self._do, job, arguments, abandoned))
        except InkmillError as error:
            return error
        finally:
            abandoned.set()  # When the caller leaves, this coroutine is cancelled, but the thread would run on.

    def _do(self, job: str, arguments: dict[str, Any], abandoned: threading.Event) -> Any:
        if job == "plan":
            arguments["inputs"] = self.model.read(*map(arguments.pop, ("sketch", "colors", "image")))
        if job == "refine":
            arguments["should_stop"] = abandoned.is_set
        match getattr(self.model, job)(**arguments):
            case Image.Image() as picture:
                return images.to_png(picture)
            case np.ndarray() as code:
                return latents.to_npy(code)
            case plan:
                return plan
