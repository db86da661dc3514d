"""What work needs of a cluster: room, for which Ray would wait for ever in silence, and sight of its files."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import ray
from ray.util.placement_group import PlacementGroup

from cluster.entry import hardware
from inkmill.errors import InkmillError
from inkmill.events import Watcher, notice
from inkmill.hardware import Allotment
from inkmill.places import Place

_QUIET_SECONDS = 3
_SETTLE_SECONDS = 25
_LOOK_SECONDS = 5


@contextmanager
def _asking(wanted: Allotment, sizes: list[int]) -> Iterator[list[PlacementGroup]]:
    """For groups of so many workers. While one is pending, an autoscaler starts nodes for it."""
    bundle = {name: amount for name, amount in wanted.each.items() if amount}
    groups = [ray.util.placement_group([bundle] * size) for size in sizes]
    try:
        yield groups
    finally:
        for group in groups:
            ray.util.remove_placement_group(group)


def _placed(groups: list[PlacementGroup]) -> int:
    return sum(ray.util.placement_group_table(group)["state"] == "CREATED" for group in groups)


def await_room(wanted: Allotment, watch: Watcher, should_stop: Callable[[], bool] = lambda: False) -> int:
    """How many workers fit, once the fewest do. 0 if we were asked to stop first."""
    began, told, seconds = time.monotonic(), False, wanted.wait_seconds
    with _asking(wanted, [wanted.least]) as (fewest,):
        while not fewest.wait(1):
            if should_stop():
                return 0
            has, waited = hardware(), time.monotonic() - began
            state = f"the cluster has {has}" + ". Use --gpus 0 for its CPUs" * bool(wanted.gpus and not has.gpus)
            if waited > seconds:
                raise InkmillError(f"no room for {wanted} after {seconds:g} s (--wait); {state}")
            if waited > _QUIET_SECONDS and not told:
                told = True
                watch(notice(f"Waiting up to {seconds:g} s for {wanted}; {state}"))
        with _asking(wanted, [1] * (wanted.most - wanted.least)) as more:
            all(group.wait(1) for group in more)
            return wanted.least + _placed(more)


@contextmanager
def on_more_room(wanted: Allotment, running: int, act: Callable[[], object]) -> Iterator[threading.Event]:
    """Keep asking for the workers that are lacking, and act once some fit. The event says whether it came to that."""
    done, acted = threading.Event(), threading.Event()

    def ask() -> object:
        """Only once the running workers have their places, which our requests could take."""
        if done.wait(_SETTLE_SECONDS):
            return None
        with _asking(wanted, [1] * (wanted.most - running)) as more:
            before = 0
            while not done.wait(_LOOK_SECONDS):
                if 0 < (placed := _placed(more)) == before:  # Nodes that start together come one by one.
                    acted.set()
                    return act()
                before = placed
        return None

    thread = threading.Thread(target=ask, daemon=True)
    if running < wanted.most:
        thread.start()
    try:
        yield acted
    finally:
        done.set()
        if running < wanted.most:
            thread.join()


def require_visible(place: Place) -> None:
    if not place.exists():
        where = f"the node {ray.util.get_node_ip_address()} cannot see {place}"
        raise InkmillError(f"{where}; use URIs and --storage, or a folder that every node has mounted")
