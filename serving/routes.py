"""The ingress's view of a model: which deployments a request passes through."""

from dataclasses import dataclass
from typing import Any

from ray.serve.handle import DeploymentHandle

from inkmill.errors import InkmillError
from inkmill.pipelines import options

_INPUTS = ("sketch", "colors", "image")


async def _call(replicas: DeploymentHandle[Any], job: str, **arguments: Any) -> Any:
    answer = await replicas.do.remote(job, arguments)
    if isinstance(answer, InkmillError):
        raise answer
    return answer


@dataclass(frozen=True)
class ServedIllustrator:
    illustrator: DeploymentHandle[Any]

    async def describe(self) -> dict[str, Any]:
        return dict(await self.illustrator.describe.remote())

    async def check(self) -> None:
        await self.describe()

    async def answer(self, action: str, fields: dict[str, Any]) -> bytes:
        if action == "generate":
            raise InkmillError("this model is an illustrator; post to its illustrate endpoint", "model")
        if action == "encode":
            if (name := options.check_encode(**{name: fields[name] for name in _INPUTS})) != "image":
                raise InkmillError("an illustrator reads only an image; send one", name)
            fields = {name: fields[name] for name in ("image", "domain")}
        return bytes(await _call(self.illustrator, action, **fields))


@dataclass(frozen=True)
class ServedCharacters:
    """Each part has its own replicas and its own queue, so a quick draw never waits behind a long refine."""

    encoder: DeploymentHandle[Any]
    refiner: DeploymentHandle[Any]
    generator: DeploymentHandle[Any]

    async def describe(self) -> dict[str, Any]:
        return dict(await self.generator.describe.remote())

    async def check(self) -> None:
        for part in (self.encoder, self.refiner, self.generator):
            await part.describe.remote()

    async def answer(self, action: str, fields: dict[str, Any]) -> bytes:
        if action == "illustrate":
            raise InkmillError("this model draws characters; post to its generate endpoint", "model")
        if action == "encode":
            if fields.pop("domain"):
                raise InkmillError("a character model has no domains; leave it out", "domain")
            return bytes(await _call(self.encoder, "encode", **fields))
        if all(fields[name] is None for name in _INPUTS):
            return bytes(await _call(self.generator, "generate", **fields))
        objective = fields.pop("objective")
        plan = await _call(self.encoder, "plan", **fields)
        if fields["steps"]:
            plan = await _call(self.refiner, "refine", plan=plan, steps=fields["steps"], objective=objective)
        return bytes(await _call(self.generator, "draw", plan=plan))


type Served = ServedIllustrator | ServedCharacters
