"""How much of a machine the server takes."""

import math
import re

from pydantic import BaseModel

from inkmill.errors import InkmillError

_MOST_DEFAULT_THREADS = 4  # Beyond this, another replica gains more than another thread.
_DEFAULT_REPLICAS_A_GPU = 2  # Of each deployment. One reads and writes pictures while the other has the GPU.


def parse_replicas(text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"([0-9]{1,3})(?:-([0-9]{1,3}))?", text.strip()):
        least, most = int(match[1]), int(match[2] or match[1])
        if 1 <= least <= most:
            return least, most
    raise InkmillError(f"--replicas {text} is not a count from 1 up, or a range; write it as in 2 or 1-4")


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

    def share(self, cores: int, gpus: int, deployments: int) -> Share:
        """Replicas of different deployments take turns on the same cores. A GPU is parted among them."""
        threads = self.cpus or min(cores, _MOST_DEFAULT_THREADS)
        least, most = self.replicas or (1, max(1, cores // threads))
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
