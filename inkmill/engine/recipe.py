"""What the loop trains."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from PIL import Image
from torch import Tensor, nn

from inkmill.engine.config import EngineConfig
from inkmill.engine.device import Compute
from inkmill.engine.optimisers import Adam
from inkmill.places import Place

type Terms = dict[str, Tensor]


@dataclass(frozen=True)
class Phase[Batch]:
    """One update. `loss` gives unweighted terms, each a mean over the batch; only the networks in `trains` step.

    `after` sees the global batch's terms, and whether they were finite and so applied. All workers see the same: it
    may set buffers. Neither may read a tensor on the host or copy one from it, since a GPU replays them.
    """

    name: str
    trains: tuple[str, ...]
    loss: Callable[[Batch], Terms]
    every: int = 1
    after: Callable[[Terms, Tensor], None] | None = None


@dataclass(frozen=True)
class Assessment:
    score: float  # Higher is better.
    figures: dict[str, float]
    alarm: str | None  # How the model has collapsed, if it has.
    samples: Image.Image


def cooled(progress: float) -> float:
    """A rate that holds for the first half of the budget, and then falls to nearly nothing."""
    return min(1, max(0.05, 2 * (1 - progress)))


def ramped(decay: float, step: int) -> float:
    """An average that reaches back a tenth of the run so far, so that a short run is not mostly its random start."""
    return min(decay, step / (step + 10))


class Recipe[Batch, Model: nn.Module](ABC):
    """Networks, optimisers, data and phases. A recipe holds no state that changes, beyond its networks and
    optimisers: schedules are functions of progress, and a sample is a function of the seed, step and its index.
    """

    config: EngineConfig
    compute: Compute
    data_digest: str
    foundation: str | None = None  # The digest of any frozen model that this one is built upon.
    networks: Mapping[str, nn.Module]  # Those that train, or whose buffers change.
    optimizers: Mapping[str, Adam]  # By the same keys.
    phases: Sequence[Phase[Batch]]
    model: Model  # What the recipe makes. It shares its modules with `networks`, and the loop keeps its average.

    @abstractmethod
    def batch(self, step: int, samples: range) -> Batch:
        """These samples of the step's global batch, on the device. The phases of a step share the object."""

    @abstractmethod
    def weights(self, step: int) -> Mapping[str, float]:
        """The weight of each term."""

    @staticmethod
    def rate(progress: float) -> float:
        """The share of their learning rates that the optimisers take, when this share of the budget is spent."""
        return 1

    @abstractmethod
    def ema_decay(self, step: int) -> float: ...

    @abstractmethod
    def assess(self, model: Model) -> Assessment:
        """Score a model on held-out pictures."""

    @abstractmethod
    def export(self, model: Model, folder: Place, provenance: dict[str, Any]) -> None:
        """Write a model as a bundle."""
