"""How long work tells its caller what is happening."""

from collections.abc import Callable
from typing import Any

type Event = dict[str, Any]  # Its `kind` says which other keys it has.
type Watcher = Callable[[Event], None]


def unwatched(event: Event) -> None:
    pass


def notice(text: str) -> Event:
    return {"kind": "notice", "text": text}
