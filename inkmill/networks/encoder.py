"""A feature pyramid from a picture, a sketch or a colour map to one w for each of the generator's layers."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inkmill.networks.drafter import DraftShape
from inkmill.networks.equalised import Conv, Linear
from inkmill.networks.layers import channels_last
from inkmill.networks.stylegan import Shape

_LEVELS = 3
_FIRST_REACH = 0.1  # An untrained encoder stays near the mean w.


class Encoder(nn.Module):
    """The coarse layers' w are read at 4 px, the middle ones' at 8 px, and the fine ones' at 16 px."""

    def __init__(self, shape: Shape | DraftShape, channels: int) -> None:
        super().__init__()
        most = max(8, shape.widths[0] // 2)
        widths = [max(8, min(most, most * 16 // (4 << level))) for level in range(len(shape.widths))][::-1]
        self.stem = Conv(channels, widths[0])
        self.stages = nn.ModuleList(
            nn.Sequential(Conv(fine, coarse, down=True), Conv(coarse, coarse)) for fine, coarse in pairwise(widths)
        )
        rows = [len(range(level, shape.layers, _LEVELS)) for level in range(min(_LEVELS, shape.layers))]
        self.laterals = nn.ModuleList(Conv(most, most, 1) for _ in rows[1:])
        self.heads = nn.ModuleList(
            nn.Sequential(
                *(Conv(most, most, down=True) for _ in range(level)),
                nn.Flatten(),
                Linear(16 * most, 2 * most, activate=True),
                Linear(2 * most, count * shape.latent),
            )
            for level, count in enumerate(rows)
        )
        self.latent = shape.latent

    def forward(self, x: Tensor) -> Tensor:
        """N×layers×latent: how far each w lies from the mean one."""
        maps = [self.stem(channels_last(x))]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        pyramid = [maps.pop()]
        for lateral in self.laterals:
            pyramid.append(lateral(maps.pop()) + F.interpolate(pyramid[-1], scale_factor=2))
        rows = torch.cat([head(level) for head, level in zip(self.heads, pyramid, strict=True)], dim=1)
        return _FIRST_REACH * rows.float().unflatten(1, (-1, self.latent))
