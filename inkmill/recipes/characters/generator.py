"""The paper's phase 1: the generator against its critics."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from inkmill import bundle, images
from inkmill.datasets import sampler
from inkmill.datasets.cast import Cast
from inkmill.engine.device import Compute
from inkmill.engine.optimisers import Adam
from inkmill.engine.recipe import Phase, Terms
from inkmill.evaluation.exam import SHOWN, Rows
from inkmill.losses import augment, labels
from inkmill.losses.semanticgan import DICE_SETS, PATH_LENGTH_EVERY, R1_EVERY, Batch, Draw, Gauges, Objective
from inkmill.networks.characters import CharacterArchitecture, CharacterModel, shrunk
from inkmill.networks.stylegan import Generator, Shape
from inkmill.networks.stylegan_critics import ImageCritic, PairCritic
from inkmill.pipelines.generate import Characters
from inkmill.pipelines.plan import Inputs
from inkmill.places import Place
from inkmill.recipes.characters.stage import Stage
from inkmill.recipes.configs import SemanticGanConfig
from inkmill.state_dicts import inherit
from inkmill.streams import stream_on


class GeneratorStage(Stage[Batch, Generator]):
    config: SemanticGanConfig

    def __init__(self, config: SemanticGanConfig, cast: Cast, init: Path | None, compute: Compute) -> None:
        super().__init__(config, cast, compute)
        self.shape = shape = Shape(
            widths=config.widths,
            latent=config.latent,
            mapping_layers=config.mapping_layers,
            channels=cast.channels,
            classes={"sketch": 2, "colors": len(cast.palette), None: 0}[config.label],
        )
        self.model, image_critic = compute.place(Generator(shape)), compute.place(ImageCritic(shape))
        if init:
            inherit(self.model, bundle.read(init, CharacterModel)[1].generator.state_dict())
            inherit(image_critic, bundle.read_critic(init) or {})
        pair_critic = compute.place(PairCritic(shape)) if config.label else None
        self.objective = objective = Objective(self.model, image_critic, pair_critic, compute.place(Gauges()))
        self.labelled = cast.training_with(config.label) if config.label else []
        critics = nn.ModuleDict({"image": image_critic} | ({"pair": pair_critic} if pair_critic else {}))
        self.networks = {"generator": self.model, "critics": critics, "gauges": objective.gauges}
        smooths = self.weights(0).get("path_length", 0) > 0
        self.optimizers = {
            "generator": self._adam(self.model, PATH_LENGTH_EVERY if smooths else None),
            "critics": self._adam(critics, R1_EVERY),
        }
        phases = [
            Phase("critics", ("critics",), objective.criticise, after=self._adapt),
            Phase("r1", ("critics",), objective.r1, R1_EVERY),
            Phase("generator", ("generator",), objective.generate),
            Phase("path_length", ("generator",), objective.path_length, PATH_LENGTH_EVERY, objective.follow_length),
        ]
        self.phases = phases if smooths else phases[:-1]

    def _adam(self, network: nn.Module, lazy_every: int | None) -> Adam:
        """A lazy regulariser adds one update in so many, which the rate and the momenta make up for."""
        ratio = lazy_every / (lazy_every + 1) if lazy_every else 1
        return Adam(network.parameters(), self.config.learning_rate * ratio, (0.0, 0.99**ratio))

    def _adapt(self, terms: Terms, applied: Tensor) -> None:
        """Augment more while the image critic is too sure of the real pictures, and less while it is not."""
        config = self.config
        change = (
            (terms["confidence"] - config.augment_target).where(applied, 0).sign()
            * config.batch
            / config.augment_images
        )
        self.objective.gauges.augmentation.add_(change).clamp_(0, config.augment_most)
        if self.objective.pair_critic:
            self.objective.pair_critic.iterate()

    def batch(self, step: int, samples: range) -> Batch:
        config, shape, device = self.config, self.shape, self.compute.device
        chances = [sampler.stream(config.seed, step, sample) for sample in samples]
        real = self.pictures([self.cast.sample_picture(chance) for chance in chances])
        pairs = None
        if config.label:
            labelled = [self.cast.sample(chance, self.labelled)[1] for chance in chances]
            label = labels.one_hot(self.classes(labelled, config.label), shape.classes)
            pairs = torch.cat([self.pictures([one.picture for one in labelled]), label], dim=1)
        counts = [2 * shape.latent, self.model.noise.numel()] * 2 + [shape.channels * shape.size**2]
        rows = [torch.randn(sum(counts), generator=stream_on(device, chance), device=device) for chance in chances]
        normal = torch.stack(rows).split(counts, 1)
        draws = [
            Draw(z.unflatten(1, (2, -1)), torch.tensor([*map(self._crossover, chances)], device=device), noise)
            for z, noise in (normal[:2], normal[2:4])
        ]
        dice = self.planes([chance.random((DICE_SETS, 2, augment.TRANSFORMS), np.float32) for chance in chances])
        direction = normal[4].unflatten(1, (-1, shape.size, shape.size))
        return Batch(shrunk(real, shape.size), pairs, draws[0], draws[1], direction, dice.transpose(0, 1))

    def _crossover(self, chance: np.random.Generator) -> int:
        return int(chance.integers(1, self.shape.layers)) if chance.random() < self.config.mixing else self.shape.layers

    def weights(self, step: int) -> dict[str, float]:
        given = self.config.weights.flat()
        fixed = dict.fromkeys(("real", "fake", "pair_real", "pair_fake"), 1) | {"pair_r1": given["r1"]}
        return given | fixed | dict.fromkeys(("confidence", "augmentation", "length"), 0)

    def more_rows(self, drawer: Characters) -> Rows:
        """What the label branch draws for the same seeds."""
        if not self.config.label:
            return []
        paper_and_ink = np.array([[255] * 3, [0] * 3], np.uint8)
        colours, row = self.cast.palette if self.config.label == "colors" else paper_and_ink, []
        for seed in range(min(SHOWN, self.exam.count)):
            ws = drawer.tensor(drawer.plan(Inputs(), seed=seed).ws)
            with drawer.compute.autocast():
                classes = drawer.model.generator(ws, labels=True)[1][0].argmax(0).cpu().numpy()
            row.append(images.square(Image.fromarray(colours[classes]), max(128, self.shape.size)))
        return [row]

    def export(self, model: Generator, folder: Place, provenance: dict[str, Any]) -> None:
        model.find_centre()
        self.critic_state = self.objective.image_critic.state_dict()
        architecture = CharacterArchitecture(generator=self.shape, label=self.config.label)
        self.write(CharacterModel(architecture, generator=model), folder, provenance)
