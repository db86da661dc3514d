"""From what a user calls a model to its bundle on disk."""

import os
import re
from pathlib import Path

from inkmill import recall, storage, transfer
from inkmill.errors import InkmillError
from inkmill.located import Located, require_bundle
from inkmill.places import Remote, place

# A name is also a folder, a part of a URL and MLflow's key, where `/`, `@` and `:` have meanings.
NAME = r"\w[\w.\- ]{0,79}(?<! )"
_REGISTERED = re.compile(rf"(?P<name>{NAME})(?:/(?P<version>[0-9]{{1,9}})|@(?P<alias>[\w-]+))?")


def require_name(name: str) -> None:
    if not re.fullmatch(NAME, name):
        raise InkmillError(
            f"{name!r} cannot be a model's name; use up to 80 letters, digits, spaces, '.', '_' and '-', a letter first"
        )


def parse(model: str) -> tuple[str, str | None, str | None]:
    """Name, version and alias."""
    if not (match := _REGISTERED.fullmatch(model)):
        raise InkmillError(f"{model} is not a bundle folder; give one, or a registered name, name/3 or name@alias")
    return match["name"], match["version"], match["alias"]


def locate(model: str | os.PathLike[str]) -> Located:
    folder = place(model)
    if isinstance(folder, Remote):
        require_bundle(folder)
        return Located(transfer.cached(folder), folder.name)
    if (folder / storage.MANIFEST).is_file():
        return Located(folder.resolve(), Path(os.path.normpath(folder.absolute())).name)
    return recall.registered(*parse(os.fspath(model)))
