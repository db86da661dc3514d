"""The two kinds of step in a piecewise-linear network, made replaceable so that a pass can be recorded and replayed."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor

from inkmill.networks.convolve import Conv, convolve
from inkmill.networks.layers import SLOPE, lrelu


class Steps:
    """The ordinary pass."""

    def conv(self, layer: Conv, x: Tensor) -> Tensor:
        return layer(x)

    def activate(self, x: Tensor) -> Tensor:
        return lrelu(x)


@dataclass
class Recording(Steps):
    """The ordinary pass, which keeps what each conv saw and gave, and which way each LReLU went."""

    layers: list[Conv] = field(default_factory=list)
    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
    gates: list[Tensor] = field(default_factory=list)

    def conv(self, layer: Conv, x: Tensor) -> Tensor:
        self.layers.append(layer)
        self.inputs.append(x.detach())
        self.outputs.append(convolve(x, layer.weight.detach(), layer.kind, layer.bias))
        return self.outputs[-1]

    def activate(self, x: Tensor) -> Tensor:
        self.gates.append(x.detach())
        return lrelu(x)


@dataclass
class Tangent(Steps):
    """The derivative of a recorded pass along a direction: the same gates, and no biases."""

    gates: Iterator[Tensor]
    inputs: list[Tensor] = field(default_factory=list)

    def conv(self, layer: Conv, x: Tensor) -> Tensor:
        self.inputs.append(x)
        return convolve(x, layer.weight, layer.kind)

    def activate(self, x: Tensor) -> Tensor:
        return torch.ops.aten.leaky_relu_backward(x, next(self.gates)[: len(x)], SLOPE, False)


ORDINARY = Steps()
