"""A bundle on its device."""

from typing import Any

import torch
from torch import Tensor

from inkmill import bundle
from inkmill.engine.device import Compute
from inkmill.engine.replay import Replay
from inkmill.errors import InkmillError
from inkmill.located import Located


class Loaded[M: bundle.Model]:
    wanted: type[M]

    def __init__(self, located: Located, *, device: str | None = None, precision: str = "auto") -> None:
        self.name, self.version = located.name, located.version
        self.compute = Compute.choose(device, precision)
        self.manifest, model = bundle.read(located.folder, self.wanted)
        self.model = self.compute.place(model)
        self.replay = Replay(self.compute.device)

    @property
    def batchable(self) -> bool:
        """Whether a batch stays within 40 dB of lone pictures. The papers' networks magnify bfloat16's rounding."""
        architecture = self.manifest.architecture
        shallow = architecture.family == "quick" or getattr(architecture, "finisher", None) is not None
        return shallow or self.compute.dtype == torch.float32

    @staticmethod
    def finite(pictures: Tensor) -> Tensor:
        if not pictures.sum().isfinite():
            raise InkmillError("the model's arithmetic overflowed; try other inputs, or an earlier version", "model")
        return pictures

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "version": self.version or self.manifest.weights_digest[:12],
            "kind": self.manifest.kind,
            "architecture": self.manifest.architecture.model_dump(),
        }
