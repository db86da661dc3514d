"""The two networks with which the paper extracts sketches. Users bring their weights."""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import BaseModel
from torch import Tensor, nn

from inkmill.networks.layers import AffineNorm, channels_last

SIDE = 256  # Both were trained on pictures of about this size.


class SketcherArchitecture(BaseModel, frozen=True, extra="forbid"):
    family: Literal["hed", "photosketch"]


class Sketcher(nn.Module, ABC):
    architecture: SketcherArchitecture

    @abstractmethod
    def ink(self, picture: Tensor) -> Tensor:
        """From a picture in −1 to 1, N×1×H×W in 0 (paper) to 1 (a line)."""


class Hed(Sketcher):
    architecture = SketcherArchitecture(family="hed")

    def __init__(self) -> None:
        super().__init__()
        self.mean = nn.Parameter(torch.zeros(1, 3, 1, 1))
        widths = (3, 64, 128, 256, 512, 512)
        self.blocks = nn.ModuleList(
            nn.ModuleList(nn.Conv2d(wide if conv else narrow, wide, 3, padding=1) for conv in range(depth))
            for (narrow, wide), depth in zip(pairwise(widths), (2, 2, 3, 3, 3), strict=True)
        )
        self.sides = nn.ModuleList(nn.Conv2d(width, 1, 1) for width in widths[1:])

    def ink(self, picture: Tensor) -> Tensor:
        x, sides = channels_last(127.5 * (picture + 1) - self.mean), []
        for number, (block, side) in enumerate(zip(self.blocks, self.sides, strict=True)):
            x = F.max_pool2d(x, 2) if number else x
            for conv in block.children():
                x = conv(x).relu_()
            sides.append(F.interpolate(side(x), picture.shape[2:], mode="bilinear"))
        return torch.stack(sides).mean(0).sigmoid()


def _normed(conv: nn.Module, width: int) -> nn.Sequential:
    """The original's batch norm runs on the one picture's own statistics, which makes it an instance norm."""
    return nn.Sequential(conv, AffineNorm(width))


def _reflected(width_in: int, width_out: int, kernel: int, bias: bool = False) -> nn.Conv2d:
    return nn.Conv2d(width_in, width_out, kernel, padding=kernel // 2, padding_mode="reflect", bias=bias)


class PhotoSketch(Sketcher):
    architecture = SketcherArchitecture(family="photosketch")

    def __init__(self) -> None:
        super().__init__()
        strided = (_normed(nn.Conv2d(width, 2 * width, 3, 2, 1, bias=False), 2 * width) for width in (64, 128))
        self.down = nn.ModuleList([_normed(_reflected(3, 64, 7), 64), *strided])
        self.residual = nn.ModuleList(_normed(_reflected(256, 256, 3), 256) for _ in range(2 * 9))
        self.up = nn.ModuleList(
            _normed(nn.ConvTranspose2d(2 * width, width, 3, 2, 1, 1, bias=False), width) for width in (128, 64)
        )
        self.to_grey = _reflected(64, 1, 7, bias=True)

    def ink(self, picture: Tensor) -> Tensor:
        x = channels_last(picture)
        for layer in self.down:
            x = layer(x).relu_()
        for first, second in zip(self.residual[::2], self.residual[1::2], strict=True):
            x = x + second(first(x).relu_())
        for layer in self.up:
            x = layer(x).relu_()
        return (1 - self.to_grey(x).tanh()) / 2
