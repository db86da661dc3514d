"""The machines that work can be shared out on."""

import re
from dataclasses import dataclass

from inkmill.errors import InkmillError

WAIT_SECONDS = 600  # For a cluster to grow or to come free, by default.


@dataclass(frozen=True)
class Node:
    cores: int
    gpus: int = 0
    accelerator: str | None = None


@dataclass(frozen=True)
class Hardware:
    nodes: tuple[Node, ...]
    clustered: bool = False  # More nodes may come, so what is missing now is worth asking for.

    @property
    def cores(self) -> int:
        return sum(node.cores for node in self.nodes)

    @property
    def gpus(self) -> int:
        return sum(node.gpus for node in self.nodes)

    @property
    def most_cores(self) -> int:
        """On one node."""
        return max(node.cores for node in self.nodes)

    def fitting(self, cores: int, gpus: float = 0, accelerator: str | None = None) -> int:
        """How many workers of this size there is room for."""
        nodes = [node for node in self.nodes if accelerator in (None, node.accelerator)]
        return sum(min(node.cores // cores, node.gpus * int(1 / gpus) if gpus else node.cores) for node in nodes)

    def __str__(self) -> str:
        kinds = sorted({node.accelerator for node in self.nodes if node.accelerator})
        return f"{counted(self.cores, 'core')} and {counted(self.gpus, 'GPU')}" + f" ({', '.join(kinds)})" * bool(kinds)


@dataclass(frozen=True)
class Allotment:
    """A range of workers, and what each one gets."""

    least: int
    most: int
    cpus: int
    gpus: float
    accelerator: str | None = None
    wait_seconds: float = WAIT_SECONDS

    @property
    def each(self) -> dict[str, float]:
        """In Ray's names."""
        kind = {f"accelerator_type:{self.accelerator}": 0.001} if self.accelerator else {}
        return {"CPU": self.cpus, "GPU": self.gpus} | kind

    def __str__(self) -> str:
        gpus = f" and {counted(self.gpus, ' '.join(filter(None, [self.accelerator, 'GPU'])))}" if self.gpus else ""
        return f"{counted(self.least, 'worker')} with {counted(self.cpus, 'core')}{gpus}"


def node_of(resources: dict[str, float]) -> Node:
    """From Ray's names for them."""
    kinds = [name.partition(":")[2] for name in resources if name.startswith("accelerator_type:")]
    return Node(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)), next(iter(kinds), None))


def parse_range(option: str, text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"([0-9]{1,3})(?:-([0-9]{1,3}))?", text.strip()):
        least, most = int(match[1]), int(match[2] or match[1])
        if 1 <= least <= most:
            return least, most
    raise InkmillError(f"{option} {text} is not a count from 1 up, or a range; write it as in 2 or 1-4")


def counted(number: float, noun: str) -> str:
    return f"{number:g} {noun}{'s' * (number != 1)}"
