"""HTTP callers that take little of the cores that they share with the server."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from statistics import median
from threading import Barrier

import httpx


@dataclass(frozen=True)
class Call:
    request: httpx.Request

    def connect(self) -> closing[HTTPConnection]:
        return closing(HTTPConnection(self.request.url.host, self.request.url.port, timeout=300))

    def send(self, connection: HTTPConnection) -> int:
        connection.request("POST", self.request.url.raw_path.decode(), self.request.read(), dict(self.request.headers))
        with connection.getresponse() as reply:
            reply.read()
            return reply.status


def sustained(call: Call, clients: int, seconds: float) -> tuple[float, Counter[int], float]:
    """Pictures a second, the statuses, and the median seconds that one took. Each client asks again at once."""

    def keep_asking(_: int) -> list[tuple[int, float]]:
        seen = []
        with call.connect() as connection:
            while (asked := time.perf_counter()) < began + seconds:
                seen.append((call.send(connection), time.perf_counter() - asked))
        return seen

    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        seen = [reply for own in pool.map(keep_asking, range(clients)) for reply in own]
    statuses = Counter(status for status, _ in seen)
    return statuses[200] / (time.perf_counter() - began), statuses, median(took for _, took in seen)


def burst(call: Call, requests: int) -> Counter[int]:
    together = Barrier(requests)

    def ask(_: int) -> int:
        with call.connect() as connection:
            together.wait()
            return call.send(connection)

    with ThreadPoolExecutor(requests) as pool:
        return Counter(pool.map(ask, range(requests)))
