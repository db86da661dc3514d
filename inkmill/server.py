"""Starting and stopping Ray Serve on this machine, or on the cluster whose job this is."""

import ipaddress
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from pydantic import BaseModel

from inkmill import launch, ports, pretrained, protocol, storage
from inkmill.capacity import Capacity
from inkmill.errors import InkmillError
from inkmill.locate import locate, parse
from inkmill.located import Located
from inkmill.locks import locked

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
    host: str = ""  # With none, Serve's own proxy has the port.
    port: int = 0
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
    where = "on the head node" if launch.in_job() else "first"
    raise InkmillError(f"--host {host} is not on loopback; set {protocol.KEY_VARIABLE} {where}, or use 127.0.0.1")


def offers_of(models: Sequence[str]) -> list[Offer]:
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


def weights_for(offers: Sequence[Offer], *, for_cluster: bool) -> dict[str, str]:
    """Without these, only a request that needs them fails."""
    with suppress(InkmillError):
        refines = any(offer.located.draws_characters for offer in offers)
        return pretrained.variables(vgg=refines, inception=False, for_cluster=for_cluster)
    return {}


@contextmanager
def _reserved(host: str, port: int) -> Iterator[int]:
    """On a cluster, an application can outlive a job that was killed. The next job on its port removes it."""
    port = port or ports.free_port(0, host)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(storage.home() / "logs" / f"serve-{port}.lock", wait=False))
        except BlockingIOError:
            raise InkmillError(f"another job serves on port {port}; stop it, or choose another --port") from None
        yield port


@contextmanager
def serving(models: Sequence[str], host: str, port: int, capacity: Capacity | None = None) -> Iterator[Server]:
    """Yield once every model answers, and drain at the end. Port 0 means any free one."""
    keyed, capacity = bool(protocol.api_key()), capacity or Capacity()
    host = _address(host, keyed)
    with ExitStack() as stack:
        port = stack.enter_context(_reserved(host, port)) if launch.in_job() else ports.free_port(port, host)
        order = Order(offers=offers_of(models), host=host, port=port, keyed=keyed, capacity=capacity)
        log = None if launch.in_job() else storage.home() / "logs" / f"serve-{port}.log"
        weights = weights_for(order.offers, for_cluster=launch.in_job())
        child = stack.enter_context(launch.application("serving", order.model_dump_json(), log=log, variables=weights))
        stack.callback(child.let_finish)
        stack.callback(child.ask_to_stop)
        if not any(event["kind"] == "start" for event in child.listen(_START_SECONDS)):
            if child.is_over:
                raise child.failure("the server")
            mend = f"see {log}" if log else "check that the cluster has room for its replicas"
            raise InkmillError(f"the server did not start in {_START_SECONDS} seconds; {mend}")
        try:
            shown = f"[{host}]" if ":" in host else host
            yield Server(f"http://{shown}:{port}", [offer.name for offer in order.offers], child)
        finally:
            child.ask_to_stop()
            child.wait(capacity.drain_seconds + _STOP_SECONDS)
