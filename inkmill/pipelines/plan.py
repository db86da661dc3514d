"""What passes between the encoder, the refiner and the generator. It holds no tensor, so any process can carry it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image


@dataclass(frozen=True)
class Inputs:
    """What the user gave, on the model's canvas."""

    sketch: NDArray[np.bool_] | None = None
    colors: Image.Image | None = None
    image: Image.Image | None = None
    image_lines: NDArray[np.bool_] | None = None  # For a finisher, found before the image was made small.

    @property
    def names(self) -> list[str]:
        return [name for name in ("sketch", "colors", "image") if getattr(self, name) is not None]


@dataclass(frozen=True)
class Plan:
    """All that fixes one picture."""

    inputs: Inputs
    ws: NDArray[np.float32]  # 1×layers×latent.
    noise: NDArray[np.float32] | None = None  # Unless refined, the model's stored noise.
    # A finisher takes lines, and either flats or the number of the generator's colour for each pixel.
    lines: NDArray[np.bool_] | None = None
    flats: Image.Image | None = None
    classes: NDArray[np.intp] | None = None
