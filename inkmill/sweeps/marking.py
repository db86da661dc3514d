"""Scoring a trial's models on the whole exam."""

from functools import lru_cache
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import torch
from scipy.special import stdtrit

from inkmill import images
from inkmill.evaluation.evaluate import whole_exam
from inkmill.evaluation.exam import Result
from inkmill.places import Place
from inkmill.sweeps.ledger import Sweep

_exam = lru_cache(1)(whole_exam)  # A process runs one trial after another.


class Marker:
    def __init__(self, sweep: Sweep, device: str, threads: int) -> None:
        torch.set_num_threads(threads)
        self.exam, self.results = _exam(sweep.plan.examined(sweep.prepared), torch.device(device)), list[Result]()

    def draw_samples(self, bundle: Path, file: Place) -> None:
        drawn = self.exam.samples(self.exam.open(bundle))
        images.save_png(images.grid([[images.square(picture, 128) for picture in drawn]]), file)

    def mark(self, bundle: Path) -> None:
        self.results.append(self.exam.sit(self.exam.open(bundle), intervals=True))

    def outcome(self) -> dict[str, Any]:
        """Means over the seeds. The margin is the pictures' or the seeds', whichever is wider."""
        results = self.results
        figures = {name: fmean(result.figures[name] for result in results) for name in results[0].figures}
        scores, count = [result.figures["score"] for result in results], len(results)
        of_seeds = float(stdtrit(count - 1, 0.975)) * stdev(scores) / count**0.5 if count > 1 else 0
        return {
            "score": figures.pop("score"),
            "margin": max(of_seeds, fmean(result.margins["score"] for result in results)),
            "seed_scores": scores,
            "figures": figures,
            "reason": next((result.alarm for result in results if result.alarm), None),
        }
