"""CUDA graphs. A step is thousands of small kernels, which take Python far longer to launch than they run."""

import copy
import threading
import warnings
from collections.abc import Callable, Hashable, Iterator
from dataclasses import is_dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

_MOST_RECORDS = 16
_ONE_AT_A_TIME = threading.Lock()  # Threads share a record's memory, and one recording would spoil another.


class _Record(NamedTuple):
    graph: torch.cuda.CUDAGraph
    slots: list[Tensor]
    result: Any


def leaves(tree: object) -> Iterator[Any]:
    """Of nested dataclasses, dicts, lists and tuples."""
    if is_dataclass(tree):
        tree = vars(tree)
    if isinstance(tree, dict | list | tuple):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from leaves(branch)
    else:
        yield tree


class Replay:
    """Calls one function. On a GPU, the second call with each form of arguments is recorded, and later ones replay it.

    The function must not read a tensor on the host, or copy one from it. It is given anew with each call, since to keep
    its owner would keep GPU memory until a collection.
    """

    def __init__(self, device: torch.device, *, large: bool = False) -> None:
        """A `large` function may need most of the memory, so no record is kept through a plain call."""
        self.enabled, self._device, self._large = device.type == "cuda", device, large
        self._rehearsed, self._records = set[Hashable](), dict[Hashable, _Record]()
        self._stream: torch.cuda.Stream | None = None

    def __call__[Result](self, function: Callable[..., Result], *arguments: object) -> Result:
        if not self.enabled:
            return function(*arguments)
        given = list(leaves(arguments))
        form = tuple(own.shape if isinstance(own, Tensor) else own for own in given)
        with _ONE_AT_A_TIME:
            if form not in self._records and not self._recorded(form, function, arguments):
                return self._rehearse(form, function, arguments)
            graph, slots, result = self._records[form]
            for slot, own in zip(slots, (own for own in given if isinstance(own, Tensor)), strict=True):
                slot.copy_(own)
            graph.replay()
            return copy.deepcopy(result)

    def _rehearse[Result](self, form: Hashable, function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        """A plain call, in which libraries make their plans. They keep them by stream and by thread."""
        if self._large:
            self._records.clear()
        if len(self._records) < _MOST_RECORDS:
            self._rehearsed.add((threading.get_native_id(), form))
        self._stream = self._stream or torch.cuda.Stream(self._device)
        self._stream.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.stream(self._stream):
            result = function(*arguments)
        self._stream.synchronize()
        return result

    def _recorded(self, form: Hashable, function: Callable[..., Any], arguments: tuple[Any, ...]) -> bool:
        if (threading.get_native_id(), form) not in self._rehearsed or len(self._records) >= _MOST_RECORDS:
            return False
        graph, arguments = torch.cuda.CUDAGraph(), copy.deepcopy(arguments)
        slots = [own for own in leaves(arguments) if isinstance(own, Tensor)]
        pool = next((other.graph.pool() for other in self._records.values()), None)
        try:
            # The outer block puts the stream back even if the recording fails.
            with torch.cuda.stream(self._stream), torch.cuda.graph(graph, pool, self._stream, "thread_local"):
                result = function(*arguments)
        except RuntimeError as error:  # Recording runs nothing, so nothing has changed.
            warnings.warn(f"this is slower, since CUDA could not record it: {error}", stacklevel=3)
            self.enabled, self._records = False, {}
        else:
            self._records[form] = _Record(graph, slots, result)
        return self.enabled
