"""Drawing several requests at once, so that none can fail another."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Any

from inkmill import images
from inkmill.errors import InkmillError

_MOST_PIXELS = 2**19  # No picture is decoded while so many wait, so large ones never pile up.

type Answer = bytes | Exception


@dataclass(frozen=True)
class Job:
    model: Any
    set_up: Callable[[], Any]  # Gives what `model.draw` takes a list of.


def torch_threads(count: int, each_with: int, first: Callable[[], object] = lambda: None) -> ThreadPoolExecutor:
    """So many threads, in each of which an operator spreads over `each_with`."""

    def begin() -> None:
        import torch

        first()
        torch.get_num_threads()  # A thread's first use of PyTorch would undo the next line.
        torch.set_num_threads(each_with)

    return ThreadPoolExecutor(count, initializer=begin)


class Batches:
    """With enough small pictures, each of the `lanes` draws its part on one core, where it waits for no other."""

    def __init__(self, lanes: int) -> None:
        self.lanes, self.pool = lanes, torch_threads(lanes, 1)

    def answer(self, batch: Sequence[Job]) -> list[Answer]:
        """A PNG or an exception for each job. All have one model."""
        model, answers, ready = batch[0].model, dict[int, Answer](), dict[int, Any]()
        for number, job in enumerate(batch):
            try:
                ready[number] = job.set_up()
            except Exception as error:
                answers[number] = _light(error)
            pixels = sum(map(model.pixels, ready.values()))
            if ready and (pixels >= _MOST_PIXELS or job is batch[-1] or not model.batchable):
                lanes = self.lanes if len(ready) >= self.lanes and pixels < 2 * _MOST_PIXELS else 1
                answers.update(zip(ready, self._in_lanes(model, [*ready.values()], lanes), strict=True))
                ready.clear()
        return [answers[number] for number in range(len(batch))]

    def _in_lanes(self, model: Any, items: list[Any], lanes: int) -> list[Answer]:
        if lanes == 1:
            return _drawn(model, items)
        parts = [items[first:end] for first, end in pairwise(len(items) * lane // lanes for lane in range(lanes + 1))]
        return [*chain.from_iterable(self.pool.map(partial(_drawn, model), parts))]


def _drawn(model: Any, items: list[Any]) -> list[Answer]:
    try:
        return [images.to_png(picture) for picture in model.draw(items)]
    except Exception as error:
        if len(items) == 1:
            return [_light(error)]
    return [answer for item in items for answer in _drawn(model, [item])]


def _light(error: Exception) -> Exception:
    """A traceback keeps its frames, and their pictures, until the next collection."""
    return InkmillError(str(error), error.field) if isinstance(error, InkmillError) else error
