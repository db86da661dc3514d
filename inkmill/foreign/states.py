"""State dicts from the original code, and their way into our networks."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor, nn

from inkmill import state_dicts

type State = dict[str, Tensor]
type Renames = list[tuple[str, str | Callable[[re.Match[str]], str]]]


def state_of(content: Any, network: str | None = None) -> State:
    """One network's tensors in a checkpoint, or those of a bare state dict. Empty, if there is no such thing."""
    state = content.get(network) if network and isinstance(content, Mapping) else None if network else content
    if not isinstance(state, Mapping) or not all(isinstance(tensor, Tensor) for tensor in state.values()):
        return {}
    return {str(name).removeprefix("module."): tensor.float() for name, tensor in state.items()}


def rename(state: State, renames: Renames) -> State:
    for pattern, replacement in renames:
        state = {re.sub(pattern, replacement, name): tensor for name, tensor in state.items()}
    return state


def fill[M: nn.Module](network: M, state: State, refuse: Callable[[str], Exception]) -> M:
    if misfit := state_dicts.misfit(state, network.state_dict()):
        raise refuse(misfit)
    network.load_state_dict(state)
    return network
