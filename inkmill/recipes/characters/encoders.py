"""Phase 2: an encoder to w⁺ for each kind of input, against the frozen generator."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from inkmill import bundle
from inkmill.datasets import sampler
from inkmill.datasets.cast import Cast, Character
from inkmill.engine.device import Compute
from inkmill.engine.optimisers import Adam
from inkmill.engine.recipe import Phase, Terms
from inkmill.losses.labels import label_terms
from inkmill.losses.perceptual import Lpips
from inkmill.networks.characters import CharacterModel, Input, encode, encoders_for, shrunk
from inkmill.places import Place
from inkmill.recipes.characters.stage import Stage
from inkmill.recipes.configs import CharacterConfig, Label
from inkmill.state_dicts import inherit


@dataclass(frozen=True)
class Examples:
    given: Tensor
    picture: Tensor
    classes: Tensor | None
    labelled: Tensor  # 0 for a picture that has no label.


type Batch = dict[Input, Examples]


class EncoderStage(Stage[Batch, nn.ModuleDict]):
    def __init__(
        self, config: CharacterConfig, cast: Cast, former: Path, init: Path | None, vgg: Path | None, compute: Compute
    ) -> None:
        super().__init__(config, cast, compute)
        self.frozen = self.build_on(former)
        self.generator = self.frozen.generator
        self.pools: dict[Input, list[int]] = {"image": cast.training}
        self.pools |= {label: cast.training_with(label) for label in config.labels}
        self.model = compute.place(encoders_for(self.generator.shape, tuple(self.pools)))
        if init:
            inherit(self.model, bundle.read(init, CharacterModel)[1].encoders.state_dict())
        self.lpips = compute.place(Lpips(vgg)) if self.weights(0).get("lpips") else None
        self.networks = {str(name): self.model[name] for name in self.pools}
        self.optimizers = {
            name: Adam(network.parameters(), config.encoder_learning_rate) for name, network in self.networks.items()
        }
        self.phases = [Phase(name, (name,), partial(self._terms, name)) for name in self.pools]

    def _terms(self, name: Input, batch: Batch) -> Terms:
        own = batch[name]
        ws = encode(self.generator, self.model[name], own.given)
        drawn, logits = self.generator(ws, labels=own.classes is not None)
        terms = {"mse": F.mse_loss(drawn, own.picture)}
        if self.lpips:
            terms["lpips"] = self.lpips(drawn, self.lpips.features(own.picture))
        return terms if own.classes is None else terms | label_terms(logits, own.classes, own.labelled)

    def batch(self, step: int, samples: range) -> Batch:
        chances, label = [sampler.stream(self.config.seed, step, sample) for sample in samples], self.config.label
        batch = {}
        for name, pool in self.pools.items():
            indices, characters = zip(*(self.cast.sample(chance, pool) for chance in chances), strict=True)
            pictures = self.pictures([one.picture for one in characters])
            batch[name] = Examples(
                pictures if name == "image" else self._label(name, characters),
                shrunk(pictures, self.generator.shape.size),
                self.classes(characters, label) if label else None,
                self.planes([label is not None and self.cast.has(index, label) for index in indices]),
            )
        return batch

    def _label(self, name: Label, characters: Sequence[Character]) -> Tensor:
        if name == "sketch":
            return 2.0 * self.classes(characters, name)[:, None]
        return self.pictures([self.cast.colour_map(one) for one in characters])

    def weights(self, step: int) -> dict[str, float]:
        return self.config.weights.flat()

    def export(self, model: nn.ModuleDict, folder: Place, provenance: dict[str, Any]) -> None:
        architecture = self.frozen.architecture.model_copy(update={"encoders": tuple(self.pools)})
        self.write(CharacterModel(architecture, generator=self.generator, encoders=model), folder, provenance)
