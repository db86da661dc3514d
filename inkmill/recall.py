"""Remembering the local registry's answers. Loading MLflow takes several times as long as drawing a picture."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from inkmill import storage, transfer
from inkmill.located import Located

_TABLES = ("model_versions", "registered_model_aliases")


class _Answer(BaseModel):
    state: str
    folder: Path
    version: str | None


def _state(name: str) -> str | None:
    """A digest of all that the local database says of a model. A server is asked every time."""
    if not os.environ.get("MLFLOW_TRACKING_URI"):
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(f"{storage.database().as_uri()}?mode=ro", uri=True)) as db,
        ):
            rows = [db.execute(f"SELECT * FROM {table} WHERE name = ?", [name]).fetchall() for table in _TABLES]
            return transfer.key(storage.database(), rows)
    return None


def registered(name: str, version: str | None = None, alias: str | None = None) -> Located:
    file, state = storage.home() / "models" / f"{transfer.key(name, version, alias)}.json", _state(name)
    with suppress(OSError, ValidationError):
        known = _Answer.model_validate_json(file.read_bytes())
        if known.state == state and known.folder.is_dir():
            return Located(known.folder, name, known.version)
    from inkmill.tracking import Tracking

    found = Tracking().fetch(name, version, alias)
    if state and state == _state(name):
        storage.write_json(file, _Answer(state=state, folder=found.folder, version=found.version))
    return found


def learn(name: str) -> None:
    """Ask now, while MLflow is loaded, what the next command will ask."""
    if _state(name):
        registered(name)
