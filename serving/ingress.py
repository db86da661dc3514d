"""The deployment that callers reach."""

from typing import Any

from ray.serve.handle import DeploymentHandle
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from inkmill import protocol
from inkmill.server import Order
from serving.admission import Admission
from serving.app import build_app
from serving.catalogue import Catalogue
from serving.crew import Crew
from serving.listener import Listener


class _Relay(Response):
    def __init__(self, app: ASGIApp, receive: Receive) -> None:
        super().__init__()
        self.app, self.receive = app, receive

    async def __call__(self, scope: Scope, _: Receive, send: Send) -> None:
        await self.app(scope, self.receive, send)


class Ingress:
    """There is one, so that the server has one queue, one version of each model and one set of metrics."""

    async def __init__(self, order: Order, handles: dict[str, DeploymentHandle[Any]], clustered: bool) -> None:  # type: ignore[misc]
        key = protocol.api_key() if order.keyed else None
        if order.keyed and not key:
            raise RuntimeError(f"{protocol.KEY_VARIABLE} is not set where the ingress runs")
        crew, self.admission = Crew(handles), Admission(order.capacity.queue)
        self.catalogue = Catalogue(order.offers, crew, clustered=clustered)
        await self.catalogue.open()
        self.app = build_app(self.catalogue, crew, self.admission, key)
        if order.host:
            self.listener = Listener(self.app, order.host, order.port)
        elif missing := await self.missing():  # No command is there to ask.
            raise RuntimeError(f"these models cannot be loaded: {missing}")

    async def __call__(self, request: Request) -> Response:
        """Behind Serve's proxy."""
        return _Relay(self.app, request.receive)

    async def missing(self) -> dict[str, str]:
        """Why each model that does not answer could not be loaded."""
        return {name: why for name, why in self.catalogue.failures.items() if name not in self.catalogue.entries}

    async def drain(self) -> None:
        await self.admission.drain()
        await self.listener.close()
