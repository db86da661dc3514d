"""Checkpoints of SemanticGAN: the averaged generator and, where there is one, the image critic."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from inkmill.errors import InkmillError
from inkmill.foreign.states import Renames, State, fill, rename, state_of
from inkmill.networks.characters import CharacterArchitecture, CharacterModel
from inkmill.networks.stylegan import Generator, Shape
from inkmill.networks.stylegan_critics import ImageCritic

_GENERATOR: Renames = [
    (r"^style\.(\d+)", lambda m: f"mapping.{int(m[1]) - 1}"),
    (r"^input\.input", "constant"),
    (r"^(convs|to_rgbs|to_segs)\.(\d+)", lambda m: f"{m[1]}.{int(m[2]) + 1}"),
    (r"^(conv|to_rgb|to_seg)1", r"\1s.0"),
    ("^to_rgbs", "to_image"),
    ("^to_segs", "to_label"),
    (r"\.(conv|activate)\.", "."),
    ("modulation", "style"),
    (r"noise\.weight", "noise_gain"),
]
_CRITIC: Renames = [
    (r"skip\.1\.weight", "shortcut"),
    (r"^convs\.0\.\d", "stem"),
    (r"^convs\.(\d+)", lambda m: f"blocks.{int(m[1]) - 1}"),
    (r"(conv\d?)\.\d\.", r"\1."),
    ("^final_conv", "summary"),
    (r"^final_linear\.0", "hidden"),
    (r"^final_linear\.1", "logit"),
]


def to_model(content: Any, file: Path) -> tuple[CharacterModel, State | None]:
    """The model, and its critic's tensors. A greyscale model becomes an RGB one that draws grey."""

    def refuse(reason: str) -> InkmillError:
        return InkmillError(f"{file} is not a SemanticGAN checkpoint: {reason}; give a file from its ckpt folder")

    try:
        generator = _generator(rename(_learned(state_of(content, "g_ema")), _GENERATOR), refuse)
        critic = rename(_learned(state_of(content, "d_img")), _CRITIC)
        if critic:
            if (stem := critic["stem.weight"]).shape[1] == 1:  # Three inputs are scaled by 1/√3, and add up.
                critic["stem.weight"] = stem.repeat(1, 3, 1, 1) / 3**0.5
            fill(ImageCritic(generator.shape), critic, refuse)
    except KeyError, ValueError, RuntimeError, IndexError:
        raise refuse("its tensors fit none of its networks") from None
    generator.find_centre()
    return CharacterModel(CharacterArchitecture(generator=generator.shape), generator=generator), critic or None


def _learned(state: State) -> State:
    """Without the blur's fixed kernels."""
    return {name: tensor for name, tensor in state.items() if not name.endswith(".kernel")}


def _generator(state: State, refuse: Callable[[str], Exception]) -> Generator:
    def count(prefix: str) -> int:
        return len({name.split(".")[1] for name in state if name.startswith(prefix)})

    maps = [state.pop(f"noises.noise_{number}") for number in range(count("convs."))]
    for name, tensor in state.items():
        if name.startswith("to_") and "style" not in name:
            tensor = tensor.flatten() if name.endswith("bias") else tensor.flatten(2)[0]
            state[name] = torch.cat([tensor] * 3) if name.startswith("to_image") and len(tensor) == 1 else tensor
        elif tensor.dim() == 5:
            state[name] = tensor[0]
    shape = Shape(
        widths=tuple(state[f"to_image.{level}.weight"].shape[1] for level in range(count("to_image."))),
        latent=len(state["mapping.0.weight"]),
        mapping_layers=count("mapping."),
        channels=3,
        classes=len(state.get("to_label.0.bias", ())),
    )
    extras = {"noise": torch.cat([noise.flatten(1) for noise in maps], dim=1), "centre": torch.zeros(shape.latent)}
    return fill(Generator(shape), state | extras, refuse)
