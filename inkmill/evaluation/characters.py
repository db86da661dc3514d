"""A character model's exam. Its score is the mean of a mark for seeds, one for sketches and one for colour maps."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from inkmill import images
from inkmill.datasets import sampler
from inkmill.errors import InkmillError
from inkmill.evaluation import distances, following
from inkmill.evaluation.copies import Gallery, thumbnails
from inkmill.evaluation.exam import SHOWN, SIDE, Exam, Figures, Keep, Measure, Rows
from inkmill.evaluation.judge import Features
from inkmill.labels import lines
from inkmill.located import Located
from inkmill.pipelines.generate import Characters

_ART = 128
_WAYS = ("seed", "sketch", "colors")
_SAMPLES = [("sketch", 0), ("sketch", 1), ("sketch", 2), ("colors", 3), ("colors", 4), ("seed", 0), ("seed", 1)]


class CharacterExam(Exam[Characters]):
    collapse = "every character now looks nearly the same"

    def __init__(
        self, read: Callable[[int], Image.Image], unseen: list[int], training: list[int], device: torch.device
    ) -> None:
        super().__init__(device)
        # Realism is measured against other pictures than the questions' own, to which a faithful answer is too near.
        self.real, others = (
            [images.fit(picture, min(SIDE, max(picture.size))) for picture in map(read, own)]
            for own in (unseen, sampler.spread(training or unseen, _ART))
        )
        self.count, self.lines = len(self.real), [*map(following.lines_in, self.real)]
        self.inputs: dict[str, Sequence[Any]] = {
            "seed": range(self.count),
            "sketch": [lines.render(own, (SIDE, SIDE)).convert("RGB") for own in self.lines],
            "colors": [*map(following.colour_map_of, self.real)],
            "image": self.real,
        }
        self.blank = Image.new("RGB", (SIDE, SIDE), "white")
        self.shown = [self.blank if way == "seed" else self.inputs[way][i % self.count] for way, i in _SAMPLES]
        self.wanted, sketches, maps = (self.judge.recall(self.inputs[way]) for way in ("image", "sketch", "colors"))
        self.scale = [distances.scale_of(*own) for own in zip(self.wanted[:2], sketches[:2], maps[:2], strict=True)]
        # A seed has no picture of its own to leave behind, so bare lines stand in.
        self.given = {"seed": self._place(sketches), "sketch": self._place(sketches), "colors": self._place(maps)}
        self.art = self.judge.recall(others)
        self.thumbs = thumbnails(self.real)
        self.gallery = Gallery(thumbnails(images.fit(read(index), 32) for index in training), self.thumbs)

    def _place(self, features: Features) -> Tensor:
        return torch.cat([features.meaning / self.scale[0], features.look / self.scale[1]], 1)

    def open(self, bundle: Path, precision: str = "auto") -> Characters:
        return Characters(Located(bundle), device=str(self.device), precision=precision)

    def samples(self, drawer: Characters) -> list[Image.Image]:
        return [self._draw(drawer, way, number % self.count) for way, number in _SAMPLES]

    def _draw(self, drawer: Characters, way: str, number: int) -> Image.Image:
        """Each sketch has its own seed, or all would get the same colours."""
        try:
            return drawer.generate(**{"seed": number * (way == "sketch"), way: self.inputs[way][number]})
        except InkmillError:  # It is blank, or the model does not take it.
            return self.blank

    def answer(self, drawer: Characters, thorough: bool) -> tuple[Measure, Rows]:
        takes = drawer.describe()["inputs"]
        ways = [way for way in _WAYS if way in takes]
        drawn = {way: [self._draw(drawer, way, number) for number in range(self.count)] for way in ways}
        seen = {way: self.judge.see(own) for way, own in drawn.items()}
        thumbs = {way: thumbnails(own) for way, own in drawn.items()}
        copies = {way: self.gallery.copies(own) for way, own in thumbs.items()}
        errors = {}
        if "sketch" in ways:
            errors["sketch"] = following.line_errors(self.lines, drawn["sketch"])
        if "colors" in ways:
            errors["colors"] = following.colour_errors(self.inputs["colors"], drawn["colors"])
        if thorough and "image" in takes:
            drawn["image"] = [self._draw(drawer, "image", number) for number in range(self.count)]
        decibels = torch.tensor([*map(_psnr, self.real, drawn.get("image", ()), strict=False)])

        def measure(keep: Keep) -> Figures:
            art, usual = keep(self._place(self.art)), keep(self.thumbs)
            variety = {way: distances.apart(keep(thumbs[way])) / (distances.apart(usual) + 1e-6) for way in ways}
            figures = {"score": 0.0, "variety": min(variety.values())}
            for way in ways:
                own = {"realism": distances.resemblance([(keep(self.given[way]), keep(self._place(seen[way])), art)])}
                if way == "seed":
                    own["variety"] = answers = min(1, variety[way])
                else:
                    own["follows"] = answers = following.above_chance(keep(errors[way]))
                own["copies"] = float(keep(copies[way]).mean())
                figures["score"] += own["realism"] * answers * (1 - own["copies"]) / len(_WAYS)
                if thorough:
                    ours, wanted = keep(seen[way].meaning), keep((self.wanted if way == "seed" else self.art).meaning)
                    own |= {"kid": distances.kid(ours, wanted), "fid": distances.fid(ours, wanted)}
                    own |= {"precision": distances.covered(ours, wanted), "recall": distances.covered(wanted, ours)}
                figures |= {f"{way}/{name}": value for name, value in own.items()}
            return figures | ({"image/psnr": float(keep(decibels).mean())} if len(decibels) else {})

        rows = [row for way in drawn for row in ([] if way == "seed" else [self.inputs[way]]) + [drawn[way]]]
        side = max(128, drawn["seed"][0].width)
        return measure, [[picture.resize((side, side)) for picture in row[:SHOWN]] for row in rows]


def _psnr(real: Image.Image, drawn: Image.Image) -> float:
    a, b = (np.asarray(images.square(picture, 128)) / 255 for picture in (real, drawn))
    return float(-10 * np.log10(np.mean((a - b) ** 2) + 1e-10))
