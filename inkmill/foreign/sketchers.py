"""The weights of HED (in the layout of `ControlNetHED.pth`) and of PhotoSketch (`latest_net_G.pth`)."""

from pathlib import Path
from typing import Any

from inkmill.errors import InkmillError
from inkmill.foreign.states import Renames, fill, rename, state_of
from inkmill.networks.sketchers import Hed, PhotoSketch, Sketcher

_HED: Renames = [
    ("^norm$", "mean"),
    (r"^block(\d)\.convs", lambda m: f"blocks.{int(m[1]) - 1}"),
    (r"^block(\d)\.projection", lambda m: f"sides.{int(m[1]) - 1}"),
]
# The original numbers its layers in a row, with their paddings, ReLUs and dropouts.
_CONVS = {1: "down.0", 4: "down.1", 7: "down.2", 19: "up.0", 22: "up.1"}
_PHOTOSKETCH: Renames = [
    (r"^model\.1(\d)\.conv_block\.([12])", lambda m: f"residual.{2 * int(m[1])}.{int(m[2]) - 1}"),
    (r"^model\.1(\d)\.conv_block\.([67])", lambda m: f"residual.{2 * int(m[1]) + 1}.{int(m[2]) - 6}"),
    (r"^model\.26\.", "to_grey."),
    *((rf"^model\.{index + part}\.", f"{name}.{part}.") for index, name in _CONVS.items() for part in (0, 1)),
]


def to_model(content: Any, file: Path) -> Sketcher:
    def refuse(reason: str) -> InkmillError:
        return InkmillError(
            f"{file} holds neither HED nor PhotoSketch: {reason}; give ControlNetHED.pth or latest_net_G.pth"
        )

    state = state_of(content)
    if "norm" in state:
        return fill(Hed(), rename(state, _HED), refuse)
    # PhotoSketch never uses its running statistics.
    used = {name: tensor for name, tensor in state.items() if not name.endswith(("_mean", "_var", "_tracked"))}
    return fill(PhotoSketch(), rename(used, _PHOTOSKETCH), refuse)
