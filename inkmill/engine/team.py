"""The workers of one run. There is no DDP wrapper: it goes silently wrong on a GAN's passes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import torch
import torch.distributed as dist
from torch import Tensor


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> Self:
        """The default process group if there is one, or else a team of one."""
        return cls(dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else cls()

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, batch: int, micro_batch: int) -> list[range]:
        """This worker's samples of the global batch, in pieces of at most `micro_batch`."""
        mine = range(batch * self.rank // self.size, batch * (self.rank + 1) // self.size)
        return [mine[first : first + micro_batch] for first in range(0, len(mine), micro_batch)]

    def sum_(self, tensors: list[Tensor]) -> None:
        """Replace each tensor by its sum over the workers, in one all-reduce. All have one dense layout for it."""
        if self.size > 1:
            rows = [tensor.as_strided([tensor.numel()], [1]) for tensor in tensors]  # As they lie in memory.
            dist.all_reduce(flat := torch.cat(rows))
            torch._foreach_copy_(rows, flat.split([len(row) for row in rows]))

    def follow_(self, tensors: Iterable[Tensor]) -> None:
        """Replace each tensor by the leader's."""
        if self.size > 1:
            for tensor in tensors:
                dense = tensor.detach().contiguous()
                dist.broadcast(dense, 0)
                tensor.detach().copy_(dense)

    def gather(self, text: str) -> list[str]:
        texts = [text] * self.size
        if self.size > 1:
            dist.all_gather_object(texts, text)
        return texts
