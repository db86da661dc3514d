"""Which version answers for each name. A version takes over only after it has drawn."""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from ray import serve
from ray.experimental.internal_kv import _internal_kv_get, _internal_kv_put

from inkmill import transfer
from inkmill.errors import InkmillError, suggest
from inkmill.located import Located
from inkmill.server import Offer
from serving.crew import Crew, parts_for
from serving.problems import Refusal

_POLL_SECONDS = 2
_RETRY_SECONDS = 60  # Before a version that failed is tried again.
_LOCATED = TypeAdapter(Located)

log = logging.getLogger("ray.serve")


@dataclass(frozen=True)
class Entry:
    """A request keeps the entry that it began with, so its picture and its version header agree."""

    located: Located
    described: dict[str, Any]

    @property
    def version(self) -> str:
        return str(self.described["version"])


@cache
def _registry() -> Any:
    from inkmill.tracking import Tracking

    return Tracking()


class Catalogue:
    def __init__(self, offers: Sequence[Offer], crew: Crew, *, clustered: bool) -> None:
        self.offers, self.crew, self.clustered = offers, crew, clustered
        self.entries: dict[str, Entry] = {}
        self.failures: dict[str, str] = {}  # Why a name does not have the version that it should.
        self._refused: dict[str, tuple[Located, float]] = {}

    def __getitem__(self, name: str) -> Entry:
        names = [offer.name for offer in self.offers]
        if name not in names:
            raise Refusal(404, f"no model is served as {name!r}; {suggest(name, names)}", "model")
        if name not in self.entries:
            raise Refusal(503, "this model cannot be loaded; the server's log says why", "model")
        return self.entries[name]

    async def open(self) -> None:
        for offer in self.offers:  # After a restart of the ingress, Ray still knows the last version that worked.
            noted = _internal_kv_get(_note_key(offer))
            await self._try(offer, _LOCATED.validate_json(noted) if noted else offer.located)
        self._followers = [asyncio.create_task(self._follow(offer)) for offer in self.offers if offer.alias]

    async def _follow(self, offer: Offer) -> None:
        while True:
            try:
                wanted = await asyncio.to_thread(lambda: _registry().fetch(offer.located.name, None, offer.alias))
            except Exception as error:  # Whatever is wrong with the registry, the old version still draws.
                self._fail(offer, str(error))
            else:
                refused, when = self._refused.get(offer.name, (None, 0))
                if offer.name in self.entries and wanted == self.entries[offer.name].located:
                    self.failures.pop(offer.name, None)
                elif wanted != refused or time.monotonic() > when + _RETRY_SECONDS:
                    await self._try(offer, wanted)
            await asyncio.sleep(_POLL_SECONDS)

    async def _try(self, offer: Offer, located: Located) -> None:
        try:
            if (parts := parts_for(located)) != parts_for(offer.located):
                raise InkmillError("it is another kind of model, and callers' requests would fail")
            if self.clustered:
                shared = await asyncio.to_thread(transfer.shared, located.folder, name="model")
                located = replace(located, shared=shared)
            described, *_ = await asyncio.gather(*(self.crew.call(part, located, "try_out") for part in parts))
        except Exception as error:
            self._refused[offer.name] = located, time.monotonic()
            self._fail(offer, f"version {located.version}: {error}" if located.version else str(error))
            return
        registered = {"version": located.version, "registered": located.name} if located.version else {}
        entry = self.entries[offer.name] = Entry(located, described | {"name": offer.name} | registered)
        self.failures.pop(offer.name, None)
        _internal_kv_put(_note_key(offer), _LOCATED.dump_json(located))
        log.info("%r is served at version %s", offer.name, entry.version)

    def _fail(self, offer: Offer, reason: str) -> None:
        if self.failures.get(offer.name) != reason:
            log.warning("%r is not brought up to date: %s", offer.name, reason)
        self.failures[offer.name] = reason


def _note_key(offer: Offer) -> str:
    """An application that is deployed anew has other offers."""
    return f"inkmill-served-{serve.get_replica_context().app_name}-{transfer.key(offer)}"
