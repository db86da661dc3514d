"""A sketch METHOD as a function from a picture to its lines."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from inkmill import images, storage, transfer
from inkmill.errors import InkmillError
from inkmill.labels import lines
from inkmill.places import Place

DEFAULT = "default"
_FILES = {"hed": "ControlNetHED.pth", "photosketch": "latest_net_G.pth"}


@dataclass(frozen=True)
class Method:
    identity: str  # The same wherever its weights lie.
    extract: Callable[[Image.Image], lines.Lines]
    render: Callable[[Image.Image], Image.Image]  # Black on white, at the picture's size.


def weights_of(method: str) -> Place | None:
    """A METHOD is `default`, which has none, or a path: the original file, or the folder that `import` made of it."""
    if method == DEFAULT:
        return None
    if method and (path := storage.typed_place(method)).exists():
        return path
    if file := _FILES.get(method.lower()):
        raise InkmillError(f"{method} needs its weights; run `inkmill import {file} --out DIR`, and give DIR")
    raise InkmillError(f"the sketch method {method!r} does not exist; give {DEFAULT}, or the path of imported weights")


def choose(method: str, detail: int = lines.DETAIL) -> Method:
    if path := weights_of(method):
        return _from_weights(transfer.cached(path))
    extract = partial(lines.extract, detail=detail)
    return Method(DEFAULT, extract, lambda picture: lines.render(extract(picture), picture.size))


def _from_weights(path: Path) -> Method:
    import torch

    from inkmill import bundle, state_dicts, tensors
    from inkmill.engine.device import Compute
    from inkmill.foreign import sketchers, torch_file
    from inkmill.networks.sketchers import SIDE, Sketcher

    network = bundle.read(path, Sketcher)[1] if path.is_dir() else sketchers.to_model(torch_file.read(path), path)
    compute = Compute.choose(precision="float32")
    compute.place(network)

    @torch.inference_mode()
    def ink(picture: Image.Image) -> lines.Plane:
        page = tensors.from_pictures([images.fit(images.on_white(picture), SIDE)], compute.device)
        left, top, right, bottom = images.fitting(picture.size, SIDE)
        return network.ink(page)[0, 0, top:bottom, left:right].cpu().numpy()

    def render(picture: Image.Image) -> Image.Image:
        grey = Image.fromarray(np.round(255 * (1 - ink(picture))).astype(np.uint8))
        return grey.resize(picture.size, Image.Resampling.BICUBIC)

    return Method(state_dicts.digest(network.state_dict()), lambda picture: lines.trace(ink(picture), 0.3, 0.5), render)
