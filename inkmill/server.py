"""Starting and stopping Ray Serve on this machine."""

import ipaddress
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel

from inkmill import launch, pretrained, storage
from inkmill.errors import InkmillError
from inkmill.locate import locate
from inkmill.located import Located

READY = Path("ready")  # The child makes this in its scratch folder once every model answers.
_START_SECONDS = 300
_STOP_SECONDS = 15


class Order(BaseModel, frozen=True):
    """What `python -m serving` is asked for."""

    models: list[Located]
    host: str
    port: int


@dataclass(frozen=True)
class Server:
    url: str
    names: list[str]
    child: launch.Child


def _loopback(host: str) -> str:
    try:
        address = ipaddress.IPv4Address("127.0.0.1" if host == "localhost" else host)
        if address.is_loopback:
            return str(address)
    except ValueError:
        pass
    raise InkmillError(f"--host {host} is not on loopback, and the server asks for no key; use 127.0.0.1")


def _named(models: Sequence[str]) -> list[Located]:
    """Each under its bare name, but versions of one model as `name@3` and `name@alias`."""
    found = {model: locate(model) for model in models}
    bare = Counter(located.name for located in found.values())
    named = [
        replace(located, name=model.replace("/", "@")) if located.version and bare[located.name] > 1 else located
        for model, located in found.items()
    ]
    if twice := [name for name, count in Counter(located.name for located in named).items() if count > 1]:
        raise InkmillError(f"two models would be served as {twice[0]!r}; rename one's folder")
    return named


@contextmanager
def serving(models: Sequence[str], host: str, port: int) -> Iterator[Server]:
    """Yield once every model answers. Port 0 means any free one."""
    host = _loopback(host)
    port = launch.free_port(port, host)
    order = Order(models=_named(models), host=host, port=port)
    log = storage.home() / "logs" / f"serve-{port}.log"
    log.unlink(missing_ok=True)
    variables = {}
    if any(model.draws_characters for model in order.models):
        # The cluster has its own home and no network. Without these weights, only a request that needs them fails.
        with suppress(InkmillError):
            variables[pretrained.VGG_VARIABLE] = str(pretrained.find_vgg())
    with launch.child(launch.entry_point("serving", order.model_dump_json()), log, variables=variables) as child:
        from inkmill import bundle
        from inkmill.networks.characters import CharacterModel
        from inkmill.networks.illustrators import IllustratorModel

        for model in order.models:  # While Ray starts. A replica would only fail over and over.
            bundle.read(model.folder, CharacterModel if model.draws_characters else IllustratorModel)
        deadline = time.monotonic() + _START_SECONDS
        while not (child.scratch / READY).exists():
            if not child.running:
                raise child.failure("the server")
            if time.monotonic() > deadline:
                raise InkmillError(f"the server did not start in {_START_SECONDS} seconds; see {log}")
            time.sleep(0.1)
        try:
            yield Server(f"http://{host}:{port}", [model.name for model in order.models], child)
        finally:
            child.ask_to_stop()
            child.wait(_STOP_SECONDS)
