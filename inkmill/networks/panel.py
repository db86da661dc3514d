"""The default character recipe's critics: a small patch critic for each level of a picture."""

from collections.abc import Sequence

from torch import Tensor, nn

from inkmill.networks.layers import SLOPE

type Layer = tuple[int, int]  # Its width and its stride.


def patch_critic(width: int, layers: Sequence[Layer], *, normed: bool) -> nn.Sequential:
    body = nn.Sequential()
    for width_out, stride in layers:
        body.append(nn.Conv2d(width, width_out, 2 + stride, stride, padding=1))
        body.append(nn.GroupNorm(width_out // 8, width_out) if normed else nn.Identity())
        body.append(nn.LeakyReLU(SLOPE, inplace=True))
        width = width_out
    return body.append(nn.Conv2d(width, 1, 3, padding=1))


class Panel(nn.ModuleList):
    def forward(self, levels: Sequence[Tensor]) -> list[Tensor]:
        """A map of logits for each level."""
        return [critic(level).float() for critic, level in zip(self, levels, strict=True)]
