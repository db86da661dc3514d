"""Phase 3: fitting w⁺ and the noise maps to the user's input."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from inkmill.engine.optimisers import Adam
from inkmill.engine.replay import Replay
from inkmill.labels import lines
from inkmill.losses.labels import label_terms, logits_of_picture
from inkmill.networks.characters import shrunk, sketch_plane
from inkmill.pipelines.options import Objective
from inkmill.pipelines.plan import Plan

if TYPE_CHECKING:
    from inkmill.pipelines.generate import Characters

LEARNING_RATE, WARM_UP, COOL_DOWN = 0.1, 0.05, 0.25
MSE_WEIGHT, NOISE_WEIGHT, ENCODER_WEIGHT = 0.1, 100, 0.001
_LPIPS_SIDE = 256


def learning_rate(progress: float) -> float:
    return LEARNING_RATE * min(1, progress / WARM_UP) * (1 - math.cos(math.pi * min(1, (1 - progress) / COOL_DOWN))) / 2


def autocorrelation(maps: Sequence[Tensor]) -> Tensor | float:
    """Keeps the noise from carrying the picture: the squared correlation of neighbours, at every scale down to 8 px."""
    terms = []
    for noise in maps:
        for scale in range(max(1, noise.shape[2].bit_length() - 3)):
            noise = F.avg_pool2d(noise, 2) if scale else noise
            terms += [(noise * noise.roll(1, axis)).mean() for axis in (2, 3)]
    return torch.stack(terms).square().sum() if terms else 0


class Refinement:
    """`best` is the w⁺ and noise with the least error so far, the start included. `errors` has every one seen."""

    def __init__(self, characters: Characters, plan: Plan, steps: int, objective: Objective | None) -> None:
        self.characters, self.plan, self.steps, self.remaining = characters, plan, steps, steps
        self.generator, inputs = characters.model.generator, plan.inputs
        self.labels: dict[str, Tensor] = {}
        if (objective or ("reconstruction" if inputs.image else "relabel")) == "relabel":
            if inputs.sketch is not None:
                self.labels["sketch"] = sketch_plane(characters.plane(inputs.sketch))[:, 0].long()
            if inputs.colors:
                self.labels["colors"] = characters.tensor(np.asarray(characters.mapper.classes(inputs.colors)))[
                    None
                ].long()
        else:
            picture = inputs.image or inputs.colors
            if picture is None:
                assert inputs.sketch is not None
                picture = lines.render(inputs.sketch, inputs.sketch.shape).convert("RGBA")
            # A sketch's paper says nothing about alpha.
            self.target = characters.picture(picture)[:, : 4 if inputs.image or inputs.colors else 3]
            with characters.compute.autocast():
                self.features = characters.lpips.features(self._for_lpips(self.target))
        self.ws, self.noise = characters.tensor(plan.ws).requires_grad_(), self.generator.noise.clone().requires_grad_()
        self.optimizer = Adam([self.ws, self.noise], rate=1)
        self.best, self.errors = (self.ws.detach().clone(), self.noise.detach().clone()), list[float]()
        self._least, self._under = characters.tensor(math.inf), characters.underlay([plan])
        self._palettes = {name: self._palette(name) for name in self.labels}
        self.replay = Replay(characters.compute.device)

    def step(self) -> None:
        rate = learning_rate((self.steps - self.remaining + 0.5) / self.steps)
        self.errors.append(self.replay(self._update, self.characters.tensor(rate)).item())
        self.remaining -= 1
        if not self.remaining:
            with torch.no_grad():
                self.errors.append(self._measure()[1].item())

    def result(self) -> Plan:
        ws, noise = (tensor.cpu().numpy().copy() for tensor in self.best)
        return replace(self.plan, ws=ws, noise=noise)

    def _update(self, rate: Tensor) -> Tensor:
        """Gives the error before it."""
        model = self.characters.model
        with torch.enable_grad():
            picture, error = self._measure()
            loss = error + NOISE_WEIGHT * autocorrelation(self.generator.noise_maps(self.noise))
            if "image" in model.encoders:
                with self.characters.compute.autocast():
                    loss = loss + ENCODER_WEIGHT * F.mse_loss(self.ws, model.encode("image", picture))
            self.ws.grad, self.noise.grad = torch.autograd.grad(loss, [self.ws, self.noise], materialize_grads=True)
        self.optimizer.step(rate)
        with torch.no_grad():
            for noise in self.generator.noise_maps(self.noise):
                noise.sub_(noise.mean()).div_(noise.std())
        return error.detach()

    def _measure(self) -> tuple[Tensor, Tensor]:
        characters = self.characters
        with characters.compute.autocast():
            picture, logits = characters.model.render(self.ws, self.noise, self._under, labels=bool(self.labels))
        if self.labels:
            terms: list[Tensor] = []
            for name, classes in self.labels.items():  # A finisher has no label branch, so its picture is read.
                found = logits if len(logits) else logits_of_picture(picture, self._palettes[name])
                terms += label_terms(found, classes).values()
            error = torch.stack(terms).sum()
        else:
            with characters.compute.autocast():
                error = characters.lpips(self._for_lpips(picture), self.features)
            error = error + MSE_WEIGHT * F.mse_loss(picture[:, : self.target.shape[1]], self.target)
        with torch.no_grad():
            better = error < self._least
            for kept, own in zip((*self.best, self._least), (self.ws, self.noise, error), strict=True):
                kept.copy_(own.where(better, kept))
        return picture, error

    def _palette(self, label: str) -> Tensor | None:
        return self.characters.tensor(self.characters.mapper.palette) / 127.5 - 1 if label == "colors" else None

    @staticmethod
    def _for_lpips(picture: Tensor) -> Tensor:
        return shrunk(picture, min(picture.shape[2], _LPIPS_SIDE))
