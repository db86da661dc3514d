"""Results go to standard output, and everything else to standard error."""

import json
import os
import sys
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON document.")]

# A job's log holds both streams, so there a result is one marked line, which the command that follows the job reads.
FOLLOWED_VARIABLE, RESULT_MARK = "INKMILL_FOLLOWED", "inkmill-result: "


def printable(text: str) -> str:
    """One line, in which a file's name cannot drive the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def complain(text: str) -> int:
    note(f"error: {text}")
    return 1


def result(as_json: bool, document: Any, *lines: str) -> None:
    if os.environ.get(FOLLOWED_VARIABLE):
        return print(RESULT_MARK + json.dumps([document, lines], default=str), flush=True)
    for line in [json.dumps(document, indent=2, default=str)] if as_json else map(printable, lines):
        print(line, flush=True)
    return None
