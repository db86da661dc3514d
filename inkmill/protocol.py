"""What the server and its clients agree on."""

import os
import re

from pydantic import BaseModel, Field

from inkmill.errors import InkmillError

KEY_VARIABLE = "INKMILL_API_KEY"
VERSION_HEADER, SEED_HEADER = "X-Inkmill-Model-Version", "X-Inkmill-Seed"
MAX_BODY_MEGABYTES = 64
_SHORTEST_KEY = 16


class Problem(BaseModel):
    error: str = Field(description="The cause, then the mend.")
    field: str | None = Field(description="The form field at fault, if one is.")


class Progress(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    step: int = Field(description="Steps done. The first line has 0, and the last has `steps`.")
    steps: int
    distance: float | None = Field(description="The least value of the objective so far.")
    picture: bytes | None = Field(
        description="The best picture so far, as a PNG in URL-safe base64. The first and last lines always have it."
    )


def api_key(given: str | None = None) -> str | None:
    """The one given, or else the environment's. No message repeats it."""
    key = (os.environ.get(KEY_VARIABLE, "") if given is None else given).strip()
    if key and not re.fullmatch(rf"[!-~]{{{_SHORTEST_KEY},}}", key):
        raise InkmillError(
            f"an API key needs {_SHORTEST_KEY} or more ASCII characters and no spaces; "
            f"make one with {KEY_VARIABLE}=$(openssl rand -hex 24)"
        )
    return key or None
