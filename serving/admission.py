"""The queue. A request holds a place from before its upload until its reply, so waiting takes bounded memory."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inkmill import heap
from inkmill.protocol import MAX_BODY_MEGABYTES
from serving.forms import FILES
from serving.lull import Lull
from serving.problems import Refusal

_MAX_BODY_BYTES = MAX_BODY_MEGABYTES * 2**20
_MAX_WAITING_BYTES = 2**30
_SILENCE_SECONDS = 30
# So much of a body that is declared too large is still read, to learn which file it is.
_GLIMPSE_BYTES, _GLIMPSE_SECONDS = 2**12, 0.5
_FILE_PART = re.compile(rf'; name="({"|".join(FILES)})"; filename'.encode())
_FULL = "the server's queue is full; try again in a moment"


@dataclass(eq=False)
class Place:
    bytes: int
    refines: bool = False


class Admission:
    def __init__(self, length: int) -> None:
        self.length, self.places, self.draining = length, set[Place](), False
        self._lull = Lull(heap.give_back)

    def allow_refine(self, scope: Scope) -> None:
        """Refines are long, and must leave places for quick draws."""
        if 2 * sum(place.refines for place in self.places) >= self.length:
            raise Refusal(429, "too many refines are waiting; try again in a moment")
        scope["place"].refines = True

    async def drain(self) -> None:
        self.draining = True
        while self.places:
            await asyncio.sleep(0.05)

    def around(self, app: ASGIApp) -> ASGIApp:
        async def admitting(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["method"] != "POST":
                return await app(scope, receive, send)
            declared = int(Headers(scope=scope).get("content-length", 0))
            place = scope["place"] = Place(declared if declared <= _MAX_BODY_BYTES else 0)
            if self.draining:
                return await Refusal(503, "the server is stopping; try again").reply()(scope, receive, send)
            if len(self.places) >= self.length or self._waiting_bytes() + place.bytes > _MAX_WAITING_BYTES:
                return await Refusal(429, _FULL).reply()(scope, receive, send)
            self.places.add(place)
            try:
                with self._lull.broken():
                    return await app(scope, self._counted(receive, place, declared > _MAX_BODY_BYTES), send)
            finally:
                self.places.remove(place)

        return admitting

    def _waiting_bytes(self) -> int:
        return sum(place.bytes for place in self.places)

    def _counted(self, receive: Receive, place: Place, too_large: bool) -> Receive:
        most, patience = (_GLIMPSE_BYTES, _GLIMPSE_SECONDS) if too_large else (_MAX_BODY_BYTES, _SILENCE_SECONDS)
        count, field, more = 0, None, True

        async def counting() -> Message:
            nonlocal count, field, more
            if not more:
                return await receive()
            with suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    message = await receive()
                body, more = message.get("body", b""), message.get("more_body", False)
                count += len(body)
                field = next((name.decode() for name in reversed(_FILE_PART.findall(body))), field)
                if count > place.bytes:
                    place.bytes = count
                    if self._waiting_bytes() > _MAX_WAITING_BYTES:
                        raise Refusal(429, _FULL)
                if count <= most:
                    return message
            if too_large or count > most:
                raise Refusal(
                    413, f"the request is over the limit of {MAX_BODY_MEGABYTES} MB; send smaller files", field
                )
            raise Refusal(408, f"the upload stood still for {_SILENCE_SECONDS} seconds; send it again", field)

        return counting
