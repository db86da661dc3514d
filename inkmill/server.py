"""Starting and stopping Ray Serve on this machine."""

import ipaddress
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from inkmill import launch, pretrained, protocol, storage
from inkmill.capacity import Capacity
from inkmill.errors import InkmillError
from inkmill.locate import locate, parse
from inkmill.located import Located

STARTED = Path("started")  # In the child's scratch folder: empty once every model answers, or else the reason.
_START_SECONDS = 300
_STOP_SECONDS = 15


class Offer(BaseModel, frozen=True):
    """A model, under the name that requests use."""

    name: str
    located: Located
    alias: str | None = None  # Which the server follows.


class Order(BaseModel, frozen=True):
    """What `python -m serving` is asked for. It shows in the list of processes, so it never holds the key."""

    offers: list[Offer]
    host: str
    port: int
    keyed: bool
    capacity: Capacity


@dataclass(frozen=True)
class Server:
    url: str
    names: list[str]
    child: launch.Child


def _address(host: str, keyed: bool) -> str:
    with suppress(ValueError):
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
        if address.is_loopback or keyed:
            return str(address)
    if keyed:
        raise InkmillError(f"--host {host} is not an IP address; give one of this machine's, or 0.0.0.0 for all")
    raise InkmillError(f"--host {host} is not on loopback; set {protocol.KEY_VARIABLE} first, or use 127.0.0.1")


def _offers(models: Sequence[str]) -> list[Offer]:
    """Each under its bare name, but versions of one model as `name@3` and `name@alias`."""
    found = {model: locate(model) for model in models}
    bare = Counter(located.name for located in found.values())
    offers = [
        Offer(
            name=model.replace("/", "@") if located.version and bare[located.name] > 1 else located.name,
            located=located,
            alias=parse(model)[2] if located.version else None,
        )
        for model, located in found.items()
    ]
    if twice := [name for name, count in Counter(offer.name for offer in offers).items() if count > 1]:
        raise InkmillError(f"two models would be served as {twice[0]!r}; rename one's folder")
    return offers


@contextmanager
def serving(models: Sequence[str], host: str, port: int, capacity: Capacity | None = None) -> Iterator[Server]:
    """Yield once every model answers, and drain at the end. Port 0 means any free one."""
    keyed, capacity = bool(protocol.api_key()), capacity or Capacity()
    host = _address(host, keyed)
    port = launch.free_port(port, host)
    order = Order(offers=_offers(models), host=host, port=port, keyed=keyed, capacity=capacity)
    log = storage.home() / "logs" / f"serve-{port}.log"
    variables = {"INKMILL_HOME": str(storage.home())}
    if any(offer.located.draws_characters for offer in order.offers):
        # The cluster has its own home and no hub. Without these weights, only a request that needs them fails.
        with suppress(InkmillError):
            variables[pretrained.VGG_VARIABLE] = str(pretrained.find_vgg())
    with launch.child(launch.entry_point("serving", order.model_dump_json()), log, variables=variables) as child:
        deadline = time.monotonic() + _START_SECONDS
        while not (child.scratch / STARTED).exists():
            if not child.running:
                raise child.failure("the server")
            if time.monotonic() > deadline:
                raise InkmillError(f"the server did not start in {_START_SECONDS} seconds; see {log}")
            time.sleep(0.1)
        if reason := (child.scratch / STARTED).read_text(encoding="utf-8"):
            raise InkmillError(reason)
        try:
            shown = f"[{host}]" if ":" in host else host
            yield Server(f"http://{shown}:{port}", [offer.name for offer in order.offers], child)
        finally:
            child.ask_to_stop()
            child.wait(capacity.drain_seconds + _STOP_SECONDS)
