"""The server's life: start, answer, drain."""

import asyncio
import logging
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ray import serve
from ray.serve.handle import DeploymentHandle
from ray.serve.schema import ApplicationStatus

from cluster.entry import Driver
from inkmill import ports, storage
from inkmill.errors import InkmillError
from inkmill.located import WEIGHTS
from inkmill.server import Offer, Order
from serving.deployments import QUIET, application


async def serve_order(order: Order, driver: Driver) -> None:
    offers = [_pinned(offer, Path(f"bundle-{number}").absolute()) for number, offer in enumerate(order.offers)]
    folders = {
        str(ours.located.folder): str(own.located.folder) for ours, own in zip(offers, order.offers, strict=True)
    }
    hardware = driver.connect(echo_workers=True)
    app = application(order.model_copy(update={"offers": offers}), hardware, {}, driver.users_own)
    async with _named(order, hardware.clustered) as name:
        serve.run_many([serve.RunTarget(app, name, route_prefix=None)], wait_for_applications_running=False)
        while (state := serve.status().applications[name]).status != ApplicationStatus.RUNNING:
            if state.status == ApplicationStatus.DEPLOY_FAILED:
                raise RuntimeError(state.message)
            if driver.stop.wait(0.1):
                return
        await _attend(serve.get_app_handle(name), order, folders, driver)


@asynccontextmanager
async def _named(order: Order, clustered: bool) -> AsyncIterator[str]:
    """On a cluster, Serve may be other people's too, and an application outlives its job unless it is deleted."""
    ours = not (clustered and serve.status().applications)
    logging.getLogger("ray.serve").setLevel(logging.WARNING)
    serve.start(proxy_location="Disabled", logging_config=QUIET | {"log_level": "WARNING" if clustered else "INFO"})
    if not clustered:
        yield "inkmill"
        return
    name = f"inkmill-{order.port}"
    try:
        serve.delete(name)
        ports.free_port(order.port, order.host)
        yield name
    finally:
        serve.delete(name)
        if ours and not serve.status().applications:
            await serve.shutdown_async()


async def _attend(ingress: DeploymentHandle[Any], order: Order, folders: dict[str, str], driver: Driver) -> None:
    """`folders` gives the user's own for each of our copies."""
    for name, reason in (await ingress.missing.remote()).items():
        raise InkmillError(f"{name}: {' '.join(folders.get(word, word) for word in reason.split())}")
    driver.tell({"kind": "start"})
    await asyncio.to_thread(driver.stop.wait)
    with suppress(TimeoutError):
        async with asyncio.timeout(order.capacity.drain_seconds):
            await ingress.drain.remote()


def _pinned(offer: Offer, folder: Path) -> Offer:
    """Replicas load a model again and again, and a user's folder may change meanwhile. A registered one cannot."""
    if offer.located.version:
        return offer
    folder.mkdir()
    for name in (storage.MANIFEST, WEIGHTS):
        with suppress(FileNotFoundError):  # Loading explains it.
            shutil.copyfile(offer.located.folder / name, folder / name)
    return offer.model_copy(update={"located": replace(offer.located, folder=folder)})
