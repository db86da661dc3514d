"""An id, a line in the log and a count for Prometheus, for each request."""

import logging
import re
import time
from collections.abc import Iterator, Mapping
from uuid import uuid4

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from serving.admission import Admission
from serving.catalogue import Catalogue
from serving.forms import FORMS

_BUCKETS = (0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)
_ID_HEADER, _ID = "X-Request-ID", re.compile(r"[\w.:=/+-]{1,128}", re.ASCII)

log = logging.getLogger("ray.serve")


class Meters(Collector):
    def __init__(self, catalogue: Catalogue, admission: Admission) -> None:
        self.catalogue, self.admission, self.replicas = catalogue, admission, dict[str, int]()
        self.registry, labels = CollectorRegistry(), ["model", "action"]
        self.requests = Counter("inkmill_requests", "Requests answered.", [*labels, "status"], registry=self.registry)
        self.seconds = Histogram(
            "inkmill_request_seconds",
            "From arrival to a reply of 200.",
            labels,
            registry=self.registry,
            buckets=_BUCKETS,
        )
        self.registry.register(self)

    def exposition(self, replicas: Mapping[str, int]) -> bytes:
        self.replicas = dict(replicas)
        return generate_latest(self.registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("inkmill_queue_requests", "Requests that wait or run.", len(self.admission.places))
        yield GaugeMetricFamily("inkmill_queue_limit", "The most that may.", self.admission.length)
        replicas = GaugeMetricFamily("inkmill_replicas", "Replicas that are running.", labels=["deployment"])
        for name, count in self.replicas.items():
            replicas.add_metric([name], count)
        models = GaugeMetricFamily("inkmill_model_current", "0 if it lags its alias.", labels=["model", "version"])
        for name, entry in self.catalogue.entries.items():
            models.add_metric([name, entry.version], name not in self.catalogue.failures)
        yield from (replicas, models)

    def around(self, app: ASGIApp) -> ASGIApp:
        async def metering(scope: Scope, receive: Receive, send: Send) -> None:
            began, status, given = time.perf_counter(), 500, Headers(scope=scope).get(_ID_HEADER, "")
            scope["id"] = given if _ID.fullmatch(given) else uuid4().hex

            async def noting(message: Message) -> None:
                nonlocal status
                if message["type"] == "http.response.start":
                    status = message["status"]
                    MutableHeaders(scope=message)[_ID_HEADER] = scope["id"]
                await send(message)

            try:
                await app(scope, receive, noting)
            finally:
                self._count(scope, status, time.perf_counter() - began)

        return metering

    def _count(self, scope: Scope, status: int, seconds: float) -> None:
        model, _, action = scope["path"].removeprefix("/v1/models/").rpartition("/")
        if model not in self.catalogue.entries or action not in FORMS:
            model, action = "", ""
            if status < 400:  # A page or a probe.
                return
        self.requests.labels(model, action, status).inc()
        if status == 200:
            self.seconds.labels(model, action).observe(seconds)
        log.info("%s %d %s %r %.0f ms", scope["id"], status, action or "-", model, 1000 * seconds)
