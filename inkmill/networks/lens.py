"""EfficientNet's features, in units that suit the user's pictures."""

from pathlib import Path

import torch
from torch import Tensor

from inkmill.engine.device import Compute
from inkmill.networks.efficientnet import EfficientNet, Sight

_AT_ONCE = 8
LEAST_SPREAD = 0.1  # Of a channel's typical deviation, so that one picture, or near copies, do not magnify noise.


class Lens:
    def __init__(self, file: Path, compute: Compute, stages: int, pictures: Tensor) -> None:
        """Each channel of the first `stages` gets a mean of 0 and a deviation of 1 over the `pictures`."""
        self.network = compute.place(EfficientNet(file, stages))
        seen = zip(*(self.network(part).stages for part in pictures[:, :3].split(_AT_ONCE)), strict=True)
        moments = [torch.std_mean(torch.cat(parts), (0, 2, 3), correction=0, keepdim=True) for parts in seen]
        self.units = [(mean, spread.maximum(LEAST_SPREAD * spread.mean() + 1e-3)) for spread, mean in moments]

    def __call__(self, pictures: Tensor) -> Sight:
        stages, textures = self.network(pictures[:, :3])
        return Sight([(own - mean) / unit for own, (mean, unit) in zip(stages, self.units, strict=True)], textures)
