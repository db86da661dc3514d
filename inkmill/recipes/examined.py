"""A recipe that scores its model as users would meet it: exported, loaded, and set a short form of the exam."""

import copy
from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from torch import nn

from inkmill import images
from inkmill.engine.recipe import Assessment, Recipe
from inkmill.evaluation.exam import Exam, Rows

QUESTIONS = 28
MOST_COPIED = 1000  # Copies are sought among so many training pictures.


class ExaminedRecipe[Batch, Model: nn.Module](Recipe[Batch, Model]):
    @abstractmethod
    def set_exam(self) -> Exam[Any]: ...

    def more_rows(self, drawer: Any) -> Rows:
        """For the sheet of samples."""
        return []

    @cached_property
    def exam(self) -> Exam[Any]:
        return self.set_exam()

    def assess(self, model: Model) -> Assessment:
        with TemporaryDirectory() as scratch:
            with self.compute.autocast():
                self.export(copy.deepcopy(model), Path(scratch, "bundle"), {})
            drawer = self.exam.open(Path(scratch, "bundle"), self.config.precision)
        result = self.exam.sit(drawer)
        return Assessment(
            result.figures["score"], result.figures, result.alarm, images.grid(result.rows + self.more_rows(drawer))
        )
