"""The server's port, in the ingress's own process.

Serve's proxy would double the time that HTTP adds, take in any upload whole before the ingress can refuse it, and drop
replies that it is still sending when it stops.
"""

import asyncio

import uvicorn
from starlette.types import ASGIApp

from inkmill import ports

_KEEP_ALIVE_SECONDS = 90  # Longer than a load balancer's usual 60, so that it is never we who hang up on a request.
_BACKLOG = 2048


class Listener:
    def __init__(self, app: ASGIApp, host: str, port: int) -> None:
        config = uvicorn.Config(
            app,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            backlog=_BACKLOG,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        )
        self._server = uvicorn.Server(config)
        self._serving = asyncio.create_task(self._server.serve([ports.listening(host, port)]))

    async def close(self) -> None:
        """It ends once every caller has its reply."""
        self._server.should_exit = True
        await self._serving
