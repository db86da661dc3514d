"""Sets of named tensors: storing, hashing, checking and handing on."""

import hashlib
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode


class Unfilled(TorchFunctionMode):
    """Networks that are built under it get no random weights. The meta device would first load SymPy."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(function, "__module__", None) == nn.init.__name__:
            return kwargs["tensor"]
        return (torch.empty if function is torch.randn else function)(*args, **kwargs or {})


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
