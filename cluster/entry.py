"""The child's side of `inkmill.launch`: every entry point runs inside one `Driver`.

It joins the job's cluster if the command runs as a Ray job, and starts a private one otherwise. Ray reads some of its
settings as it loads, so nothing may import it earlier.
"""

import json
import logging
import os
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cluster import local
from inkmill import heap, launch, pretrained, storage
from inkmill.errors import InkmillError, explained
from inkmill.events import Event
from inkmill.hardware import Hardware, node_of

_SETTINGS = {
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "20",  # To place workers for which we have already found room.
}
_PASSED_ON = (
    storage.ROOT_VARIABLE,
    pretrained.VGG_VARIABLE,
    pretrained.INCEPTION_VARIABLE,
    pretrained.EFFICIENTNET_VARIABLE,
)


@dataclass(frozen=True)
class Driver:
    settings: Mapping[str, str]
    channel: int
    stop: threading.Event  # The command has asked us to, or has been killed.
    users_own: Mapping[str, str]  # What an actor must have restored to reach the user's servers.

    def tell(self, event: Event) -> None:
        with suppress(BrokenPipeError), open(self.channel, "wb", closefd=False) as channel:
            channel.write(f"{json.dumps(event)}\n".encode())

    def connect(self, least_cpus: int = 1, *, echo_workers: bool = False) -> Hardware:
        if not launch.in_job():
            cores = local.start(least_cpus, echo_workers)
            return Hardware((replace(hardware().nodes[0], cores=cores),))
        import ray

        # Workers get the very code that runs here, in place of the user's working folder, which could shadow it.
        job: dict[str, Any] = json.loads(os.environ[launch.JOB_VARIABLE])
        given = job.pop("runtime_env", None) or {}
        os.environ[launch.JOB_VARIABLE] = json.dumps(job)
        variables = {**given.get("env_vars", {}), **self.settings, **passed_on()}
        code = str(launch.stage(Path.cwd() / "code"))
        environment = given | {"working_dir": code, "env_vars": variables}
        ray.init(runtime_env=environment, log_to_driver=echo_workers, logging_level=logging.WARNING)
        return hardware()


def passed_on() -> dict[str, str]:
    """The variables that say where things are."""
    return {name: os.environ[name] for name in _PASSED_ON if name in os.environ}


def hardware() -> Hardware:
    import ray

    return Hardware(tuple(node_of(node["Resources"]) for node in ray.nodes() if node["Alive"]), clustered=True)


@contextmanager
def driver(on_stop: Callable[[], object], settings: Mapping[str, str] = {}) -> Iterator[Driver]:
    """`settings` are variables for this process and every worker. `on_stop` is called in another thread."""
    heap.collect_seldom()
    heap.leave_promptly(lambda: int(hasattr(sys, "last_exc")))
    scratch, channel = Path.cwd(), int(os.environ[launch.CHANNEL_VARIABLE])
    os.set_inheritable(channel, False)
    if launch.in_job():  # Ray stops a job by signalling all its processes, and ours must outlast the saving.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    def watch() -> None:
        while os.read(sys.stdin.fileno(), 1024):
            pass
        own.stop.set()
        on_stop()

    own = Driver(_SETTINGS | dict(settings), channel, threading.Event(), {} if launch.in_job() else local.isolate())
    threading.Thread(target=watch, daemon=True).start()
    os.environ |= own.settings
    try:
        yield own
    except (InkmillError, OSError) as error:
        own.tell({"kind": "error", "message": explained(error)})
        if isinstance(error, OSError):
            raise
    finally:
        import ray

        ray.shutdown()
        shutil.rmtree(scratch, ignore_errors=True)  # The command may have been killed outright.
