"""The training loop: budget, reports, assessments, checkpoints and the final bundles."""

import copy
import time
from collections import defaultdict
from collections.abc import Callable
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from inkmill import images, state_dicts, storage
from inkmill.engine import checkpoint
from inkmill.engine.checkpoint import Ledger
from inkmill.engine.config import require_same_run
from inkmill.engine.folder import RunFolder
from inkmill.engine.recipe import Assessment, Recipe
from inkmill.engine.record import Reporter
from inkmill.engine.team import Team
from inkmill.engine.trainer import Trainer, under

ASSESS_SECONDS = 600  # However long the budget, a model is assessed at least this often.


class Loop:
    """Trains a recipe in a run's folder, from its checkpoint if it has one. Only the leader writes or reports."""

    def __init__(self, recipe: Recipe[Any, Any], folder: RunFolder, report: Reporter | None = None) -> None:
        self.recipe, self.config, self.folder = recipe, recipe.config, folder
        self.report = report or folder.record
        self.team = Team.current()
        self.trainer = Trainer(recipe, self.team)
        self.ledger = Ledger(config=self.config.flat(), data_digest=recipe.data_digest, foundation=recipe.foundation)
        self.best: dict[str, Tensor] = {}
        self._pending: dict[str, list[float]] = defaultdict(list)
        found = checkpoint.newest_whole(folder)
        self._damaged = [*map(str, found.damaged)] if found else []
        self._keeper = checkpoint.Keeper(folder, folder.checkpoints()[len(self._damaged) :])
        if found:
            state, ledger = found.state, found.ledger
            require_same_run(ledger.config, self.ledger.config, ledger.data_digest, recipe.data_digest)
            self.trainer.restore(state)
            self.best = {name: tensor.clone() for name, tensor in under("best.", state).items()}
            self.ledger = ledger.model_copy(update={"config": self.ledger.config, "foundation": recipe.foundation})
            if ledger.foundation != recipe.foundation:  # An earlier stage has trained on, so old scores say nothing.
                self.best, self.ledger.best_step, self.ledger.best_score = {}, None, None

    def run(self, should_stop: Callable[[], bool] = lambda: False) -> bool:
        """Train until the budget is spent (True) or the leader's `should_stop` says so; then save."""
        if self.team.leads:
            setting = {"workers": self.team.size, "compute": str(self.recipe.compute)}
            self.report("start", **self._position(), **setting, damaged=self._damaged)
        try:
            self._train(should_stop)
        finally:
            self._keeper.settle(wait=True)
        digests = self.team.gather(state_dicts.digest(self.trainer.networks.state_dict()))
        if self.team.leads:
            self._finish(digests)
        self.team.gather("")  # Nobody goes on before the bundles are written.
        return self._finished()

    def _train(self, should_stop: Callable[[], bool]) -> None:
        trainer, ledger = self.trainer, self.ledger
        origin = time.monotonic() - ledger.seconds
        reported = saved = ledger.seconds
        soonest = max(1, 5 * storage.pace(self.folder.path))
        while True:
            # The leader's clock and wish to stop are everybody's, so that all leave at the same step.
            word = torch.tensor([time.monotonic() - origin, should_stop()], dtype=torch.float64)
            if self.team.size > 1:
                word = word.to(self.recipe.compute.device)
                self.team.follow_([word])
            ledger.seconds, stop = word.tolist()
            if stop or self._finished():
                break
            if self.team.leads:
                if ledger.seconds - reported >= min(max(soonest, ledger.seconds / 200), 30):
                    reported = ledger.seconds
                    self._report_figures()
                if self._assessment_is_due():
                    began = time.monotonic()
                    self._assess()
                    origin += time.monotonic() - began  # Or a trial that met a cold cache would train for less.
                if ledger.seconds - saved >= 60 * self.config.checkpoint_minutes:
                    saved = ledger.seconds
                    self._save()
                self._keeper.settle(wait=False)
            for name, value in trainer.step(self._progress()).items():
                self._pending[name].append(value)

    def _progress(self) -> float:
        return self.config.progress(self.trainer.steps, self.ledger.seconds)

    def _finished(self) -> bool:
        return self.trainer.steps > 0 and self._progress() >= 1

    def _position(self) -> dict[str, float]:
        return {"step": self.trainer.steps, "seconds": self.ledger.seconds, "progress": min(1, self._progress())}

    def _report_figures(self) -> None:
        figures = {name: fmean(values) for name, values in self._pending.items()}
        self.report("figures", **self._position(), figures=figures | {"skipped_updates": self.trainer.skipped})
        self._pending.clear()

    def _assessment_is_due(self) -> bool:
        config, ledger = self.config, self.ledger
        before, now = config.progress(ledger.assessed_step, ledger.assessed_seconds), self._progress()
        passed_a_mark = int(now * config.assessments) > int(before * config.assessments)
        return self.trainer.steps - ledger.assessed_step >= config.assess_steps and (
            passed_a_mark or ledger.seconds - ledger.assessed_seconds >= ASSESS_SECONDS
        )

    def _assess(self) -> Assessment:
        step, ledger = self.trainer.steps, self.ledger
        with torch.no_grad():
            found = self.recipe.assess(self.trainer.average)
        images.save_png(found.samples, self.folder.samples(step))
        figures = {f"held_out/{name}": value for name, value in (found.figures | {"score": found.score}).items()}
        self.report("assessment", **self._position(), figures=figures, alarm=found.alarm)
        ledger.assessed_step, ledger.assessed_seconds = step, ledger.seconds
        if not found.alarm and (ledger.best_score is None or found.score >= ledger.best_score):
            ledger.best_step, ledger.best_score = step, found.score
            self.best = {
                name: tensor.to("cpu", copy=True) for name, tensor in self.trainer.average.state_dict().items()
            }
        return found

    def _save(self) -> None:
        best = {f"best.{name}": tensor for name, tensor in self.best.items()}
        self._keeper.begin(self.trainer.steps, self.trainer.state() | best, self.ledger)

    def _finish(self, digests: list[str]) -> None:
        self._report_figures()
        self._save()  # First, so that a failure in what follows loses no training.
        self._keeper.settle(wait=True)
        finished = self._finished()
        collapsed = finished and self._assess().alarm is not None
        provenance = {"config": self.ledger.config, "data_digest": self.ledger.data_digest}
        for folder, step, weights in (
            (self.folder.last, self.trainer.steps, self.trainer.average.state_dict()),
            (self.folder.best, self.ledger.best_step, self.best),
        ):
            if weights:
                model = copy.deepcopy(self.trainer.average)
                model.load_state_dict(weights)
                with torch.no_grad(), self.recipe.compute.autocast():
                    self.recipe.export(model, folder, provenance | {"step": step})
        self.report(
            "end",
            **self._position(),
            finished=finished,
            model="best" if collapsed and self.best else "last",
            best_step=self.ledger.best_step,
            skipped_updates=self.trainer.skipped,
            worker_digests=digests,
        )
