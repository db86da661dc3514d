"""Train GANs that redraw photos in illustrators' styles or draw characters, and draw with them.

Importing this package is cheap: PyTorch loads when a model does.
"""

from os import PathLike
from typing import TYPE_CHECKING, Any

from inkmill.errors import InkmillError
from inkmill.version import __version__

if TYPE_CHECKING:
    from inkmill.client import Client
    from inkmill.pipelines.generate import Characters
    from inkmill.pipelines.illustrate import Illustrator

__all__ = ["Client", "InkmillError", "__version__", "load"]


def load(model: str | PathLike[str], *, device: str | None = None, precision: str = "auto") -> Illustrator | Characters:
    """Open a bundle folder or its URI, or a registered `name`, `name/3` or `name@alias`.

    `device` defaults to a GPU if there is one. `precision` is `auto`, `float32`, `bfloat16` or `float16`.
    """
    from inkmill.locate import locate

    located = locate(model)
    if located.draws_characters:
        from inkmill.pipelines.generate import Characters

        return Characters(located, device=device, precision=precision)
    from inkmill.pipelines.illustrate import Illustrator

    return Illustrator(located, device=device, precision=precision)


def __getattr__(name: str) -> Any:
    if name == "Client":
        from inkmill.client import Client

        return Client
    raise AttributeError(f"module 'inkmill' has no attribute {name!r}")
