"""An exam: fixed questions from held-out pictures, which any model of a kind can sit."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import pvariance

import torch
from PIL import Image
from torch import Tensor

from inkmill.evaluation.judge import judge_on

SIDE = 256  # Of the questions, whatever size a model was trained at.
COLLAPSED_VARIETY = 0.1
FEWEST = 5  # Held-out pictures, for figures with intervals.
SHOWN = 8
_GROUPS = 10
_STUDENT = 2.262  # For 95%, with nine degrees of freedom.

type Figures = dict[str, float]
type Keep = Callable[[Tensor], Tensor]  # Chooses among rows. Tensors of one length keep the same ones.
type Measure = Callable[[Keep], Figures]
type Rows = list[list[Image.Image]]


@dataclass(frozen=True)
class Result:
    figures: Figures  # `score` is the objective, from 0 to 1.
    margins: Figures  # Half of each 95% interval.
    alarm: str | None
    rows: Rows  # Of the contact sheet.


class Exam[Drawer](ABC):
    collapse: str  # What a collapse looks like.
    count: int  # Of questions.
    shown: list[Image.Image]  # The inputs of `samples`.

    def __init__(self, device: torch.device) -> None:
        self.device, self.judge = device, judge_on(device)

    @abstractmethod
    def open(self, bundle: Path, precision: str = "auto") -> Drawer: ...

    @abstractmethod
    def answer(self, drawer: Drawer, thorough: bool) -> tuple[Measure, Rows]:
        """`thorough` adds the figures that the score does not need."""

    @abstractmethod
    def samples(self, drawer: Drawer) -> list[Image.Image]:
        """A few answers, to set beside other models'."""

    def sit(self, drawer: Drawer, *, thorough: bool = False, intervals: bool = False) -> Result:
        measure, rows = self.answer(drawer, thorough)
        figures = measure(lambda x: x)
        alarm = self.collapse if self.count > 1 and figures["variety"] < COLLAPSED_VARIETY else None
        return Result(figures, _margins(measure) if intervals else {}, alarm, rows)


def _margins(measure: Measure) -> Figures:
    """By the jackknife, leaving out a tenth at a time. A bootstrap's repeated pictures would bias KID and recall."""
    runs = [measure(partial(_without, group)) for group in range(_GROUPS)]
    return {name: _STUDENT * ((_GROUPS - 1) * pvariance([run[name] for run in runs])) ** 0.5 for name in runs[0]}


def _without(group: int, x: Tensor) -> Tensor:
    return x[torch.randperm(len(x), generator=torch.Generator().manual_seed(0)) % _GROUPS != group]
