"""Drawing several requests at once, so that none can fail another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from inkmill import images
from inkmill.errors import InkmillError

_MOST_PIXELS = 2**19  # No picture is decoded while so many wait, so large ones never pile up.


@dataclass(frozen=True)
class Job:
    model: Any
    set_up: Callable[[], Any]  # Gives what `model.draw` takes a list of.


def answer_each(batch: Sequence[Job]) -> list[bytes | Exception]:
    """A PNG or an exception for each job. All have one model."""
    model, answers, ready = batch[0].model, dict[int, bytes | Exception](), dict[int, Any]()

    def draw_ready() -> None:
        answers.update(zip(ready, _drawn(model, [*ready.values()]), strict=True))
        ready.clear()

    for number, job in enumerate(batch):
        try:
            ready[number] = job.set_up()
        except Exception as error:
            answers[number] = _light(error)
        if sum(map(model.pixels, ready.values())) >= _MOST_PIXELS:
            draw_ready()
    draw_ready()
    return [answers[number] for number in range(len(batch))]


def _drawn(model: Any, items: list[Any]) -> list[bytes | Exception]:
    try:
        return [images.to_png(picture) for picture in model.draw(items)] if items else []
    except Exception as error:
        if len(items) == 1:
            return [_light(error)]
    return [answer for item in items for answer in _drawn(model, [item])]


def _light(error: Exception) -> Exception:
    """A traceback keeps its frames, and their pictures, until the next collection."""
    return InkmillError(str(error), error.field) if isinstance(error, InkmillError) else error
