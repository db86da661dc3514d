"""One training step, and the state that it changes."""

import copy
import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from inkmill.engine.recipe import Phase, Recipe, Terms
from inkmill.engine.team import Team
from inkmill.errors import DivergedError

type Batches = list[tuple[Any, float]]


class Trainer:
    """Owns freezing, precision, accumulation, gradient averaging, stepping and the moving average."""

    def __init__(self, recipe: Recipe[Any, Any], team: Team) -> None:
        self.recipe, self.team = recipe, team
        self.steps = 0
        self.skipped = 0
        self._failures: dict[str, int] = defaultdict(int)  # In a row, by phase.
        self.networks = nn.ModuleDict(recipe.networks)
        self._parameters = {name: list(network.parameters()) for name, network in recipe.networks.items()}
        team.follow_([*self.networks.state_dict().values(), *recipe.model.state_dict().values()])
        self.average: nn.Module = copy.deepcopy(recipe.model).requires_grad_(False)
        trained = set(self.networks.parameters())
        pairs = zip(self.average.parameters(), recipe.model.parameters(), strict=True)
        self._averaged, self._live = map(list, zip(*(pair for pair in pairs if pair[1] in trained), strict=True))

    def step(self, progress: float = 0) -> dict[str, float]:
        """Run the phases that are due. Returns the terms of each update that was applied, as `phase/term`."""
        found = self.update(progress, self.batches())
        values = iter(torch.stack([term for terms in found.values() for term in terms.values()]).tolist())
        figures: dict[str, float] = {}
        for phase, terms in found.items():
            figures |= self._applied(phase, {f"{phase}/{name}": next(values) for name in terms})
        self.steps += 1
        return figures

    def update(self, progress: float, batches: Batches) -> dict[str, Terms]:
        """All of a step's arithmetic. It never waits for the device, so Python runs ahead of a GPU."""
        recipe, found = self.recipe, {}
        for phase in (phase for phase in recipe.phases if self.steps % phase.every == 0):
            terms = found[phase.name] = self.gradients(phase, batches)
            terms["gradient"] = nn.utils.get_total_norm(self._gradients_of(phase), foreach=True)
            # Every worker holds the same sums by now, so all of them skip or none does.
            finite = torch.stack([*terms.values()]).isfinite().all()
            for optimizer in (recipe.optimizers[name] for name in phase.trains):
                optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * recipe.rate(progress)
                optimizer.found_inf = (~finite).float()  # type: ignore[attr-defined]  # As a loss scaler tells it.
                optimizer.step()
            if phase.after:
                phase.after(terms, finite)
        with torch.no_grad():
            torch._foreach_lerp_(self._averaged, self._live, 1 - recipe.ema_decay(self.steps))
        return found

    def batches(self) -> Batches:
        """This worker's pieces of the step's batch, each with its share of the whole."""
        config = self.recipe.config
        pieces = self.team.share(config.batch, config.micro_batch)
        return [(self.recipe.batch(self.steps, piece), len(piece) / config.batch) for piece in pieces]

    def gradients(self, phase: Phase[Any], batches: Batches) -> Terms:
        """Leave the global batch's gradient on the networks that the phase trains, and return its terms."""
        for name, parameters in self._parameters.items():
            for parameter in parameters:
                parameter.requires_grad_(name in phase.trains).grad = None
        weights = self.recipe.weights(self.steps)
        means: Terms = {}
        for batch, share in batches:
            with self.recipe.compute.autocast():
                terms = phase.loss(batch)
            # A phase that runs one step in n counts n times as much.
            total = torch.stack([weights[name] * term for name, term in terms.items()]).sum() * share * phase.every
            total.backward()
            means |= {name: means.get(name, 0) + share * term.detach().float() for name, term in terms.items()}
        self.team.sum_([*self._gradients_of(phase), *means.values()])
        return means

    def _gradients_of(self, phase: Phase[Any]) -> list[Tensor]:
        gradients = []
        for name in phase.trains:
            for parameter in self._parameters[name]:
                if parameter.grad is None:
                    parameter.grad = torch.zeros_like(parameter)
                gradients.append(parameter.grad)
        return gradients

    def _applied(self, phase: str, figures: dict[str, float]) -> dict[str, float]:
        culprits = [name for name, value in figures.items() if not math.isfinite(value)]
        self._failures[phase] = self._failures[phase] + 1 if culprits else 0
        self.skipped += bool(culprits)
        if self._failures[phase] >= self.recipe.config.patience_steps:
            raise DivergedError(
                f"training diverged: {culprits[0]} was not finite {self._failures[phase]} times in a row, "
                f"up to step {self.steps}; train under a new name with a lower learning rate or weights"
            )
        return {} if culprits else figures

    def state(self) -> dict[str, Tensor]:
        tensors = {"counts": torch.tensor([self.steps, self.skipped])}
        tensors |= self.networks.state_dict(prefix="networks.") | self.average.state_dict(prefix="average.")
        for name, optimizer in self.recipe.optimizers.items():
            for index, slots in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizers.{name}.{index}.{slot}": value for slot, value in slots.items()}
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self.steps, self.skipped = tensors["counts"].tolist()
        self.networks.load_state_dict(under("networks.", tensors))
        self.average.load_state_dict(under("average.", tensors))
        # What a recipe fitted at its start stays as the run began, even if this machine would round it otherwise.
        for live, saved in zip(self.recipe.model.buffers(), self.average.buffers(), strict=True):
            live.copy_(saved)
        for name, optimizer in self.recipe.optimizers.items():
            state: dict[int, dict[str, Tensor]] = defaultdict(dict)
            for key, value in under(f"optimizers.{name}.", tensors).items():
                index, slot = key.split(".")
                # A fused optimiser walks raw memory, so its moments must be laid out as the parameter is.
                like = self._parameters[name][int(index)]
                state[int(index)][slot] = torch.empty_like(like).copy_(value) if value.dim() else value.clone()
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}
