"""Where, and in what precision, a network runs."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import nn

from inkmill.errors import InkmillError


@dataclass(frozen=True)
class Compute:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, device: str | torch.device | None = None, precision: str = "auto") -> Self:
        """`auto` is bfloat16 where the hardware has it. Emulated, it is ten times slower than float32."""
        where = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        if precision not in ("auto", "float32", "bfloat16"):
            raise InkmillError(f"unknown precision {precision!r}; use auto, float32 or bfloat16", "precision")
        if where.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            features = torch.cpu.get_capabilities()
            native = where.type == "cpu" and bool(features.get("avx512_bf16") or features.get("amx_bf16"))
        narrow = precision == "bfloat16" or (precision == "auto" and native)
        return cls(where, torch.bfloat16 if narrow else torch.float32)

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def place[M: nn.Module](self, network: M) -> M:
        return network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __str__(self) -> str:
        return f"{self.device.type}, {str(self.dtype).removeprefix('torch.')}"
