"""A private Ray cluster on this machine, which contacts no outside host.

Ray reads some of its settings as it loads, so `isolate` must run before anything imports it.
"""

import os
import secrets
from pathlib import Path

from inkmill import launch

_OBJECT_STORE_BYTES = 2**29  # No picture or data set passes through it.


def isolate() -> dict[str, str]:
    """Set this process's environment, and so that of every process that Ray starts. The current folder is scratch.

    An actor that must reach the user's own servers needs the variables that this returns.
    """
    scratch, users_own = Path.cwd(), {"HOME": str(Path.home()), "RES_OPTIONS": os.environ.get("RES_OPTIONS", "")}
    # Without this file in its home, Ray's dashboard process asks the clouds' metadata addresses where it runs.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}\n")
    for name in (".aws", ".azure", ".config"):  # Where the stores' libraries look for the user's credentials.
        if (Path.home() / name).exists():
            (scratch / name).symlink_to(Path.home() / name)
    token = scratch / "token"
    token.touch(mode=0o600)
    token.write_text(secrets.token_hex(32))
    for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS", "RAY_AUTH_TOKEN"):
        os.environ.pop(name, None)
    os.environ |= {
        "HOME": str(scratch),
        "RAY_TMPDIR": str(scratch),
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN_PATH": str(token),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, this keeps a node on loopback on Linux too.
        "HF_HUB_OFFLINE": "1",  # The command finds pretrained weights beforehand.
        # Ray's own book-keeping would take a sixth of a core, and a worker that is interrupted holds up the others.
        "RAY_enable_metrics_collection": "0",
        "RAY_task_events_report_interval_ms": "0",
        "RAY_raylet_report_resources_period_milliseconds": "1000",
        "REPORTER_UPDATE_INTERVAL_MS": "60000",
        "GLOO_SOCKET_IFNAME": "lo",
        "NCCL_SOCKET_IFNAME": "lo",
    }
    if not os.environ[launch.REMOTE_VARIABLE]:
        os.environ["RES_OPTIONS"] = "attempts:0"  # PyTorch's rendezvous would ask a name server what 127.0.0.1 is.
    return users_own


def start(least_cpus: int, echo_workers: bool) -> int:
    """Returns how many cores this machine really has. Ray is told of `least_cpus` if it has fewer."""
    import ray
    from ray._private.node import Node
    from ray._private.utils import get_num_cpus

    # Each is a process that takes a second to start, and `ray.init` has no switch for it. The API server is started
    # even without a dashboard. A Ray that has renamed one simply starts it.
    for idle in ("start_monitor", "start_api_server", *["start_log_monitor"] * (not echo_workers)):
        setattr(Node, idle, lambda *_, **__: None)
    cores = min(int(get_num_cpus()), os.process_cpu_count() or 1)  # Within a container's quota and our affinity.
    ray.init(
        address="local",
        num_cpus=max(cores, least_cpus),
        include_dashboard=False,
        log_to_driver=echo_workers,
        object_store_memory=_OBJECT_STORE_BYTES,
    )
    return cores
