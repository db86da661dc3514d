"""One training step, and the state that it changes."""

import copy
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from inkmill.engine.recipe import Phase, Recipe
from inkmill.engine.team import Team
from inkmill.errors import DivergedError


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
        for optimizer in self.recipe.optimizers.values():
            for group in optimizer.param_groups:
                group["lr"] = optimizer.defaults["lr"] * self.recipe.rate(progress)
        batches = self.batches()
        figures: dict[str, float] = {}
        for phase in self.recipe.phases:
            if self.steps % phase.every == 0:
                terms = self.gradients(phase, batches)
                figures |= self._apply(phase, terms)
        with torch.no_grad():
            torch._foreach_lerp_(self._averaged, self._live, 1 - self.recipe.ema_decay(self.steps))
        self.steps += 1
        return figures

    def batches(self) -> list[tuple[Any, float]]:
        """This worker's pieces of the step's batch, each with its share of the whole."""
        config = self.recipe.config
        pieces = self.team.share(config.batch, config.micro_batch)
        return [(self.recipe.batch(self.steps, piece), len(piece) / config.batch) for piece in pieces]

    def gradients(self, phase: Phase[Any], batches: list[tuple[Any, float]]) -> dict[str, Tensor]:
        """Leave the global batch's gradient on the networks that the phase trains, and return its terms."""
        for name, parameters in self._parameters.items():
            for parameter in parameters:
                parameter.requires_grad_(name in phase.trains).grad = None
        weights = self.recipe.weights(self.steps)
        means: dict[str, Tensor] = {}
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

    def _apply(self, phase: Phase[Any], terms: dict[str, Tensor]) -> dict[str, float]:
        # Every worker holds the same sums by now, so all of them skip or none does.
        values = torch.stack([*terms.values(), nn.utils.get_total_norm(self._gradients_of(phase), foreach=True)]).cpu()
        names = [*terms, "gradient"]
        if values.isfinite().all():
            self._failures[phase.name] = 0
            for name in phase.trains:
                self.recipe.optimizers[name].step()
            figures = dict(zip(names, values.tolist(), strict=True))
            if phase.after:
                phase.after(figures)
            return {f"{phase.name}/{name}": value for name, value in figures.items()}
        self.skipped += 1
        self._failures[phase.name] += 1
        if self._failures[phase.name] >= self.recipe.config.patience_steps:
            culprit = names[int(values.isfinite().int().argmin())]
            raise DivergedError(
                f"training diverged: {phase.name}/{culprit} was not finite {self._failures[phase.name]} times in a "
                f"row, up to step {self.steps}; train under a new name with a lower learning rate or weights"
            )
        return {}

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
