"""Optuna: the next point to try, and which keys mattered. The study is rebuilt from the trials whenever it is asked."""

from contextlib import suppress
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler, RandomSampler, TPESampler

from inkmill.errors import InkmillError
from inkmill.sweeps.ledger import Trial
from inkmill.sweeps.plan import Plan
from inkmill.sweeps.space import Dimension, Point

optuna.logging.set_verbosity(optuna.logging.ERROR)

_RANDOM_TRIALS = 5  # Before the search has enough to learn from.
_GUIDED_TRIES, _RANDOM_TRIES = 10, 300


def next_point(plan: Plan, trials: list[Trial], ranking: list[Trial]) -> Point | None:
    """A valid point whose config no trial has had, if there is one. Grid points come up in turn."""
    if not trials:
        return {}
    known, grid = [plan.config(trial.point) for trial in trials], plan.grid()
    grid.sort(key=lambda fixed: sum(fixed.items() <= trial.point.items() for trial in trials))
    # With a few dozen trials, a model of each key alone closes in sooner than a joint one.
    sampler = TPESampler(n_startup_trials=_RANDOM_TRIALS, n_ei_candidates=64, multivariate=False, seed=len(trials))
    guided = _study(plan, ranking, sampler)
    at_random = _study(plan, [], RandomSampler(seed=len(trials)))
    studies = [at_random] if plan.only_grid else [guided] * _GUIDED_TRIES + [at_random] * _RANDOM_TRIES
    for fixed in grid:
        for study in studies:
            study.enqueue_trial(fixed)
            asked = study.ask(_distributions(plan)).params
            point = {key: _rounded(value, plan.search[key]) for key, value in asked.items()}
            with suppress(InkmillError):
                plan.resources.require_fit(config := plan.config(point))
                if config not in known:
                    return point
    return None


def importances(plan: Plan, ranking: list[Trial]) -> dict[str, float]:
    """Shares that sum to 1, by PED-ANOVA, the largest first. With too few trials there are none."""
    study = _study(plan, ranking, RandomSampler())
    if len(plan.search) == 1 or len(study.trials) < _RANDOM_TRIALS:
        return {}
    return optuna.importance.get_param_importances(study)


def _study(plan: Plan, ranking: list[Trial], sampler: BaseSampler) -> optuna.Study:
    """Optuna is told ranks, which is all that TPE uses, and which stopped and diverged trials have too."""
    study = optuna.create_study(direction="minimize", sampler=sampler)
    for rank, trial in enumerate(ranking):
        if trial.status in ("finished", "stopped", "diverged"):
            with suppress(ValueError):  # The defaults may lie outside the space.
                point = trial.point or _defaults(plan)
                study.add_trial(optuna.create_trial(params=point, distributions=_distributions(plan), value=rank))
    return study


def _defaults(plan: Plan) -> Point:
    point = plan.values({})
    for key, own in plan.search.items():
        for option in own.values if own.listed else ():
            with suppress(InkmillError):
                if plan.config({key: option}) == plan.config({}):
                    point[key] = option
    return {key: value for key, value in point.items() if value is not None or plan.search[key].listed}


def _distributions(plan: Plan) -> dict[str, BaseDistribution]:
    def of(own: Dimension) -> BaseDistribution:
        if own.listed:
            return CategoricalDistribution(own.values)
        low, high = own.ends
        if own.whole:
            return IntDistribution(int(low), int(high), log=own.form == "log")
        return FloatDistribution(low, high, log=own.form == "log")

    return {key: of(own) for key, own in plan.search.items()}


def _rounded(value: Any, own: Dimension) -> Any:
    """To the fewest digits, from three, that move it by under a hundredth of its range."""
    if own.listed or own.whole:
        return value
    low, high = own.ends
    shorter = (float(f"{value:.{digits}g}") for digits in range(3, 18))
    return next((short for short in shorter if low <= short <= high and abs(short - value) < (high - low) / 100), value)
