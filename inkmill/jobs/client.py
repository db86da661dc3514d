"""What the command asks of Ray Jobs. `cluster/jobs.py` does it, and is loaded only once an address is given."""

import importlib
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from inkmill import launch
from inkmill.errors import InkmillError

CHECK = "inkmill-check-"  # How the id of a job that only looks at the nodes begins.


@dataclass(frozen=True)
class Summary:
    id: str
    status: str  # pending, running, stopped, succeeded or failed.
    command: str
    started: float
    exit_status: int | None
    message: str

    @property
    def is_check(self) -> bool:
        return self.id.startswith(CHECK)

    @property
    def ended(self) -> bool:
        return self.status not in ("pending", "running")


class Client(ABC):
    shown: str  # The address, without any password.

    @abstractmethod
    def submit(self, job: str, entry_point: str, variables: dict[str, str]) -> None:
        """The job's working folder is a copy of our code. Anyone who can list jobs can read both arguments."""

    @abstractmethod
    def summaries(self) -> list[Summary]: ...

    @abstractmethod
    def summary(self, job: str) -> Summary: ...

    @abstractmethod
    def log(self, job: str) -> str: ...

    @abstractmethod
    def tail(self, job: str, read: Callable[[str], object]) -> None:
        """The whole log, piece by piece, until the job ends."""

    @abstractmethod
    def stop(self, job: str) -> None: ...

    @abstractmethod
    def forget(self, job: str) -> None: ...


def connect(address: str) -> Client:
    url = (address if "://" in address else f"http://{address}").replace(" ", "").partition("#")[0].rstrip("/")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise InkmillError("--address takes the URL of a cluster's dashboard, such as http://127.0.0.1:8265")
    sys.path.insert(0, str(launch.APPLICATION))
    shown = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    client: Client = importlib.import_module("cluster.jobs").RayJobs(url, shown)
    return client
