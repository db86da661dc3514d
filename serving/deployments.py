"""The Serve application: an ingress, one deployment for all illustrators, and three for all character models."""

import math
from collections.abc import Mapping
from typing import Any

from ray import serve
from ray.serve.deployment import Application

from inkmill.hardware import Hardware
from inkmill.heap import LEAN_HEAP
from inkmill.server import Order
from serving.crew import parts_for
from serving.ingress import Ingress
from serving.replica import BATCH, Replica

QUIET: dict[str, Any] = {"enable_access_log": False}  # The ingress writes its own line for each request.
_COMMON: dict[str, Any] = {"logging_config": QUIET, "health_check_period_s": 2, "graceful_shutdown_wait_loop_s": 0.5}
_PACE = {"metrics_interval_s": 1, "look_back_period_s": 4, "upscale_delay_s": 3, "downscale_delay_s": 60}
# The encoder and the generator work side by side, so their idle threads spin only briefly.
_VARIABLES = {"refiner": LEAN_HEAP} | {part: {"GOMP_SPINCOUNT": "1000"} for part in ("encoder", "generator")}
_ON_THE_HEAD = {"node:__internal_head__": 0.001}  # So that its address stays, and it finds the bundles.
_BEYOND_ANY_QUEUE = 10**6  # It does its own admitting.
_REFINES_IN_TURN = 4
_LONGEST_REFINE_SECONDS = 3600


def application(
    order: Order, hardware: Hardware, everywhere: Mapping[str, str], for_ingress: Mapping[str, str]
) -> Application:
    """The last two are variables."""
    wanted: dict[str, int] = {}  # Room for each model, and for the version that would follow it.
    for offer in order.offers:
        for part in parts_for(offer.located):
            wanted[part] = wanted.get(part, 0) + (2 if offer.alias else 1)
    share = order.capacity.share(hardware, len(wanted))
    # On a cluster, a replica's claim to its part of the cores is what spreads replicas out and brings new nodes.
    claims = {
        "num_cpus": math.floor(100 * share.threads / len(wanted)) / 100 * hardware.clustered,
        "num_gpus": share.gpus,
    }
    handles = {}
    for part, models in wanted.items():
        refines = part == "refiner"
        # One batch at work and the next gathering; the rest wait for any replica. Waiting makes the router poll, so
        # where there is only one, it takes them all.
        draws = 2 * BATCH if share.most > 1 else order.capacity.queue
        ongoing, variables = _REFINES_IN_TURN if refines else draws, {**everywhere, **_VARIABLES.get(part, {})}
        bounds = {"min_replicas": share.least, "max_replicas": share.most, "target_ongoing_requests": ongoing / 4}
        scale: dict[str, Any] = {"autoscaling_config": bounds | _PACE}
        handles[part] = serve.deployment(
            Replica,
            name=part,
            ray_actor_options=claims | {"runtime_env": {"env_vars": variables}},
            max_ongoing_requests=ongoing,
            **(scale if share.least < share.most else {"num_replicas": share.most}),
            request_router_config={"max_backoff_s": 0.1},
            graceful_shutdown_timeout_s=_LONGEST_REFINE_SECONDS,  # Scaling down cuts nothing short.
            **_COMMON,
        ).bind(share.threads, min(models, order.capacity.resident), on_gpu=bool(share.gpus), patient=refines)
    return serve.deployment(
        Ingress,
        name="ingress",
        ray_actor_options={
            "num_cpus": 0,
            "resources": _ON_THE_HEAD,
            "runtime_env": {"env_vars": {**everywhere, **for_ingress}},
        },
        max_ongoing_requests=_BEYOND_ANY_QUEUE,
        **_COMMON,
    ).bind(order, handles, hardware.clustered)
