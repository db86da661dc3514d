"""The Serve application: an ingress, and behind it a deployment for each model."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import FastAPI
from ray import serve
from ray.serve.handle import DeploymentHandle

from cluster.local import private_cluster
from inkmill import images
from inkmill.errors import InkmillError
from inkmill.locate import Located
from inkmill.pipelines import latents
from inkmill.server import READY, Order
from serving.api import build_api


class Model:
    """Answers one request at a time on all the cores, off the event loop, so that health checks still pass."""

    def __init__(self, located: Located, threads: int) -> None:
        import torch

        from inkmill.pipelines.illustrate import Illustrator

        torch.set_num_threads(threads)
        self.illustrator = Illustrator(located)
        self.turns = ThreadPoolExecutor(1)

    async def describe(self) -> dict[str, Any]:
        return self.illustrator.describe()

    async def answer(self, action: str, fields: dict[str, Any]) -> bytes | InkmillError:
        """The caller's mistake is returned, not raised: Ray would log it as our failure."""
        try:
            return await asyncio.wrap_future(self.turns.submit(self._answer, action, fields))
        except InkmillError as error:
            return error

    def _answer(self, action: str, fields: dict[str, Any]) -> bytes:
        if action == "encode":
            return latents.to_npy(self.illustrator.encode(**fields))
        return images.to_png(self.illustrator.illustrate(**fields))


@serve.ingress()
class Ingress:
    def __init__(self, models: dict[str, DeploymentHandle[Any]]) -> None:
        self.models = models

    def __serve_build_asgi_app__(self) -> FastAPI:
        return build_api(self.models)


def serve_until(stop: threading.Event, order: Order) -> None:
    with private_cluster() as machine:
        # Models take turns on the cores, so none reserves any. A GPU is shared in equal parts.
        each = {"num_cpus": 0, "num_gpus": min(1, machine["GPU"]) * (100 // len(order.models)) / 100}
        quick_stop: dict[str, Any] = {"graceful_shutdown_wait_loop_s": 0.1, "graceful_shutdown_timeout_s": 10}
        models = {
            model.name: serve.deployment(Model, name=f"model-{number}", ray_actor_options=each, **quick_stop).bind(
                model, int(machine["CPU"])
            )
            for number, model in enumerate(order.models)
        }
        ingress = serve.deployment(Ingress, ray_actor_options={"num_cpus": 0}, max_ongoing_requests=16, **quick_stop)
        serve.start(http_options={"host": order.host, "port": order.port})
        serve.run(ingress.bind(models), name="inkmill")
        READY.touch()
        stop.wait()
        serve.delete("inkmill")  # Lets the requests in flight finish.
