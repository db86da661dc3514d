"""How much of a machine or a cluster the server takes."""

import math

from pydantic import BaseModel

from inkmill.errors import InkmillError
from inkmill.hardware import Hardware

_MOST_DEFAULT_THREADS = 4  # Beyond this, another replica gains more than another thread.
_THREADS_OF_A_COMING_NODE = 2
_DEFAULT_REPLICAS_A_GPU = 2  # Of each deployment. One reads and writes pictures while the other has the GPU.


class Share(BaseModel, frozen=True):
    """What each deployment gets: a range of replicas, and each one's threads and part of a GPU."""

    least: int
    most: int
    threads: int
    gpus: float


class Capacity(BaseModel, frozen=True):
    """What the user asked for. What is left out depends on the machine."""

    replicas: tuple[int, int] | None = None
    cpus: int | None = None
    gpus: float | None = None
    resident: int = 8
    queue: int = 128
    drain_seconds: float = 30

    def share(self, hardware: Hardware, deployments: int) -> Share:
        """Replicas of different deployments take turns on the same cores. A GPU is parted among them."""
        cores, gpus = hardware.cores, hardware.gpus
        threads = self.cpus or min(hardware.most_cores or _THREADS_OF_A_COMING_NODE, _MOST_DEFAULT_THREADS)
        least, most = self.replicas or (1, max(1, cores // threads))
        if self.gpus and hardware.clustered:  # Its GPUs may be yet to come.
            return Share(least=least, most=most, threads=threads, gpus=self.gpus)
        if self.gpus:
            room = gpus * math.floor(1 / self.gpus + 1e-9) // deployments
            if room < (most if self.replicas else 1):
                raise InkmillError(
                    f"{deployments} deployment(s) with {most if self.replicas else 1} replica(s) of {self.gpus:g} GPU "
                    f"do not fit this machine's {gpus} GPU(s); lower --gpus or --replicas"
                )
            return Share(least=least, most=min(most, room), threads=threads, gpus=self.gpus)
        if self.gpus == 0 or not gpus:
            return Share(least=least, most=most, threads=threads, gpus=0)
        most = most if self.replicas else min(most, _DEFAULT_REPLICAS_A_GPU * gpus)
        return Share(
            least=least, most=most, threads=threads, gpus=10**4 // math.ceil(most * deployments / gpus) / 10**4
        )
