"""CUDA graphs. A step is thousands of small kernels, which take Python far longer to launch than they run."""

import copy
import warnings
from collections.abc import Callable, Hashable, Iterator
from dataclasses import is_dataclass
from typing import Any

import torch
from torch import Tensor


def leaves(tree: object) -> Iterator[Any]:
    """Of nested dataclasses, dicts, lists and tuples."""
    if is_dataclass(tree):
        tree = vars(tree)
    if isinstance(tree, dict | list | tuple):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from leaves(branch)
    else:
        yield tree


class Replay[Result]:
    """Records a function once for each form of its arguments, and from then on replays it on their tensors' values.

    The function must not read a tensor on the host, or copy one from it. Its result holds until the next call.
    """

    def __init__(self, function: Callable[..., Result]) -> None:
        self._function, self._stream, self._rehearsed = function, torch.cuda.Stream(), set[Hashable]()
        self._records: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Tensor], Result]] = {}
        self._refused = False

    def __call__(self, *arguments: object) -> Result:
        given = list(leaves(arguments))
        form = tuple(own.shape if isinstance(own, Tensor) else own for own in given)
        if not (self._refused or form in self._rehearsed):
            self._rehearsed.add(form)
            return self._rehearse(arguments)
        if not (self._refused or form in self._records):
            try:
                self._records[form] = self._record(copy.deepcopy(arguments))
            except RuntimeError as error:  # Recording runs nothing, so nothing has changed.
                warnings.warn(f"steps are slower, since CUDA could not record one: {error}", stacklevel=2)
                self._refused, self._records = True, {}
        if self._refused:  # Outside the handler, which keeps the failed call's tensors alive.
            return self._function(*arguments)
        graph, slots, result = self._records[form]
        for slot, own in zip(slots, (own for own in given if isinstance(own, Tensor)), strict=True):
            slot.copy_(own)
        graph.replay()
        return result

    def _rehearse(self, arguments: tuple[object, ...]) -> Result:
        """A plain call, in which libraries make their plans. They keep them by stream."""
        self._records.clear()  # Or their memory and this call's would be needed at once.
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            result = self._function(*arguments)
        self._stream.synchronize()
        return result

    def _record(self, arguments: tuple[object, ...]) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Result]:
        graph, slots = torch.cuda.CUDAGraph(), [own for own in leaves(arguments) if isinstance(own, Tensor)]
        pool = next((other.pool() for other, *_ in self._records.values()), None)
        # The outer block puts the stream back even if the recording fails.
        with torch.cuda.stream(self._stream), torch.cuda.graph(graph, pool, self._stream):
            return graph, slots, self._function(*arguments)
