"""`serving.service:build`, for a Serve config or a KubeRay RayService. Serve's own proxy then has the port."""

from typing import Any

from ray.serve.deployment import Application

from cluster.entry import hardware, passed_on
from inkmill import protocol
from inkmill.capacity import Capacity
from inkmill.errors import InkmillError, suggest
from inkmill.hardware import parse_range
from inkmill.server import Order, offers_of, weights_for
from serving import settings
from serving.deployments import application

_ARGUMENTS = ("models", "replicas", "cpus", "gpus", "resident", "queue")


def build(arguments: dict[str, Any]) -> Application:
    """They are the options of `inkmill serve`."""
    for name in arguments.keys() - set(_ARGUMENTS):
        raise InkmillError(f"unknown argument {name!r}; {suggest(name, _ARGUMENTS)}")
    if not (isinstance(models := arguments.get("models"), list) and models):
        raise InkmillError("the service has no models; write them as models: [name@alias]")
    if not protocol.api_key():
        raise InkmillError(
            f"a service can be reached from other machines; set {protocol.KEY_VARIABLE} on the head node"
        )
    replicas = parse_range("replicas", str(arguments["replicas"])) if "replicas" in arguments else None
    order = Order(offers=offers_of(models), keyed=True, capacity=Capacity(**arguments | {"replicas": replicas}))
    variables = settings.REPLICAS | passed_on() | weights_for(order.offers, for_cluster=True)
    return application(order, hardware(), variables, {})
