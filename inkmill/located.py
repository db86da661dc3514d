"""A bundle's folder, with the name that the user knows it by."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from inkmill import storage
from inkmill.places import Place

WEIGHTS = "weights.safetensors"


class _Glance(BaseModel):
    kind: str


def require_bundle(folder: Place) -> str:
    """Its kind, by a glance at the manifest, without PyTorch."""
    return storage.read_manifest(folder, _Glance, sys.maxsize, "model bundle").kind


@dataclass(frozen=True)
class Located:
    folder: Path
    name: str = ""
    version: str | None = None  # In the registry.
    shared: Place | None = field(default=None, compare=False)  # A copy that a cluster's other nodes can read.

    @property
    def draws_characters(self) -> bool:
        return require_bundle(self.folder) == "characters"
