"""How many replicas of each deployment are running, as Serve's controller sees it."""

import asyncio
import time

from ray import serve
from ray.serve.schema import ReplicaState

_FRESH_SECONDS = 0.5  # Health checks need no key, so they must not each reach the controller.


class Status:
    def __init__(self) -> None:
        self._lock, self._asked, self._running = asyncio.Lock(), 0.0, dict[str, int]()
        self._application = serve.get_replica_context().app_name

    async def running(self) -> dict[str, int]:
        async with self._lock:
            if time.monotonic() > self._asked + _FRESH_SECONDS:
                deployments = (await asyncio.to_thread(serve.status)).applications[self._application].deployments
                self._running = {
                    name: own.replica_states.get(ReplicaState.RUNNING, 0) for name, own in deployments.items()
                }
                self._asked = time.monotonic()
        return self._running
