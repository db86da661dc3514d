"""A private Ray cluster on this machine, which contacts no outside host.

Ray reads some of its settings as it loads, so `isolate` must run before anything imports it.
"""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_OBJECT_STORE_BYTES = 2**29  # No picture or data set passes through it.


def isolate() -> dict[str, str]:
    """Set this process's environment, and so that of every process that Ray starts. The current folder is scratch.

    An actor that must reach the user's own servers needs the variables that this returns.
    """
    scratch, users_own = Path.cwd(), {"HOME": str(Path.home()), "RES_OPTIONS": os.environ.get("RES_OPTIONS", "")}
    # Without this file in its home, Ray's dashboard process asks the clouds' metadata addresses where it runs.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}\n")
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
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
        "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
        "HF_HUB_OFFLINE": "1",  # The command finds pretrained weights beforehand.
        "RES_OPTIONS": "attempts:0",  # PyTorch's rendezvous would ask a name server what 127.0.0.1 is called.
        "GLOO_SOCKET_IFNAME": "lo",
        "NCCL_SOCKET_IFNAME": "lo",
    }
    return users_own


@contextmanager
def private_cluster(least_cpus: int = 1, *, echo_workers: bool = True) -> Iterator[dict[str, float]]:
    """Start Ray, and yield what this machine really has. Ray is told of `least_cpus` if it has fewer."""
    import ray
    from ray._private.utils import get_num_cpus

    cores = min(int(get_num_cpus()), os.process_cpu_count() or 1)  # Within a container's quota and our affinity.
    ray.init(
        address="local",
        num_cpus=max(cores, least_cpus),
        include_dashboard=False,
        log_to_driver=echo_workers,
        object_store_memory=_OBJECT_STORE_BYTES,
    )
    try:
        yield {"CPU": cores, "GPU": ray.cluster_resources().get("GPU", 0)}
    finally:
        ray.shutdown()
