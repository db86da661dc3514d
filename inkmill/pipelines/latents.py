"""Style codes and w⁺ as `.npy` files."""

import io
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from inkmill.errors import InkmillError

MAX_BYTES = 2**20
_LARGEST = 1e4


def to_npy(code: ArrayLike) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.asarray(code), allow_pickle=False)
    return buffer.getvalue()


def from_npy(content: bytes) -> NDArray[np.float32]:
    try:
        if len(content) > MAX_BYTES:
            raise ValueError
        return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except Exception:  # The header is parsed as a Python literal, which can fail in many ways.
        raise InkmillError("the latent is not a small .npy file; use what `encode` returned", "latent") from None


def from_file(file: Path) -> NDArray[np.float32]:
    with file.open("rb") as opened:
        return from_npy(opened.read(MAX_BYTES + 1))


def checked(code: ArrayLike, *shape: int) -> NDArray[np.float32]:
    """The code as a batch of one."""
    array = np.asarray(code)
    if array.shape not in (shape, (1, *shape)) or array.dtype.kind not in "fiu":
        found, wanted = f"{array.dtype} of shape {array.shape}", "×".join(map(str, shape))
        raise InkmillError(f"the latent is {found}, not {wanted} numbers; encode with this model", "latent")
    if not (np.abs(array) <= _LARGEST).all():
        raise InkmillError("the latent holds a huge or non-finite number; use what `encode` returned", "latent")
    return array.astype(np.float32).reshape(1, *shape)
