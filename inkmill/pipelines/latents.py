"""Style codes as `.npy` files."""

import io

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


def checked(code: ArrayLike, width: int) -> NDArray[np.float32]:
    """The code as 1×`width`."""
    array = np.asarray(code)
    if array.shape not in ((width,), (1, width)) or array.dtype.kind not in "fiu":
        found = f"{array.dtype} of shape {array.shape}"
        raise InkmillError(f"the latent is {found}, not {width} numbers; encode with this model", "latent")
    if not (np.abs(array) <= _LARGEST).all():
        raise InkmillError("the latent holds a huge or non-finite number; use what `encode` returned", "latent")
    return array.astype(np.float32).reshape(1, width)
