"""Where state lives, and writes that are whole or absent."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unicodedata import normalize
from uuid import uuid4

from pydantic import BaseModel, ValidationError

from inkmill.errors import InkmillError
from inkmill.places import PARTIAL, Place, Remote, place

MANIFEST = "manifest.json"
HOME_VARIABLE, ROOT_VARIABLE = "INKMILL_HOME", "INKMILL_STORAGE"


def home() -> Path:
    return Path(os.environ.get(HOME_VARIABLE) or "~/.inkmill").expanduser().absolute()


def database() -> Path:
    """MLflow's, where there is no server."""
    return home() / "mlflow.db"


def root() -> Place:
    """Of runs and sweeps, and of all that a cluster's nodes share."""
    return place(os.environ.get(ROOT_VARIABLE) or home()).absolute()


def use_root(text: str | None) -> None:
    """For this process and its children."""
    if text:
        os.environ[ROOT_VARIABLE] = str(place(text).absolute())


def pace(where: Place) -> float:
    """Seconds between two looks at a file that somebody else writes."""
    return 1 if isinstance(where, Remote) else 0.1


def log_in(folder: Place) -> Path:
    """An object cannot be appended to, so a remote folder's log stays on this machine."""
    return folder / "ray.log" if isinstance(folder, Path) else home() / "logs" / f"{folder.parent.name}.log"


def newest_number(folder: Place, file: str) -> int:
    """Of the numbered subfolders that have this file; 0 if none has."""
    numbers = sorted((int(own.name) for own in folder.glob("[0-9]*") if own.name.isdecimal()), reverse=True)
    return next((number for number in numbers if (folder / str(number) / file).exists()), 0)


def typed_place(text: str) -> Place:
    """An accent can be stored in two ways that look the same, and a text file and a folder may differ in it."""
    forms = [place(own) for own in (text, normalize("NFC", text), normalize("NFD", text))]
    return next((form for form in forms if form.exists()), forms[0])


def _beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f"{PARTIAL}{uuid4().hex}")


def _flush(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


@contextmanager
def whole_file(path: Place) -> Iterator[Path]:
    """Yield a path to write; it replaces `path` only if the block succeeds."""
    if isinstance(path, Remote):
        with TemporaryDirectory() as scratch:
            yield Path(scratch, "file")
            path.upload(Path(scratch, "file"))
        return
    partial = _beside(path)
    try:
        yield partial
        _flush(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def whole_folder(path: Place) -> Iterator[Path]:
    """Yield a folder to fill; it replaces `path` only if the block succeeds.

    A remote folder cannot be moved. It counts only while it has its manifest, which goes first and comes last.
    """
    if isinstance(path, Remote):
        with TemporaryDirectory() as scratch:
            yield Path(scratch)
            for name in sorted(path.files(), key=lambda name: name != MANIFEST):
                (path / name).unlink()
            for file in sorted(Path(scratch).iterdir(), key=lambda file: file.name == MANIFEST):
                (path / file.name).upload(file)
        return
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


def write(path: Place, content: bytes = b"") -> None:
    with whole_file(path) as partial:
        partial.write_bytes(content)


def clear_partials(folder: Place) -> None:
    """Remove what a killed writer left. The caller must be the folder's only writer."""
    if isinstance(folder, Path):
        for path in sorted(folder.rglob(f"{PARTIAL}*"), reverse=True):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def require_vacant(path: Place) -> None:
    """Refuse a destination that holds anything of the user's."""
    if path.exists() and (not path.is_dir() or any(path.glob("*"))):
        raise InkmillError(f"{path} already exists and is not an empty folder; choose another, or remove it")


def require_format(found: Any, newest: int, what: object) -> None:
    if isinstance(found, int) and found > newest:
        raise InkmillError(f"{what} has format {found}, and this release reads up to {newest}; upgrade Inkmill")


def read_manifest[M: BaseModel](folder: Place, model: type[M], newest: int, what: str) -> M:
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


def write_json(path: Place, content: BaseModel) -> None:
    write(path, f"{content.model_dump_json(indent=2)}\n".encode())
