"""The error that users see."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InkmillError(Exception):
    """A fault that the user can mend. The message is one line: the cause, then the mend.

    `field` names the option or form field at fault, where there is one.
    """

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class DivergedError(InkmillError):
    """Training has stayed non-finite."""


@contextmanager
def blame(field: str) -> Iterator[None]:
    """Attribute the errors raised inside to `field`."""
    try:
        yield
    except InkmillError as error:
        error.field = field
        raise


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Begin the messages of the errors raised inside with the file that they are about."""
    try:
        yield
    except InkmillError as error:
        raise InkmillError(f"{subject}: {error}", error.field) from None


def suggest(wrong: str, choices: Iterable[str], *, most: int = 12) -> str:
    """The mend for a name that is not among `choices`."""
    names = sorted(choices)
    near = get_close_matches(wrong.casefold(), names, n=1) or [name for name in names if wrong and wrong in name]
    if near:
        return f"did you mean {near[0]!r}?"
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return f"choose from {', '.join(map(repr, names[:most]))}{more}"


def explained(error: InkmillError | OSError) -> str:
    if isinstance(error, InkmillError):
        return str(error)
    remote = "://" in str(error.filename)
    mend = "check the URI, the store's credentials and the network" if remote else "check the path and the disk"
    return f"{error.filename or 'a file'}: {error.strerror or error}; {mend}"
