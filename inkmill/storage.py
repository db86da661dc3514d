"""Where state lives, and writes that are whole or absent."""

import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unicodedata import normalize
from uuid import uuid4

from pydantic import BaseModel, ValidationError

from inkmill.errors import InkmillError

MANIFEST = "manifest.json"
_PARTIAL = ".partial-"


def home() -> Path:
    return Path(os.environ.get("INKMILL_HOME") or "~/.inkmill").expanduser().absolute()


def typed_path(text: str) -> Path:
    """An accent can be stored in two ways that look the same, and a text file and a folder may differ in it."""
    forms = [Path(own).expanduser() for own in (text, normalize("NFC", text), normalize("NFD", text))]
    return next(filter(Path.exists, forms), forms[0])


def _beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f"{_PARTIAL}{uuid4().hex}")


def _flush(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a path to write; it replaces `path` only if the block succeeds."""
    partial = _beside(path)
    try:
        yield partial
        _flush(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """Yield a folder to fill; it replaces `path` only if the block succeeds."""
    path = path.resolve()
    partial, former = _beside(path), _beside(path)
    partial.mkdir()
    try:
        yield partial
        for file in partial.iterdir():
            _flush(file)
        if path.exists():
            path.rename(former)
        partial.rename(path)
        shutil.rmtree(former, ignore_errors=True)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def sweep(folder: Path) -> None:
    """Remove what a killed writer left. The caller must be the folder's only writer."""
    for path in sorted(folder.rglob(f"{_PARTIAL}*"), reverse=True):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


@contextmanager
def locked(path: Path, *, wait: bool) -> Iterator[int]:
    """Hold a lock among processes, or raise `BlockingIOError`. A child that inherits the descriptor holds it too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield file.fileno()


def require_vacant(path: Path) -> None:
    """Refuse a destination that holds anything of the user's."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InkmillError(f"{path} already exists and is not an empty folder; choose another, or remove it")


def require_format(found: Any, newest: int, what: object) -> None:
    if isinstance(found, int) and found > newest:
        raise InkmillError(f"{what} has format {found}, and this release reads up to {newest}; upgrade Inkmill")


def read_manifest[M: BaseModel](folder: Path, model: type[M], newest: int, what: str) -> M:
    """Read the manifest of a bundle or a data set, strictly."""
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        require_format(content.get("format"), newest, folder)
        return model.model_validate(content)
    except FileNotFoundError, NotADirectoryError:
        raise InkmillError(f"{folder} is not a {what}: it has no {MANIFEST}; give the folder that has") from None
    except ValidationError as error:
        first = error.errors()[0]
        reason = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except ValueError, AttributeError:
        reason = "not a JSON object"
    raise InkmillError(f"{folder / MANIFEST} does not describe a {what} ({reason}); check the path, or copy it again")


def write_json(path: Path, content: BaseModel) -> None:
    with whole_file(path) as partial:
        partial.write_text(content.model_dump_json(indent=2), encoding="utf-8")


def write_manifest(folder: Path, manifest: BaseModel) -> None:
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
