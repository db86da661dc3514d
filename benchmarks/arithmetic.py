"""How much arithmetic a piece of work is, and how fast this machine does a convolution's."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Self
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from inkmill.engine.device import Compute
from inkmill.networks import winograd
from inkmill.networks.layers import channels_last


class Operations(TorchDispatchMode):
    """Counts as if every convolution were a plain one. PyTorch's own counter fails in a gradient penalty."""

    flop = operators = 0
    seconds = 0.0

    def __enter__(self) -> Self:
        def of_conv(_: object, x: Tensor, weight: Tensor, size: tuple[int, ...], transposed: bool) -> int:
            return 2 * weight.numel() * len(x) * math.prod(x.shape[2:] if transposed else size)

        def of_gradient(_: object, x: Tensor, slope: Tensor, weight: Tensor) -> int:
            return 2 * weight.numel() * slope[:, 0].numel()

        self._patches = ExitStack()
        for name, formula in (("conv", of_conv), ("weight_gradient", of_gradient)):
            self._patches.enter_context(patch.object(winograd, name, self._as_one(getattr(winograd, name), formula)))
        super().__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._patches.close()
        super().__exit__(*error)

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        began = time.thread_time()
        result = operator(*args, **(kwargs or {}))
        self.seconds += time.thread_time() - began
        self.operators += not operator.is_view
        if formula := flop_registry.get(operator.overloadpacket):
            self.flop += formula(*args, **(kwargs or {}), out_val=result)
        return result

    def _as_one(self, function: Callable[..., Tensor], formula: Callable[..., int]) -> Callable[..., Tensor]:
        def counted(*arguments: Any) -> Tensor:
            flop, operators = self.flop + formula(*arguments), self.operators + 1
            result = function(*arguments)
            self.flop, self.operators = flop, operators
            return result

        return counted


def convolution_gflops(compute: Compute) -> float:
    """PyTorch's best, on a large 3×3 convolution."""
    shapes = (32 if compute.device.type == "cuda" else 1, 256, 128, 128), (256, 256, 3, 3)
    x, weight = (channels_last(torch.randn(shape, device=compute.device).to(compute.dtype)) for shape in shapes)

    def seconds() -> float:
        began = time.perf_counter()
        F.conv2d(x, weight, padding=1)[0, 0, 0, 0].item()
        return time.perf_counter() - began

    return 2 * weight.numel() * x[:, 0].numel() / min(seconds() for _ in range(5)) / 1e9
