"""A process that holds some models, and does one job or one batch at a time with them."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

from ray import serve

import inkmill
from inkmill import heap, images
from inkmill.errors import InkmillError
from inkmill.pipelines.options import Objective
from inkmill.pipelines.plan import Plan
from inkmill.protocol import Progress
from serving import jobs
from serving.batches import Answer, Batches, Job, torch_threads
from serving.lull import Lull

BATCH = 8
_PREVIEW_SHARE = 0.1  # Of a refine's time.


class Replica:
    """It works off the event loop, so that health checks still pass. A request's model id is its bundle's URI.

    The caller's mistake is returned, not raised: Ray would log it as our failure.
    """

    def __init__(self, threads: int, resident: int, *, on_gpu: bool, patient: bool) -> None:
        """A `patient` replica gives way to the others on this machine's cores."""
        import torch

        heap.dedicate_process()
        # With more OpenMP threads than cores, none would spin between operators, so only one thread has any.
        self.turns, aside = torch_threads(1, threads, partial(os.nice, 10 * patient)), torch_threads(1, 1)
        self.batches = Batches(1 if on_gpu else threads)

        @serve.multiplexed(max_num_models_per_replica=resident)
        async def load(uri: str) -> Any:
            device = "cuda" if on_gpu else "cpu"
            return await asyncio.wrap_future(aside.submit(inkmill.load, uri, device=device))

        self.load = load
        self.lull = Lull(torch.cuda.empty_cache, heap.give_back)

    async def try_out(self) -> Any:
        """The model's description, once it has drawn."""
        try:
            return await self._in_turn(jobs.try_out, await self._model())
        except InkmillError as error:
            return error

    async def do(self, job: Callable[..., Any], fields: dict[str, Any]) -> Any:
        model = await self._model()
        try:
            return await self._in_turn(partial(job, model, **fields))
        except InkmillError as error:
            return error

    async def draw(self, set_up: Callable[..., Any], fields: dict[str, Any]) -> Any:
        """A PNG, drawn in a batch with whatever else is waiting for this model."""
        model = await self._model()
        # Serve keeps a batch's arguments and results until the next batch, so they travel in lists that are emptied.
        given = [Job(model, partial(set_up, model, **fields))]
        answer = (await self._in_a_batch(given)).pop()
        if isinstance(answer, bytes | InkmillError):
            return answer
        raise answer

    async def refine(self, plan: Plan, steps: int, objective: Objective | None, previews: bool) -> AsyncIterator[Any]:
        """Each step takes its own turn, so refines share the replica, and one ends as soon as its caller leaves."""
        from inkmill.pipelines.refine import Refinement

        model, next_preview = await self._model(), 0.0
        try:
            refinement = await self._in_turn(Refinement, model, plan, steps, objective)
            for step in range(steps + 1):
                picture, began = None, time.monotonic()
                if step == steps or (previews and began >= next_preview):
                    picture = await self._in_turn(lambda: images.to_png(model.draw([refinement.result()])[0]))
                    next_preview = began + (time.monotonic() - began) / _PREVIEW_SHARE
                yield Progress(step=step, steps=steps, distance=min(refinement.errors, default=None), picture=picture)
                if step < steps:
                    await self._in_turn(refinement.step)
        except InkmillError as error:
            yield error

    @serve.batch(max_batch_size=BATCH, batch_wait_timeout_s=0)  # A lone request waits for nobody.
    async def _in_a_batch(self, batch: list[list[Job]]) -> list[list[Answer]]:
        return [[answer] for answer in await self._in_turn(self.batches.answer, [given.pop() for given in batch])]

    async def _model(self) -> Any:
        return await self.load(serve.get_multiplexed_model_id())

    async def _in_turn(self, work: Callable[..., Any], *arguments: Any) -> Any:
        turn = self.turns.submit(work, *arguments)
        with self.lull.broken():
            return await asyncio.wrap_future(turn)
