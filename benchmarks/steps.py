"""What one worker's step costs, counted and timed on this machine, for each stage of each preset."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from benchmarks import material
from benchmarks.arithmetic import Operations
from inkmill import config, recipes
from inkmill.datasets import labelling
from inkmill.datasets.prepare import prepare
from inkmill.engine.device import Compute
from inkmill.engine.team import Team
from inkmill.engine.trainer import Trainer
from inkmill.pretrained import find_vgg
from inkmill.recipes.configs import Kind

COUNTED_BATCH = 2


@dataclass(frozen=True)
class Cost:
    """Means over the steps in which every lazy phase has its turn."""

    gflop_a_picture: float
    operators: float  # For one piece of a batch, whatever its size.
    gradient_megabytes: float
    exchanges: float
    reading_ms_a_picture: float


@dataclass(frozen=True)
class _Counting(Team):
    """A team of one that notes what a larger one would exchange."""

    sizes: list[int] = field(default_factory=list)

    def sum_(self, tensors: list[Tensor]) -> None:
        self.sizes.append(sum(tensor.nbytes for tensor in tensors))


def trainers(kind: Kind, preset: str, keys: list[str], scratch: Path) -> Iterator[tuple[str, Trainer]]:
    settings: Any = config.resolve(kind, *config.gather(kind, preset, None, keys))
    photos, art = (prepare(scratch / "pictures" / domain, scratch / domain) for domain in ("photos", "art"))
    data = (labelling.label(settings, art).folder,) if kind == "characters" else (photos.folder, art.folder)
    former = None
    for stage in settings.stages:
        recipe = recipes.build(settings, recipes.Materials(data, find_vgg()), Compute.choose(), stage, former)
        yield stage, Trainer(recipe, _Counting())
        with torch.no_grad():
            recipe.export(recipe.model, former := scratch / f"{preset}-{stage}", {})


def cost(trainer: Trainer) -> Cost:
    assert isinstance(trainer.team, _Counting)
    sizes, totals = trainer.team.sizes, torch.zeros(4)
    for trainer.steps, share in material.STEP_SHARES.items():
        sizes.clear()
        with Operations() as counted:
            trainer.step()
        totals += share * torch.tensor(
            [counted.flop / COUNTED_BATCH / 1e9, counted.operators, sum(sizes) / 1e6, len(sizes)]
        )
    began = time.thread_time()
    with Operations() as counted:
        trainer.recipe.batch(0, range(64))
    reading = time.thread_time() - began - counted.seconds  # A GPU would do the operators.
    gflop, operators, megabytes, exchanges = totals.tolist()
    return Cost(gflop, operators, megabytes, exchanges, 1000 * reading / 64)
