"""What the scoring network sees in pictures."""

import hashlib
from collections.abc import Sequence
from functools import cache
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor

from inkmill import images, state_dicts, storage, tensors, transfer
from inkmill.engine.device import Compute
from inkmill.networks.inception import Inception
from inkmill.pretrained import find_inception

_REVISION = 1  # Raise it when the same pictures and weights would give other features.
_LAYERS = ("Conv2d_2b_3x3", "Conv2d_4a_3x3", "Mixed_5d", "Mixed_7c")


class Features(NamedTuple):
    """A row a picture."""

    meaning: Tensor  # The last pool, as FID and KID take it.
    look: Tensor  # Each channel's mean and deviation in three early layers: colour, line and texture.
    layout: Tensor  # What lies where, on a grid of 6×6.


class Judge:
    def __init__(self, weights: Path, device: torch.device) -> None:
        self.device = device
        self.network = Compute.choose(device, "float32").place(Inception(weights))
        self.side = 299 if self.network.published else 128
        self.identity = transfer.content_hash(weights)

    def describe(self) -> str:
        if self.network.published:
            return "Inception v3 with the 2015 weights of published FIDs, at 299 px"
        return f"Inception v3 with ImageNet weights, at {self.side} px; KID and FID do not compare with published ones"

    @torch.inference_mode()
    def see(self, pictures: Sequence[Image.Image]) -> Features:
        parts = []
        for some in batched(pictures, 8, strict=False):
            sized = [images.on_white(one).resize((self.side, self.side), Image.Resampling.BILINEAR) for one in some]
            *early, last = self.network(tensors.from_pictures(sized, self.device), _LAYERS)
            means = [layer.mean((2, 3)) for layer in early]
            squares = [layer.square().mean((2, 3)) for layer in early]
            deviations = (torch.cat(squares, 1) - torch.cat(means, 1) ** 2).clamp(min=0).sqrt()
            layout = F.adaptive_avg_pool2d(early[-1], 6).flatten(1)
            parts.append((last.mean((2, 3)), torch.cat([*means, deviations], 1), layout))
        return Features(*(torch.cat(own).cpu() for own in zip(*parts, strict=True)))

    def recall(self, pictures: Sequence[Image.Image]) -> Features:
        """As `see`, for real pictures: computed once, and kept in Inkmill's home."""
        sha = hashlib.sha256(f"{_REVISION} {self.identity}".encode())
        for picture in pictures:
            sha.update(f"{picture.mode} {picture.size}".encode() + picture.tobytes())
        path = storage.home() / "features" / f"{sha.hexdigest()[:32]}.safetensors"
        if not path.exists():
            with storage.whole_file(path) as partial:
                save_file(state_dicts.storable(self.see(pictures)._asdict()), partial)
        return Features(**load_file(path))


def judge_on(device: torch.device) -> Judge:
    return _loaded(find_inception(), device)


_loaded = cache(Judge)
