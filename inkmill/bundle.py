"""A servable model: manifest.json and weights.safetensors. It holds no code and no training picture."""

from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from inkmill import storage, tensors
from inkmill.errors import InkmillError
from inkmill.networks import illustrators
from inkmill.networks.illustrators import Architecture, IllustratorModel

FORMAT = 1
WEIGHTS = "weights.safetensors"


class Preprocessing(BaseModel, frozen=True, extra="forbid"):
    colour_space: Literal["sRGB"] = "sRGB"
    background: Literal["white"] = "white"
    value_range: tuple[Literal[-1], Literal[1]] = (-1, 1)


class Manifest(BaseModel, frozen=True, extra="forbid"):
    format: Literal[1]
    kind: Literal["illustrator"]
    architecture: Architecture
    preprocessing: Preprocessing
    styles: list[str]
    weights_digest: str
    provenance: dict[str, Any]


def write(folder: Path, model: IllustratorModel, styles: list[str], provenance: dict[str, Any]) -> Manifest:
    weights = tensors.storable(model.state_dict())
    if broken := [name for name, tensor in weights.items() if not tensor.isfinite().all()]:
        raise InkmillError(f"the tensor {broken[0]} is not finite, so the model cannot draw; use an earlier checkpoint")
    manifest = Manifest(
        format=1,
        kind="illustrator",
        architecture=model.architecture,
        preprocessing=Preprocessing(),
        styles=styles,
        weights_digest=tensors.digest(weights),
        provenance=provenance | {"inkmill": version("inkmill"), "torch": str(torch.__version__)},
    )
    with storage.whole_folder(folder) as partial:
        (partial / WEIGHTS).write_bytes(save(weights))
        storage.write_manifest(partial, manifest)
    return manifest


def read(folder: Path) -> tuple[Manifest, IllustratorModel]:
    """The model on the CPU. A missing, extra or altered tensor is refused."""
    manifest = storage.read_manifest(folder, Manifest, FORMAT, "model bundle")

    def refuse(reason: str) -> InkmillError:
        return InkmillError(f"the bundle {folder} is damaged: {reason}; copy or download it again")

    try:
        weights = load_file(folder / WEIGHTS)
    except OSError, SafetensorError:
        raise refuse(f"{WEIGHTS} is missing or cut short") from None
    with torch.device("meta"):
        model = illustrators.build(manifest.architecture, len(manifest.styles))
    if misfit := tensors.misfit(weights, model.state_dict()):
        raise refuse(misfit)
    if tensors.digest(weights) != manifest.weights_digest:
        raise refuse("its weights do not match their hash")
    # Copies, since the tensors are mapped from a file that may change while the model is in use.
    model.load_state_dict({name: tensor.clone() for name, tensor in weights.items()}, assign=True)
    return manifest, model.requires_grad_(False)
