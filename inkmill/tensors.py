"""Pictures to tensors and back, and sets of named tensors."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from inkmill import images

_HAZE = 0.1


class Unfilled(TorchFunctionMode):
    """Networks that are built under it get no random weights. The meta device would first load SymPy."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(function, "__module__", None) == nn.init.__name__:
            return kwargs["tensor"]
        return (torch.empty if function is torch.randn else function)(*args, **kwargs or {})


def from_pictures(pictures: Sequence[Image.Image], device: torch.device, channels: int = 3) -> Tensor:
    """Pictures of one size, on white, as N×3×H×W in −1 to 1, channels last. A fourth channel is their alpha."""
    pages = [images.on_white(picture) for picture in pictures]
    if channels == 4:
        for page, picture in zip(pages, pictures, strict=True):
            page.putalpha(picture.getchannel("A"))
    pixels = torch.from_numpy(np.stack([*map(np.asarray, pages)])).to(device)
    return pixels.permute(0, 3, 1, 2).float().div_(127.5).sub_(1)


def to_pictures(batch: Tensor) -> list[Image.Image]:
    values = (batch.float() + 1) / 2
    if batch.shape[1] == 4:
        # A network never draws exactly 0 or 1, and the difference would show as a haze.
        alpha = ((values[:, 3:] - _HAZE) / (1 - 2 * _HAZE)).clamp(0, 1)
        colours = 1 - (1 - values[:, :3]) / torch.maximum(alpha, values[:, 3:].clamp(_HAZE, 1))
        values = torch.cat([colours.where(255 * alpha > 0.5, 1), alpha], dim=1)
    pixels = (255 * values).round().clamp(0, 255).byte().permute(0, 2, 3, 1).cpu().numpy()
    return [Image.fromarray(picture) for picture in pixels]


def frozen_stream(seed: int) -> np.random.RandomState:
    """NumPy promises that this generator never changes, so a seed keeps its picture across releases and devices."""
    return np.random.RandomState(seed)


def stream_on(device: torch.device, chance: np.random.Generator) -> torch.Generator:
    """For more random numbers than are worth copying to a GPU."""
    return torch.Generator(device).manual_seed(int(chance.integers(2**63)))


def principal(samples: Tensor) -> tuple[Tensor, Tensor]:
    """The deviations of N×C samples along their principal axes, strongest first, and those axes as columns."""
    centred = (samples - samples.mean(0)).cpu().double()
    variances, axes = torch.linalg.eigh(centred.T @ centred / len(samples))
    return variances.flip(0).clamp(min=0).sqrt().to(samples), axes.flip(1).to(samples)


def with_fixed_signs(directions: Tensor) -> Tensor:
    """Each row with its largest entry positive. A solver's signs are arbitrary, and differ between machines."""
    return directions * directions.gather(1, directions.abs().argmax(1, keepdim=True)).sign()


def storable(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}


def digest(tensors: Mapping[str, Tensor]) -> str:
    """SHA-256 of names, shapes and values, whatever the device or memory layout."""
    sha = hashlib.sha256()
    for name, tensor in sorted(storable(tensors).items()):
        sha.update(f"{name}{tuple(tensor.shape)}".encode())
        sha.update(tensor.numpy().data)
    return sha.hexdigest()


def misfit(found: Mapping[str, Tensor], wanted: Mapping[str, Tensor]) -> str | None:
    """Why `found` cannot stand in for `wanted`, if it cannot."""
    for name in sorted(found.keys() | wanted.keys()):
        if name not in found or name not in wanted:
            return f"the tensor {name} is {'missing' if name in wanted else 'unknown'}"
        have, want = (f"{tuple(tensor.shape)} {tensor.dtype}" for tensor in (found[name], wanted[name]))
        if have != want:
            return f"the tensor {name} is {have}, not {want}"
    return None


def inherit(network: nn.Module, state: Mapping[str, Tensor], prefix: str = "") -> None:
    """Take over what fits of another model's tensors. A fourth channel, for alpha, may come or go."""
    for name, own in network.state_dict().items():
        given = state.get(prefix + name)
        if given is not None and all(a == b or {a, b} == {3, 4} for a, b in zip(own.shape, given.shape, strict=True)):
            common = tuple(slice(min(pair)) for pair in zip(own.shape, given.shape, strict=True))
            own[common] = given[common]
