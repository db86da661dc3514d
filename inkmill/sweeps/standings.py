"""What a sweep has found so far."""

import math
import shlex
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any, get_args

from inkmill.config import BUDGET_KEYS
from inkmill.sweeps.ledger import Status, SweepFolder, Trial


@dataclass(frozen=True)
class Standings:
    folder: SweepFolder

    @cached_property
    def curves(self) -> dict[int, list[tuple[float, float]]]:
        return {trial.number: self.folder.trial(trial.number).curve() for trial in self._trials}

    @cached_property
    def _trials(self) -> list[Trial]:
        return self.folder.trials()

    @cached_property
    def ranking(self) -> list[Trial]:
        """Finished trials by score, then the others by status and score."""
        order = get_args(Status.__value__)
        return sorted(self._trials, key=lambda trial: (order.index(trial.status), -(trial.score or 0)))

    @cached_property
    def complete(self) -> bool:
        return self.folder.is_complete()

    @property
    def leader(self) -> Trial | None:
        return self.ranking[0] if self.ranking and self.ranking[0].status == "finished" else None

    @property
    def winner(self) -> Trial | None:
        return self.leader if self.complete else None

    @property
    def beat_defaults(self) -> bool:
        """Whether the winner leads them by more than the two intervals allow for, widened for the many tries."""
        if not (winner := self.winner):
            return False
        defaults = self._trials[0]
        quantile = NormalDist().inv_cdf
        widening = quantile(0.025 / max(1, len(self._trials) - 1)) / quantile(0.025)  # Bonferroni's.
        noise = widening * math.hypot(winner.margin or 0, defaults.margin or 0)
        return defaults.status != "finished" or (winner.score or 0) - (defaults.score or 0) > noise

    @property
    def verdict(self) -> str:
        if not self.complete:
            ended = sum(trial.status != "unfinished" for trial in self._trials)
            return f"The sweep is incomplete: {ended} of {self.folder.read().plan.count()} trials have ended."
        if not (winner := self.winner):
            return "No trial finished."
        defaults = self._trials[0]
        if winner.number == 0:
            return f"The search did not beat the defaults, which score {scored(winner)}."
        if defaults.status != "finished":
            return f"Trial {winner.number} wins with {scored(winner)}. The defaults {defaults.status}."
        lead = f"{scored(winner)} against {scored(defaults)}"
        if self.beat_defaults:
            return f"Trial {winner.number} beat the defaults{' on one seed' * (len(winner.seed_scores) < 2)}: {lead}."
        return f"Trial {winner.number} leads the defaults, but within the noise: {lead}."

    def command(self, trial: Trial) -> str:
        """It trains this trial's config with the recipe's own budget."""
        sweep = self.folder.read()
        plan = sweep.plan
        options = {**plan.data, "name": sweep.name, "preset": plan.preset(trial.point), "init": plan.init}
        keys = {key: value for key, value in plan.keys.items() if key not in BUDGET_KEYS} | trial.point
        words = [word for option, value in options.items() if value for word in (f"--{option}", str(value))]
        words += [f"{key}={value}" for key, value in keys.items() if key != "preset"]
        return shlex.join(["inkmill", "train", plan.train, *words])

    def rows(self) -> list[dict[str, Any]]:
        plan = self.folder.read().plan
        return [
            {"rank": rank, "trial": trial.number, "keys": plan.values(trial.point)}
            | trial.model_dump(exclude={"number", "point"})
            for rank, trial in enumerate(self.ranking, 1)
        ]


def scored(trial: Trial) -> str:
    if trial.score is None:
        return ""
    return f"{trial.score:#.3g}" + (f" ± {trial.margin:#.2g}" if trial.margin is not None else "")
