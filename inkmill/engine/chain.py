"""A run's stages in turn: each is one recipe on the one loop, and builds on the bundle of the stage before."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from inkmill import transfer
from inkmill.engine import stages
from inkmill.engine.config import EngineConfig
from inkmill.engine.folder import RunFolder
from inkmill.engine.loop import Loop
from inkmill.engine.recipe import Recipe
from inkmill.engine.team import Team
from inkmill.events import Event

type Build = Callable[[str, Path | None], Recipe[Any, Any]]  # From a stage's name and the former stage's bundle.


def run(config: EngineConfig, build: Build, folder: RunFolder, should_stop: Callable[[], bool] = lambda: False) -> None:
    """Go on from the first stage whose budget is not spent. Each event gains its `stage` and the run's `total`."""
    names, team = list(config.stages), Team.current()
    for stage in names[int(team.gather(str(len(stages.completed(config, folder))))[0]) :]:
        done = stages.completed(config, folder)[: names.index(stage)]
        recipe = build(stage, transfer.cached(folder.bundle(done[-1])) if done else None)
        if not Loop(recipe, folder.of_stage(stage), partial(_report, config, folder, done)).run(should_stop):
            break


def _report(config: EngineConfig, folder: RunFolder, done: list[Event], kind: str, /, **details: Any) -> None:
    names, shares = list(config.stages), list(config.stages.values())
    total = {key: details[key] + sum(end[key] for end in done) for key in ("step", "seconds")}
    total["progress"] = sum(shares[: len(done)]) + shares[len(done)] * details["progress"]
    folder.record(kind, **details, stage=names[len(done)], total=total, last_stage=len(done) + 1 == len(names))
