"""The ingress's view of the replicas: which deployments a request passes through."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Any

from ray.exceptions import RayActorError
from ray.serve.handle import DeploymentHandle

from inkmill.errors import InkmillError
from inkmill.located import Located
from inkmill.pipelines.options import Objective
from inkmill.protocol import Progress
from serving import jobs

_INPUTS = ("sketch", "colors", "image")


def parts_for(model: Located) -> tuple[str, ...]:
    """Each part has its own replicas, so a quick draw never waits behind a long refine."""
    return ("encoder", "refiner", "generator") if model.draws_characters else ("illustrator",)


def _id(model: Located) -> str:
    return (model.shared or model.folder).as_uri()  # Serve makes it a metric's tag, which must be ASCII.


def _unless_mistaken(answer: Any) -> Any:
    if isinstance(answer, InkmillError):
        raise answer
    return answer


async def _answer(asked: Any) -> Any:
    try:
        return _unless_mistaken(await asked)
    except asyncio.CancelledError:
        asked.cancel()
        raise


@dataclass(frozen=True)
class Crew:
    handles: Mapping[str, DeploymentHandle[Any]]

    async def call(self, part: str, model: Located, method: str, *arguments: Any) -> Any:
        replicas = self.handles[part].options(method_name=method, multiplexed_model_id=_id(model))
        try:
            return await _answer(replicas.remote(*arguments))
        except RayActorError:  # Its replica died. Drawing changes nothing, so another may do it again.
            return await _answer(replicas.remote(*arguments))

    async def illustrate(self, model: Located, fields: dict[str, Any]) -> bytes:
        return bytes(await self.call("illustrator", model, "draw", jobs.easel, fields))

    async def generate(self, model: Located, fields: dict[str, Any]) -> bytes:
        if all(fields[name] is None for name in _INPUTS):
            return bytes(await self.call("generator", model, "draw", jobs.plan, fields))
        plan = await self.call("encoder", model, "do", jobs.plan, fields)
        return bytes(await self.call("generator", model, "draw", jobs.planned, {"plan": plan}))

    async def refine(
        self, model: Located, fields: dict[str, Any], objective: Objective | None, *, previews: bool
    ) -> AsyncIterator[Progress]:
        plan = await self.call("encoder", model, "do", jobs.plan, fields)
        refiners = self.handles["refiner"].options(stream=True, multiplexed_model_id=_id(model))
        stream: Any = refiners.refine.remote(plan, fields["steps"], objective, previews)
        try:
            async for progress in stream:
                yield _unless_mistaken(progress)
        finally:
            stream.cancel()
