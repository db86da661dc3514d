"""Bulk work on Ray Data. A row is a chunk of files' names: pictures go from storage to storage, never through Ray."""

import json
import pickle
from typing import Any

import ray.data

from cluster.entry import Driver
from cluster.room import await_room, require_visible
from inkmill.bulk import Order, Work
from inkmill.errors import InkmillError, explained
from inkmill.hardware import Allotment
from inkmill.places import Place

_WORKERS_A_GPU = 4  # Reading and writing pictures takes longer than drawing them.


class Hand:
    """It keeps its model from chunk to chunk."""

    def __init__(self, work: Work[Any, Any], needs: list[Place]) -> None:
        self.work, self.needs = work, needs

    def __call__(self, row: dict[str, bytes]) -> dict[str, str]:
        results: list[Any] = []
        try:
            while self.needs:
                require_visible(self.needs[-1])
                self.needs.pop()
            self.work.do(pickle.loads(row["chunk"]), 1, results.append)
        except (InkmillError, OSError) as error:
            return {"event": json.dumps({"kind": "error", "message": explained(error)})}
        return {"event": json.dumps({"kind": "results", "results": results})}


def share_out(order: Order[Any, Any], driver: Driver) -> None:
    hardware = driver.connect()
    gpus = 1 / _WORKERS_A_GPU if order.work.wants_gpu and hardware.gpus else 0
    await_room(Allotment(1, 1, 1, gpus), driver.tell)
    most = len(order.chunks)
    pool = ray.data.ActorPoolStrategy(min_size=1, max_size=most, initial_size=min(most, hardware.fitting(1, gpus) or 1))
    rows = ray.data.from_items([{"chunk": pickle.dumps(chunk)} for chunk in order.chunks], override_num_blocks=most)
    done = rows.map(Hand, fn_constructor_args=[order.work, order.needs], compute=pool, num_cpus=1, num_gpus=gpus)
    for batch in done.iter_batches(batch_size=None, prefetch_batches=0):
        for text in batch["event"]:
            if (event := json.loads(text))["kind"] == "error":
                raise InkmillError(event["message"])
            driver.tell(event)
    driver.tell({"kind": "end"})
