"""The Serve application: an ingress, one deployment for an illustrator and three for a character model."""

import threading
from typing import Any

from fastapi import FastAPI
from ray import serve
from ray.serve.handle import DeploymentHandle

from cluster.local import private_cluster
from inkmill.launch import LEAN_HEAP
from inkmill.server import READY, Order
from serving.api import build_api
from serving.replica import Replica
from serving.routes import ServedCharacters, ServedIllustrator

_QUICK_STOP: dict[str, Any] = {"graceful_shutdown_wait_loop_s": 0.1, "graceful_shutdown_timeout_s": 10}
_WAITING_REQUESTS = 256  # Refines wait here for their turn, and must not use up the places of quick draws.


@serve.ingress()
class Ingress:
    def __init__(self, models: dict[str, dict[str, DeploymentHandle[Any]]]) -> None:
        self.models = models

    def __serve_build_asgi_app__(self) -> FastAPI:
        return build_api(
            {
                name: ServedIllustrator(**parts) if "illustrator" in parts else ServedCharacters(**parts)
                for name, parts in self.models.items()
            }
        )


def serve_until(stop: threading.Event, order: Order) -> None:
    parts = [("encoder", "refiner", "generator") if m.draws_characters else ("illustrator",) for m in order.models]
    with private_cluster() as machine:
        # Replicas take turns on the cores, so none reserves any. A GPU is shared in equal parts.
        each: dict[str, Any] = {
            "num_cpus": 0,
            "num_gpus": min(1, machine["GPU"]) * (1000 // sum(map(len, parts))) / 1000,
        }
        replicas = serve.deployment(Replica, ray_actor_options=each, **_QUICK_STOP)
        lean = replicas.options(ray_actor_options=each | {"runtime_env": {"env_vars": LEAN_HEAP}})
        models = {
            model.name: {
                part: (lean if part == "refiner" else replicas)
                .options(name=f"{part}-{number}")
                .bind(model, int(machine["CPU"]), patient=part == "refiner")
                for part in parts[number]
            }
            for number, model in enumerate(order.models)
        }
        ingress = serve.deployment(
            Ingress, ray_actor_options={"num_cpus": 0}, max_ongoing_requests=_WAITING_REQUESTS, **_QUICK_STOP
        )
        serve.start(http_options={"host": order.host, "port": order.port})
        serve.run(ingress.bind(models), name="inkmill")
        READY.touch()
        stop.wait()
        serve.delete("inkmill")  # Lets the requests in flight finish.
