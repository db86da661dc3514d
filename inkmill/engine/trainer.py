"""One training step, and the state that it changes."""

import copy
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from inkmill.engine.recipe import Phase, Recipe, Terms
from inkmill.engine.replay import Replay
from inkmill.engine.scaling import LossScale
from inkmill.engine.team import Team
from inkmill.errors import DivergedError

type Batches = list[tuple[Any, float]]
type Outcome = tuple[dict[str, list[str]], Tensor]  # The names of each phase's terms, and all their values in a row.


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
        device, on_gpu = recipe.compute.device, recipe.compute.device.type == "cuda"
        self._scales = {phase.name: LossScale(device) for phase in recipe.phases}  # A run may resume in float16.
        self._scaled = recipe.compute.dtype == torch.float16
        self.replay = Replay(device, large=True)
        self.replay.enabled &= team.size == 1
        self._loading = torch.cuda.Stream() if on_gpu else None
        self._ahead: dict[int, Batches] = {}
        if on_gpu:
            torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True

    def step(self, progress: float = 0) -> dict[str, float]:
        """Run the phases that are due. Returns the terms of each update that was applied, as `phase/term`."""
        names, values = self._launch(progress, self._ahead.get(self.steps) or self.batches())
        if self._loading:  # The host makes the next batch while the GPU works.
            with torch.cuda.stream(self._loading):
                self._ahead = {self.steps: self.batches()}
            self._loading.synchronize()
        figures, found = dict[str, float](), iter(values.tolist())
        for phase, own in names.items():
            figures |= self._applied(phase, {f"{phase}/{name}": next(found) for name in own})
        return figures

    def _launch(self, progress: float, batches: Batches) -> Outcome:
        """A step that never waits for the device. What changes from step to step reaches it as tensors."""
        recipe = self.recipe
        due = [phase.name for phase in recipe.phases if self.steps % phase.every == 0]
        weights = recipe.weights(self.steps)
        dials = torch.tensor([recipe.rate(progress), *weights.values()], dtype=torch.float32)
        dials = dials.to(recipe.compute.device, non_blocking=True)
        outcome = self.replay(self._update, due, batches, [*weights], dials)
        with torch.no_grad():
            torch._foreach_lerp_(self._averaged, self._live, 1 - recipe.ema_decay(self.steps))
        self.steps += 1
        return outcome

    def batches(self) -> Batches:
        """This worker's pieces of the step's batch, each with its share of the whole."""
        config = self.recipe.config
        pieces = self.team.share(config.batch, config.micro_batch)
        return [(self.recipe.batch(self.steps, piece), len(piece) / config.batch) for piece in pieces]

    def gradients(self, phase: Phase[Any], batches: Batches, weights: Mapping[str, float | Tensor]) -> Terms:
        """Leave the global batch's gradient on the networks that the phase trains, and return its terms."""
        for name, parameters in self._parameters.items():
            for parameter in parameters:
                parameter.requires_grad_(name in phase.trains).grad = None
        means: Terms = {}
        scale = self._scales[phase.name].factor if self._scaled else None
        for batch, share in batches:
            with self.recipe.compute.autocast():
                terms = phase.loss(batch)
            # A phase that runs one step in n counts n times as much.
            total = torch.stack([weights[name] * term for name, term in terms.items()]).sum() * share * phase.every
            total.backward(scale)
            means |= {name: means.get(name, 0) + share * term.detach().float() for name, term in terms.items()}
        self.team.sum_([*self._gradients_of(phase), *means.values()])
        if scale is not None:
            torch._foreach_div_(self._gradients_of(phase), means.setdefault("loss_scale", scale))
        return means

    def _gradients_of(self, phase: Phase[Any]) -> list[Tensor]:
        gradients = []
        for name in phase.trains:
            for parameter in self._parameters[name]:
                if parameter.grad is None:
                    parameter.grad = torch.zeros_like(parameter)
                gradients.append(parameter.grad)
        return gradients

    def _update(self, due: list[str], batches: Batches, weighed: list[str], dials: Tensor) -> Outcome:
        """`dials` are the rate, and then the weights of the terms that are `weighed`."""
        weights, found = dict(zip(weighed, dials[1:], strict=True)), {}
        for phase in (phase for phase in self.recipe.phases if phase.name in due):
            terms = found[phase.name] = self.gradients(phase, batches, weights)
            terms["gradient"] = nn.utils.get_total_norm(self._gradients_of(phase), foreach=True)
            # Every worker holds the same sums by now, so all of them skip or none does.
            finite = torch.stack([*terms.values()]).isfinite().all()
            for name in phase.trains:
                self.recipe.optimizers[name].step(dials[0], (~finite).float())
            if self._scaled:
                self._scales[phase.name].follow(finite)
            if phase.after:
                phase.after(terms, finite)
        values = torch.stack([term for terms in found.values() for term in terms.values()])
        return {phase: list(terms) for phase, terms in found.items()}, values

    def _applied(self, phase: str, figures: dict[str, float]) -> dict[str, float]:
        culprits = [name for name, value in figures.items() if not math.isfinite(value)]
        overscaled = culprits == [f"{phase}/gradient"] and figures.get(f"{phase}/loss_scale", 1) > 1
        self._failures[phase] = self._failures[phase] + (not overscaled) if culprits else 0
        self.skipped += bool(culprits)
        if self._failures[phase] >= self.recipe.config.patience_steps:
            raise DivergedError(
                f"training diverged: {culprits[0]} was not finite {self._failures[phase]} times in a row, "
                f"up to step {self.steps - 1}; train under a new name with a lower learning rate or weights"
            )
        return {} if culprits else figures

    def state(self) -> dict[str, Tensor]:
        tensors = {"counts": torch.tensor([self.steps, self.skipped])}
        tensors |= self.networks.state_dict(prefix="networks.") | self.average.state_dict(prefix="average.")
        return tensors | self._moments()

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self.steps, self.skipped = tensors["counts"].tolist()
        self.networks.load_state_dict(under("networks.", tensors))
        self.average.load_state_dict(under("average.", tensors))
        # What a recipe fitted at its start stays as the run began, even if this machine would round it otherwise.
        for live, saved in zip(self.recipe.model.buffers(), self.average.buffers(), strict=True):
            live.copy_(saved)
        for name, own in self._moments().items():
            own.copy_(tensors[name])

    def _moments(self) -> dict[str, Tensor]:
        optimizers = self.recipe.optimizers.items()
        slots = {f"optimizers.{name}.{key}": slot for name, own in optimizers for key, slot in own.state().items()}
        return slots | {f"scales.{phase}": scale.exponent for phase, scale in self._scales.items()}


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}
