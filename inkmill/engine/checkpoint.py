"""The resumable checkpoint: one safetensors file, replaced whole."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from inkmill import storage, tensors
from inkmill.errors import InkmillError

FORMAT = 1


class Ledger(BaseModel):
    """What a checkpoint knows beside its tensors."""

    format: int = FORMAT
    config: dict[str, Any]
    data_digest: str
    foundation: str | None = None
    seconds: float = 0
    assessed_step: int = 0
    assessed_seconds: float = 0
    best_step: int | None = None
    best_score: float | None = None


def save(path: Path, state: dict[str, Tensor], ledger: Ledger) -> None:
    with storage.whole_file(path) as partial:
        save_file(tensors.storable(state), partial, metadata={"ledger": ledger.model_dump_json()})


def load(path: Path) -> tuple[dict[str, Tensor], Ledger]:
    try:
        with safe_open(path, "pt") as file:
            ledger = json.loads(file.metadata()["ledger"])
        storage.require_format(ledger["format"], FORMAT, path)
        return load_file(path), Ledger.model_validate(ledger)
    except SafetensorError, KeyError, TypeError, ValueError:
        raise InkmillError(f"the checkpoint {path} is damaged; remove it to start this run afresh") from None
