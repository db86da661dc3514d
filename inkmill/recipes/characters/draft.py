"""The default's phase 1: a small generator, whose first minutes are spent copying instead of guessing.

A GAN needs hundreds of thousands of pictures to find shapes by itself. Here part of z is given a meaning beforehand,
the principal components of the cast's silhouettes and colours, and a picture's own z must draw that picture.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inkmill.datasets.cast import Cast
from inkmill.engine.device import Compute
from inkmill.engine.recipe import Terms
from inkmill.losses.semanticgan import Batch
from inkmill.networks import flats
from inkmill.networks.characters import shrunk
from inkmill.recipes.characters.generator import GeneratorStage
from inkmill.recipes.configs import FlatsConfig

_FITTED = 1024
SHAPE_SHARE, COLOUR_SHARE = 3 / 8, 1 / 4  # Of z. The rest stays free.
JITTER = 0.3  # Of an anchored number is noise, which fills the gaps between the pictures.


def _descriptions(pictures: Tensor) -> list[Tensor]:
    """The silhouette at 16 px, and the figure's colours at 4 px."""
    figure = flats.figure(pictures)
    sums, weights = shrunk(figure * pictures[:, :3], 4), shrunk(figure, 4)
    mean = sums.sum((2, 3), keepdim=True) / (weights.sum((2, 3), keepdim=True) + 1e-3)
    return [shrunk(figure, 16).flatten(1), ((sums + 0.1 * mean) / (weights + 0.1)).flatten(1)]


class Anchors(nn.Module):
    """From a picture to the first numbers of its z, which have unit variance over the cast."""

    mean: Tensor
    axes: Tensor
    free: Tensor  # How much of each number is left to chance: all of it, where the cast does not vary.

    def __init__(self, pictures: Tensor, latent: int) -> None:
        super().__init__()
        parts, axes, strengths = _descriptions(pictures), [], []
        for part, share in zip(parts, (SHAPE_SHARE, COLOUR_SHARE), strict=True):
            variances, vectors = (x[..., -int(share * latent) :] for x in torch.linalg.eigh(part.T.cov().double()))
            axes.append(vectors * (variances + 1e-4).rsqrt())
            strengths.append(variances / (variances + 1e-4))
        self.register_buffer("mean", torch.cat(parts, dim=1).mean(0))
        self.register_buffer("axes", (1 - JITTER**2) ** 0.5 * torch.block_diag(*axes).float())
        self.register_buffer("free", (1 - (1 - JITTER**2) * torch.cat(strengths).float()).sqrt())

    def forward(self, pictures: Tensor, z: Tensor) -> Tensor:
        anchored = (torch.cat(_descriptions(pictures), dim=1) - self.mean) @ self.axes
        return torch.cat([anchored + self.free * z[:, : len(self.free)], z[:, len(self.free) :]], dim=1)


class DraftStage(GeneratorStage):
    def __init__(self, config: FlatsConfig, cast: Cast, init: Path | None, compute: Compute) -> None:
        super().__init__(config, cast, init, compute)
        if not init:
            with torch.no_grad():
                for output in self.model.to_image:  # Or the first minute goes on unlearning random colours.
                    output.get_parameter("weight").mul_(0.1)
        chance = np.random.default_rng(0)
        drafts = [shrunk(self.pictures([cast.sample_picture(chance)]), self.shape.size) for _ in range(_FITTED)]
        self.anchors = Anchors(torch.cat(drafts), config.latent)
        self.networks = {**self.networks, "anchors": self.anchors}

    def batch(self, step: int, samples: range) -> Batch:
        batch = super().batch(step, samples)
        z = self.anchors(batch.real, batch.for_generator.z[:, 0])[:, None].expand(-1, 2, -1)
        return replace(batch, for_generator=replace(batch.for_generator, z=z))

    def generate(self, batch: Batch) -> Terms:
        fake, label = self.objective.draw(batch)
        anchor = F.l1_loss(fake, batch.real)
        return self.objective.judge(batch, fake, label) | {"anchor": anchor}
