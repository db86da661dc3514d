"""A bundle's folder, with the name that the user knows it by."""

import sys
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from inkmill import storage

WEIGHTS = "weights.safetensors"


class _Glance(BaseModel):
    kind: str


@dataclass(frozen=True)
class Located:
    folder: Path
    name: str = ""
    version: str | None = None  # In the registry.

    @property
    def draws_characters(self) -> bool:
        """A glance at the manifest, without PyTorch."""
        return storage.read_manifest(self.folder, _Glance, sys.maxsize, "model bundle").kind == "characters"
