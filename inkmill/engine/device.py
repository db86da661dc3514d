"""Where, and in what precision, a network runs."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Self, get_args

import torch
from torch import nn

from inkmill.engine.config import Precision
from inkmill.errors import InkmillError, suggest

_FIRST_WITH_FLOAT16 = (7, 0)  # Volta's tensor cores.


@dataclass(frozen=True)
class Compute:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, device: str | torch.device | None = None, precision: str = "auto", *, trains: bool = False) -> Self:
        """`auto` is bfloat16 where the hardware has it. Emulated, it is ten times slower than float32.

        A GPU that has only float16 `trains` in that. It draws in float32, since a model from elsewhere may overflow.
        """
        where = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        if precision not in (known := get_args(Precision.__value__)):
            raise InkmillError(f"unknown precision {precision!r}; {suggest(precision, known)}", "precision")
        if precision != "auto":
            return cls(where, getattr(torch, precision))
        if _has_bfloat16(where):
            return cls(where, torch.bfloat16)
        half = trains and where.type == "cuda" and torch.cuda.get_device_capability(where) >= _FIRST_WITH_FLOAT16
        return cls(where, torch.float16 if half else torch.float32)

    def autocast(self) -> AbstractContextManager[Any]:
        narrow = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype if narrow else None, enabled=narrow)

    def place[M: nn.Module](self, network: M) -> M:
        return network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __str__(self) -> str:
        return f"{self.device.type}, {str(self.dtype).removeprefix('torch.')}"


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(features.get("avx512_bf16") or features.get("amx_bf16"))
