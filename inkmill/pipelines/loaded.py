"""A bundle on its device."""

from typing import Any

from torch import Tensor

from inkmill import bundle
from inkmill.engine.device import Compute
from inkmill.errors import InkmillError
from inkmill.located import Located


class Loaded[M: bundle.Model]:
    wanted: type[M]

    def __init__(self, located: Located, *, device: str | None = None, precision: str = "auto") -> None:
        self.name, self.version = located.name, located.version
        self.compute = Compute.choose(device, precision)
        self.manifest, model = bundle.read(located.folder, self.wanted)
        self.model = self.compute.place(model)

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
