"""A resumable checkpoint: one safetensors file, with a hash of all that it holds."""

import errno
import json
import os
import re
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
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


class Keeper:
    """Writes checkpoints while training goes on, and keeps the newest two that are known to be `whole`."""

    def __init__(self, folder: RunFolder, whole: list[Place]) -> None:
        self._folder, self._whole = folder, whole
        self._writing: Future[None] | None = None

    def begin(self, step: int, state: dict[str, Tensor], ledger: Ledger) -> None:
        self.settle(wait=True)
        copies = {name: own.to("cpu", memory_format=torch.contiguous_format, copy=True) for name, own in state.items()}
        writer = ThreadPoolExecutor(1)
        self._writing = writer.submit(self._write, self._folder.checkpoint(step), copies, ledger.model_copy())
        writer.shutdown(wait=False)

    def settle(self, *, wait: bool) -> None:
        """Raises what a write did."""
        if (writing := self._writing) and (wait or writing.done()):
            self._writing = None
            writing.result()

    def _write(self, file: Place, state: dict[str, Tensor], ledger: Ledger) -> None:
        save(file, state, ledger)
        self._whole = [*dict.fromkeys([file, *self._whole])][:2]
        for other in self._folder.checkpoints():
            if other not in self._whole:
                other.unlink()
