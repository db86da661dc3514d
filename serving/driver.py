"""The server's life on a private cluster: start, answer, drain."""

import asyncio
import shutil
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ray import serve
from ray.serve.handle import DeploymentHandle

from cluster.local import private_cluster
from inkmill import storage
from inkmill.errors import InkmillError
from inkmill.located import WEIGHTS
from inkmill.server import STARTED, Offer, Order
from serving.deployments import QUIET, application
from serving.status import APPLICATION


def serve_until(stop: threading.Event, order: Order, ingress_variables: Mapping[str, str]) -> None:
    offers = [_pinned(offer, Path(f"bundle-{number}").absolute()) for number, offer in enumerate(order.offers)]
    with private_cluster() as machine:
        try:
            app = application(order.model_copy(update={"offers": offers}), machine, ingress_variables)
        except InkmillError as error:
            return _report(str(error))
        serve.start(proxy_location="Disabled", logging_config=QUIET)
        folders = {
            str(ours.located.folder): str(own.located.folder) for ours, own in zip(offers, order.offers, strict=True)
        }
        return asyncio.run(_attend(serve.run(app, name=APPLICATION, route_prefix=None), stop, order, folders))


async def _attend(ingress: DeploymentHandle[Any], stop: threading.Event, order: Order, folders: dict[str, str]) -> None:
    """`folders` gives the user's own for each of our copies."""
    for name, reason in (await ingress.missing.remote()).items():
        return _report(f"{name}: {' '.join(folders.get(word, word) for word in reason.split())}")
    _report("")
    await asyncio.to_thread(stop.wait)
    with suppress(TimeoutError):
        async with asyncio.timeout(order.capacity.drain_seconds):
            await ingress.drain.remote()
    return None


def _pinned(offer: Offer, folder: Path) -> Offer:
    """Replicas load a model again and again, and a user's folder may change meanwhile. A registered one cannot."""
    if offer.located.version:
        return offer
    folder.mkdir()
    for name in (storage.MANIFEST, WEIGHTS):
        with suppress(FileNotFoundError):  # Loading explains it.
            shutil.copyfile(offer.located.folder / name, folder / name)
    return offer.model_copy(update={"located": replace(offer.located, folder=folder)})


def _report(reason: str) -> None:
    with storage.whole_file(STARTED) as partial:
        partial.write_text(reason, encoding="utf-8")
