"""One node's look at the data, the storage and MLflow. What it reports holds no secret."""

import os
import ssl
from pathlib import Path
from typing import Any
from uuid import uuid4

import httpx

from inkmill import protocol, storage
from inkmill.errors import InkmillError
from inkmill.places import PARTIAL, Place, place, without_secrets

TRACKING_VARIABLE = "MLFLOW_TRACKING_URI"
_CREDENTIALS = ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_AUTH")
_TRACKING_SECONDS = 10


def probe(asked: dict[str, Any]) -> dict[str, Any]:
    """A fault is a few words, and None means none. The command has left its `mark` in its home and its storage."""
    own_root, own_tracking = os.environ.get(storage.ROOT_VARIABLE), os.environ.get(TRACKING_VARIABLE)
    root = asked["root"] or own_root
    wanted = asked["tracks"]
    return {
        "sees_home": _storage_fault(Path(asked["home"]), asked["mark"]) is None,
        "own_root": own_root and without_secrets(own_root),
        "storage": root and _storage_fault(root, asked["mark"] if asked["root"] else None),
        "data": {text: fault for text in asked["data"] if (fault := _data_fault(text))},
        "tracking": _tracking_fault(asked["tracking"]) if wanted and asked["tracking"] else None,
        "own_tracking": own_tracking and without_secrets(own_tracking),
        "own_tracking_fault": _tracking_fault(own_tracking) if wanted and own_tracking else None,
        "keyed": bool(os.environ.get(protocol.KEY_VARIABLE)),
    }


def _storage_fault(root: str | Place, mark: str | None) -> str | None:
    try:
        where = place(root)
        if (mark and not (where / mark).is_file()) or (isinstance(where, Path) and not where.is_dir()):
            return "it is not there, or is another of that name"
        storage.write(file := where / f"{PARTIAL}{uuid4().hex}")
        file.unlink()
    except (InkmillError, OSError) as error:
        return _words(error)
    return None


def _data_fault(text: str) -> str | None:
    try:
        return None if place(text).exists() else "it is not there"
    except (InkmillError, OSError) as error:
        return _words(error)


def _tracking_fault(uri: str) -> str | None:
    """Loading MLflow would take longer than all the rest. A database's own URI is taken on trust."""
    if not uri.startswith("http"):
        return None
    trusted = ssl.create_default_context(cafile=os.environ.get("MLFLOW_TRACKING_SERVER_CERT_PATH"))
    try:  # Its /health answers even where the Host is refused.
        url = f"{uri.rstrip('/')}/api/2.0/mlflow/experiments/get?experiment_id=0"
        reply = httpx.get(url, timeout=_TRACKING_SECONDS, follow_redirects=True, verify=trusted)
    except httpx.HTTPError as error:
        return type(error).__name__
    signs_in = reply.status_code == httpx.codes.UNAUTHORIZED and any(map(os.environ.get, _CREDENTIALS))
    return None if reply.is_success or signs_in else f"HTTP {reply.status_code}"


def _words(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error).partition(";")[0]
