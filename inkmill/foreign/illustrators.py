"""Checkpoints of the original MISS GAN, its GANILLA-style ablation and StarGAN v2."""

from pathlib import Path
from typing import Any

import torch

from inkmill.errors import InkmillError
from inkmill.foreign.states import Renames, State, fill, rename, state_of
from inkmill.networks.illustrators import MissGanArchitecture, MissGanModel
from inkmill.recipes.configs import MissGanGenerator

_BLOCK: Renames = [(r"conv1x1", "shortcut"), (r"\.fc\.", ".")]
_STARGAN_GENERATOR: Renames = [
    (r"^from_rgb", "stem"),
    (r"^(en|de)code\.", r"\1coder."),
    (r"^to_rgb\.0", "norm"),
    (r"^to_rgb\.2", "to_rgb"),
    *_BLOCK,
]
_MISSGAN_GENERATOR: Renames = [
    (r"^conv1", "stem"),
    (r"^conv2", "head.to_rgb"),
    (r"^layer(\d)\.(\d)", lambda m: f"encoder.{2 * (int(m[1]) - 1) + int(m[2])}"),
    (r"final_conv\.1", "merge"),
    (r"shortcut\.0", "shortcut"),
    (r"^fpn\.P2_2", "head.conv"),
    (r"^fpn\.P(\d)_2", lambda m: f"decoder.{5 - int(m[1])}"),
    (r"^fpn\.P(\d)_1", lambda m: f"laterals.{4 - int(m[1])}"),
    *_BLOCK,
]


def to_model(content: Any, file: Path, generator: MissGanGenerator | None = None) -> MissGanModel:
    def refuse(reason: str) -> InkmillError:
        return InkmillError(
            f"{file} is not a MISS GAN, GANILLA-style or StarGAN v2 checkpoint: {reason}; give a *_nets_ema.ckpt file"
        )

    states = {name: state_of(content, name) for name in ("generator", "mapping_network", "style_encoder")}
    if missing := [name for name, state in states.items() if not state]:
        raise refuse(f"it has no {missing[0]}")
    if any(name.startswith("hpf") for name in states["generator"]):
        raise InkmillError(f"{file} is StarGAN v2's face variant, which is not supported; use one with --w_hpf 0")
    try:
        architecture = _architecture(states, generator)
        renames = _STARGAN_GENERATOR if architecture.generator == "stargan2" else _MISSGAN_GENERATOR
        # The original saves these layers and never runs them.
        unused = ("fpn.P5_1.", "fpn.P5_2.conv1x1.") if architecture.generator == "ganilla" else ("fpn.P5_1.",)
        used = {name: tensor for name, tensor in states["generator"].items() if not name.startswith(unused)}
        networks = {
            "generator": rename(used, renames),
            "mapping": rename(states["mapping_network"], [("^unshared", "heads")]),
            "style_encoder": reader_state(states["style_encoder"]),
        }
    except KeyError, ValueError, RuntimeError, IndexError:
        raise refuse("its tensors fit none of their networks") from None
    model = MissGanModel(architecture, artists=0)
    state = {f"{network}.{name}": tensor for network, own in networks.items() for name, tensor in own.items()}
    state["named_styles"] = model.named_styles
    return fill(model, state, refuse)


def reader_state(state: State) -> State:
    """A style encoder's tensors, or a critic's, under the names of `stargan.Reader`."""
    state = rename(state, [(r"^(shared|main)\.", ""), *_BLOCK])
    blocks = sum(name.endswith("conv1.weight") for name in state)
    # The original numbers its layers in a row: stem, blocks, LReLU, 4×4 conv, LReLU, and the critic's 1×1 conv.
    heads = [f"unshared.{domain}" for domain in range(_domains(state))] or [f"{blocks + 4}"]
    ours = {}
    for part in ("weight", "bias"):
        ours[f"stem.{part}"] = state.pop(f"0.{part}")
        ours[f"summary.{part}"] = state.pop(f"{blocks + 2}.{part}")
        ours[f"heads.{part}"] = torch.cat([state.pop(f"{head}.{part}") for head in heads])
    ours["heads.weight"] = ours["heads.weight"].flatten(1)[..., None, None]
    return ours | rename(state, [(r"^\d+", lambda m: f"blocks.{int(m[0]) - 1}")])


def _domains(state: State) -> int:
    return len({name.split(".")[1] for name in state if name.startswith("unshared.")})


def _architecture(states: dict[str, State], generator: MissGanGenerator | None) -> MissGanArchitecture:
    size = 2**14 // len(states["style_encoder"]["shared.0.weight"])
    found: MissGanGenerator = "stargan2" if "from_rgb.weight" in states["generator"] else "missgan"
    return MissGanArchitecture.model_validate(
        {"generator": generator or found, "size": size, "domains": _domains(states["mapping_network"])}
    )
