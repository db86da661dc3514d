"""A resumable checkpoint: one safetensors file, with a hash of all that it holds."""

import errno
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from inkmill import state_dicts, storage, transfer
from inkmill.engine.folder import RunFolder
from inkmill.errors import InkmillError
from inkmill.places import Place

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


@dataclass(frozen=True)
class Found:
    file: Place
    state: dict[str, Tensor]
    ledger: Ledger
    damaged: list[Place]  # Newer ones.


def _digest(state: dict[str, Tensor], ledger: str) -> str:
    return transfer.key(state_dicts.digest(state), ledger)


def save(path: Place, state: dict[str, Tensor], ledger: Ledger) -> None:
    state, text = state_dicts.storable(state), ledger.model_dump_json()
    with storage.whole_file(path) as partial:
        try:
            save_file(state, partial, metadata={"ledger": text, "digest": _digest(state, text)})
        except SafetensorError as error:  # Only its message tells of a full disk.
            number = int(code[1]) if (code := re.search(r"os error (\d+)", str(error))) else errno.EIO
            raise OSError(number, os.strerror(number), str(path)) from error


def _load(path: Place) -> tuple[dict[str, Tensor], Ledger] | None:
    with transfer.borrowed(path) as local, suppress(SafetensorError, KeyError, TypeError, ValueError):
        with safe_open(local, "pt") as file:
            notes = file.metadata()
        storage.require_format(json.loads(notes["ledger"])["format"], FORMAT, path)
        if _digest(state := load_file(local), notes["ledger"]) == notes["digest"]:
            return state, Ledger.model_validate_json(notes["ledger"])
    return None


def newest_whole(folder: RunFolder) -> Found | None:
    files = folder.checkpoints()
    for number, file in enumerate(files):
        if loaded := _load(file):
            return Found(file, *loaded, files[:number])
    if files:
        raise InkmillError(f"every checkpoint in {files[0].parent} is damaged; choose another --name to start afresh")
    return None
