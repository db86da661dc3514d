"""Machines in network namespaces, on one bridge with no route out: Ray's nodes, an S3 server and MLflow."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from inkmill import launch
from tests.support import ROOT, wait_for

BIN = Path(sys.executable).parent
HOSTS = {"test": 1, "services": 2, "head": 3, "one": 4, "two": 5, "laptop": 6}
KEY = "a-key-of-the-head-node"


def why_not():
    if not shutil.which("ip"):
        return "needs `ip`, from iproute2"
    tried = subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True, text=True)
    return f"network namespaces cannot be made here ({tried.stderr.strip()})" if tried.returncode else None


def answers(host, port):
    with suppress(OSError), socket.create_connection((host, port), 1):
        return True


def s3_variables(endpoint):
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "the-stores-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


class Network(ExitStack):
    """The test's own process joins the bridge too. Only the laptop sees the test's files, in `hidden`."""

    def __init__(self, folder, hidden):
        super().__init__()
        self.folder, self.hidden, self.name, self.nodes = folder, hidden, f"ink{os.getpid()}", {}
        self.token = secrets.token_hex(32)
        self.dashboard, self.mlflow = f"http://{self.ip('head')}:8265", f"http://{self.ip('services')}:5000"
        self.storage = "s3://studio/ink mill"
        self.s3 = s3_variables(f"http://{self.ip('services')}:9000")

    def ip(self, host):
        return f"198.18.{os.getpid() % 256}.{HOSTS[host]}"  # A range that is set aside for tests.

    def inside(self, host):
        return ["ip", "netns", "exec", f"{self.name}-{host}"]

    def build(self):
        self._wire()
        self._spawn("services", [BIN / "moto_server", "--host", self.ip("services"), "--port", 9000])
        store = "--backend-store-uri", f"sqlite:///{self.folder}/mlflow.db", "--workers", 1
        reach = "--host", self.ip("services"), "--allowed-hosts", f"{self.ip('services')}:5000"
        self._spawn("services", [BIN / "mlflow", "server", *store, *reach])
        self.start("head", "--head", "--num-cpus=0", f"--dashboard-host={self.ip('head')}")
        with ThreadPoolExecutor() as pool:
            list(pool.map(self.start, ("one", "two")))
        for port in (9000, 5000):
            wait_for(lambda port=port: answers(self.ip("services"), port))
        return self

    def start(self, host, *options, shares_disk=False):
        options = options or (f"--address={self.ip('head')}:6379", "--num-cpus=1")
        common = "--block", "--disable-usage-stats", "--object-store-memory=200000000"
        # A node has a /tmp of its own, unless our very programs lie there.
        covered = self.hidden if any(own.is_relative_to("/tmp") for own in (ROOT, BIN)) else Path("/tmp")
        covered = Path("/mnt") if shares_disk else covered
        private = ["sh", "-c", 'mount -t tmpfs none "$0" && mkdir -p "$HOME" "$RAY_TMPDIR" && cd "$HOME" && echo {} >'
                   ' ray_bootstrap_config.yaml && exec "$@"', covered]  # fmt: skip
        variables = {"HOME": f"{covered}/node", "RAY_TMPDIR": "/mnt", "INKMILL_API_KEY": KEY}
        mounted = ["sh", "-c", 'mount -t tmpfs none /mnt && exec "$@"', "sh"]
        command = [*mounted, *private, BIN / "ray", "start", f"--node-ip-address={self.ip(host)}", *common, *options]
        self.nodes[host] = self._spawn(host, command, variables)
        wait_for(lambda: "Ray runtime started" in (self.folder / f"{host}.log").read_text())

    def kill(self, host):
        launch.end_session(self.nodes.pop(host).pid)
        self._empty(host)

    def processes(self, host):
        listed = subprocess.run(["ip", "netns", "pids", f"{self.name}-{host}"], capture_output=True, text=True)
        found = {}
        for pid in listed.stdout.split():
            with suppress(psutil.Error):
                found[process] = " ".join((process := psutil.Process(int(pid))).cmdline())
        return found

    def _empty(self, host):
        """Every process in a namespace of ours descends from one that we started."""
        while processes := self.processes(host):
            for process in processes:
                with suppress(psutil.Error):
                    process.kill()

    def _wire(self):
        def ip(*words):
            subprocess.run(["ip", *map(str, words)], check=True)

        hub = f"{self.name}-hub"
        ip("netns", "add", hub)
        self.callback(ip, "netns", "delete", hub)
        ip("-n", hub, "link", "add", "bridge", "up", "type", "bridge")
        for host in HOSTS:
            where, device = ([], self.name) if host == "test" else (["-n", f"{self.name}-{host}"], "eth0")
            if where:
                ip("netns", "add", where[1])
                self.callback(ip, "netns", "delete", where[1])
                self.callback(self._empty, host)
                ip(*where, "link", "set", "lo", "up")
            ip(*where, "link", "add", device, "up", "type", "veth", "peer", "name", host, "netns", hub)
            ip("-n", hub, "link", "set", host, "up", "master", "bridge")
            ip(*where, "address", "add", f"{self.ip(host)}/24", "dev", device)

    def _spawn(self, host, command, variables=None):
        environment = {name: os.environ[name] for name in ("OMP_WAIT_POLICY", "LANG") if name in os.environ} | {
            "PATH": f"{BIN}:/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": str(self.folder),
            "RAY_AUTH_TOKEN": self.token,
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_health_check_period_ms": "1000",
            "RAY_health_check_initial_delay_ms": "1000",
            "RAY_enable_metrics_collection": "0",
            "GLOO_SOCKET_IFNAME": "eth0",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            **self.s3,
            **(variables or {}),
        }
        with (self.folder / f"{host}.log").open("a" if host == "services" else "w") as log:
            words = [*self.inside(host), *map(str, command)]
            process = subprocess.Popen(
                words, stdout=log, stderr=log, cwd=self.folder, env=environment, start_new_session=True
            )
        self.callback(process.wait)
        self.callback(launch.end_session, process.pid)
        return process
