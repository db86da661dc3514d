"""Who may ask. It decides from the headers alone, before any of the body is parsed."""

import ipaddress
import re
import secrets
from contextlib import suppress

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from serving.problems import Refusal

_PRIVATE = ("/v1", "/metrics")  # The pages and the health checks say nothing of the models.
_POLICY = "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_INLINE = "; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"  # Swagger UI needs these.
_HEADERS = {
    "Cache-Control": "no-cache",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _is_loopback(host: str) -> bool:
    name = re.sub(r":[0-9]*$", "", host.lower()).strip("[]")
    with suppress(ValueError):
        return ipaddress.ip_address(name).is_loopback
    return name == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, key: str | None) -> None:
        self.app, self.key = app, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = _POLICY + _INLINE * (scope["path"] == "/docs")
                MutableHeaders(scope=message).update(_HEADERS | {"Content-Security-Policy": policy})
            await send(message)

        refusal = self._refusal(scope, Headers(scope=scope))
        return await (refusal.reply() if refusal else self.app)(scope, receive, send_guarded)

    def _refusal(self, scope: Scope, headers: Headers) -> Refusal | None:
        host, private = headers.get("host", ""), scope["path"].startswith(_PRIVATE)
        # A site can point its own name at 127.0.0.1. It cannot know a key.
        if not (self.key or _is_loopback(host)):
            return Refusal(403, "without an API key, this server answers only as localhost or 127.0.0.1; use that Host")
        # Behind a proxy the Host may be another, and only the browser knows that the page is ours.
        site, origin = headers.get("sec-fetch-site"), headers.get("origin")
        foreign = origin is not None and origin.partition("://")[2] != host and site != "same-origin"
        if foreign or (private and site in ("cross-site", "same-site")):
            return Refusal(403, "a page of another Origin may not use this server; open the server's own")
        if self.key and private:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(token.strip().encode(), self.key.encode()):
                mend = "the API key is missing or wrong; send it as Authorization: Bearer KEY"
                return Refusal(401, mend, headers={"WWW-Authenticate": "Bearer"})
        return None
