"""The Serve application: an ingress, one deployment for all illustrators, and three for all character models."""

from collections.abc import Mapping
from typing import Any

from ray import serve
from ray.serve.deployment import Application

from inkmill.launch import LEAN_HEAP
from inkmill.server import Order
from serving.crew import parts_for
from serving.ingress import Ingress
from serving.replica import BATCH, Replica

QUIET: dict[str, Any] = {"enable_access_log": False}  # The ingress writes its own line for each request.
_COMMON: dict[str, Any] = {"logging_config": QUIET, "health_check_period_s": 2, "graceful_shutdown_wait_loop_s": 0.5}
_PACE = {"metrics_interval_s": 1, "look_back_period_s": 4, "upscale_delay_s": 3, "downscale_delay_s": 60}
# The encoder and the generator work side by side, so their idle threads spin only briefly.
_VARIABLES = {"refiner": LEAN_HEAP} | {part: {"GOMP_SPINCOUNT": "1000"} for part in ("encoder", "generator")}
_REFINES_IN_TURN = 4
_LONGEST_REFINE_SECONDS = 3600


def application(order: Order, machine: Mapping[str, float], ingress_variables: Mapping[str, str]) -> Application:
    wanted: dict[str, int] = {}  # Room for each model, and for the version that would follow it.
    for offer in order.offers:
        for part in parts_for(offer.located):
            wanted[part] = wanted.get(part, 0) + (2 if offer.alias else 1)
    share = order.capacity.share(int(machine["CPU"]), int(machine["GPU"]), len(wanted))
    handles = {}
    for part, models in wanted.items():
        refines = part == "refiner"
        # One batch at work and the next gathering; the rest wait for any replica. Waiting makes the router poll, so
        # where there is only one, it takes them all.
        draws = 2 * BATCH if share.most > 1 else order.capacity.queue
        ongoing, variables = _REFINES_IN_TURN if refines else draws, _VARIABLES.get(part, {})
        bounds = {"min_replicas": share.least, "max_replicas": share.most, "target_ongoing_requests": ongoing / 4}
        scale: dict[str, Any] = {"autoscaling_config": bounds | _PACE}
        handles[part] = serve.deployment(
            Replica,
            name=part,
            ray_actor_options={"num_cpus": 0, "num_gpus": share.gpus, "runtime_env": {"env_vars": variables}},
            max_ongoing_requests=ongoing,
            **(scale if share.least < share.most else {"num_replicas": share.most}),
            request_router_config={"max_backoff_s": 0.1},
            graceful_shutdown_timeout_s=_LONGEST_REFINE_SECONDS,  # Scaling down cuts nothing short.
            **_COMMON,
        ).bind(share.threads, min(models, order.capacity.resident), on_gpu=bool(share.gpus), patient=refines)
    return serve.deployment(
        Ingress,
        name="ingress",
        ray_actor_options={"num_cpus": 0, "runtime_env": {"env_vars": dict(ingress_variables)}},
        **_COMMON,
    ).bind(order, handles)
