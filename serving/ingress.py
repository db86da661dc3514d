"""The deployment that callers reach."""

from typing import Any

from ray.serve.handle import DeploymentHandle

from inkmill import protocol
from inkmill.server import Order
from serving.admission import Admission
from serving.app import build_app
from serving.catalogue import Catalogue
from serving.crew import Crew
from serving.listener import Listener


class Ingress:
    """There is one, so that the server has one queue, one version of each model and one set of metrics."""

    async def __init__(self, order: Order, handles: dict[str, DeploymentHandle[Any]]) -> None:  # type: ignore[misc]
        key = protocol.api_key() if order.keyed else None
        if order.keyed and not key:
            raise RuntimeError(f"{protocol.KEY_VARIABLE} is not set where the ingress runs")
        crew, self.admission = Crew(handles), Admission(order.capacity.queue)
        self.catalogue = Catalogue(order.offers, crew)
        await self.catalogue.open()
        self.listener = Listener(build_app(self.catalogue, crew, self.admission, key), order.host, order.port)

    async def missing(self) -> dict[str, str]:
        """Why each model that does not answer could not be loaded."""
        return {name: why for name, why in self.catalogue.failures.items() if name not in self.catalogue.entries}

    async def drain(self) -> None:
        await self.admission.drain()
        await self.listener.close()
