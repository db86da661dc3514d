"""A servable model: manifest.json and weights.safetensors. It holds no code and no training picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import torch
from pydantic import BaseModel, Field, model_validator
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from inkmill import state_dicts, storage
from inkmill.errors import InkmillError
from inkmill.located import WEIGHTS
from inkmill.networks import illustrators, sketchers
from inkmill.networks.characters import CharacterArchitecture, CharacterModel
from inkmill.networks.illustrators import IllustratorModel, MissGanArchitecture, QuickArchitecture
from inkmill.networks.sketchers import Sketcher, SketcherArchitecture
from inkmill.places import Place
from inkmill.recipes.configs import Space
from inkmill.version import __version__

FORMAT = 1
CRITIC = "critic.safetensors"

type Model = IllustratorModel | CharacterModel | Sketcher
type Architecture = MissGanArchitecture | QuickArchitecture | CharacterArchitecture | SketcherArchitecture

_KINDS: dict[type, str] = {IllustratorModel: "illustrator", CharacterModel: "characters", Sketcher: "sketcher"}
_USES = {
    "illustrator": "an illustrator, for `inkmill illustrate`",
    "characters": "a character model, for `inkmill generate`",
    "sketcher": "a sketch extractor, for `inkmill label --sketch`",
}


class Preprocessing(BaseModel, frozen=True, extra="forbid"):
    colour_space: Literal["sRGB"] = "sRGB"
    background: Literal["white"] = "white"
    value_range: tuple[Literal[-1], Literal[1]] = (-1, 1)


class Manifest(BaseModel, frozen=True, extra="forbid"):
    format: Literal[1]
    kind: Literal["illustrator", "characters", "sketcher"]
    architecture: Annotated[Architecture, Field(discriminator="family")]
    preprocessing: Preprocessing
    styles: list[str] = []
    palette: Annotated[list[Annotated[str, Field(pattern="^#[0-9A-F]{6}$")]], Field(max_length=256)] = []
    space: Space = "rgb"  # In which a pixel's nearest colour of the palette is found.
    weights_digest: str
    critic_digest: str | None = None
    provenance: dict[str, Any]

    @model_validator(mode="after")
    def _has_its_palette(self) -> Self:
        if "colors" in getattr(self.architecture, "encoders", ()) and not self.palette:
            raise ValueError("its palette is empty")
        return self


def _kind(model: Model) -> str:
    return next(kind for base, kind in _KINDS.items() if isinstance(model, base))


def write(
    folder: Place,
    model: Model,
    provenance: dict[str, Any],
    *,
    critic: dict[str, Tensor] | None = None,
    **details: Sequence[str],
) -> Manifest:
    """`details` are the manifest's `styles`, or its `palette` and `space`."""
    weights = state_dicts.storable(model.state_dict())
    if broken := [name for name, tensor in weights.items() if not tensor.isfinite().all()]:
        raise InkmillError(f"the tensor {broken[0]} is not finite, so the model cannot draw; use an earlier checkpoint")
    manifest = Manifest.model_validate(
        {"format": FORMAT, "kind": _kind(model), "architecture": model.architecture, "preprocessing": {}, **details}
        | {"weights_digest": state_dicts.digest(weights), "critic_digest": critic and state_dicts.digest(critic)}
        | {"provenance": provenance | {"inkmill": __version__, "torch": str(torch.__version__)}}
    )
    with storage.whole_folder(folder) as partial:
        (partial / WEIGHTS).write_bytes(save(weights))
        if critic:
            (partial / CRITIC).write_bytes(save(state_dicts.storable(critic)))
        storage.write_json(partial / storage.MANIFEST, manifest)
    return manifest


def read_manifest(folder: Path) -> Manifest:
    return storage.read_manifest(folder, Manifest, FORMAT, "model bundle")


def read[M: Model](folder: Path, wanted: type[M]) -> tuple[Manifest, M]:
    """The model on the CPU, if it is of the `wanted` class. A missing, extra or altered tensor is refused."""
    manifest = read_manifest(folder)
    with state_dicts.Unfilled():
        model = _build(manifest)
    if _kind(model) != manifest.kind:
        raise _damaged(folder, "its kind and its architecture disagree")
    if not isinstance(model, wanted):
        raise InkmillError(f"this model is {_USES[manifest.kind]}; give {_USES[_KINDS[wanted]].split(',')[0]}", "model")
    weights = _load(folder, WEIGHTS)
    if misfit := state_dicts.misfit(weights, model.state_dict()):
        raise _damaged(folder, misfit)
    if state_dicts.digest(weights) != manifest.weights_digest:
        raise _damaged(folder, "its weights do not match their hash")
    # Copies, since the tensors are mapped from a file that may change while the model is in use.
    model.load_state_dict({name: tensor.clone() for name, tensor in weights.items()}, assign=True)
    model.requires_grad_(False)
    return manifest, model


def read_critic(folder: Path) -> dict[str, Tensor] | None:
    """A character model's image critic. Only training from this model needs it, so it may have been removed."""
    digest = read_manifest(folder).critic_digest
    if not (digest and (folder / CRITIC).exists()):
        return None
    critic = {name: tensor.clone() for name, tensor in _load(folder, CRITIC).items()}
    if state_dicts.digest(critic) != digest:
        raise _damaged(folder, "its critic does not match its hash")
    return critic


def _build(manifest: Manifest) -> Model:
    match manifest.architecture:
        case CharacterArchitecture() as architecture:
            return CharacterModel(architecture)
        case SketcherArchitecture(family=family):
            return sketchers.Hed() if family == "hed" else sketchers.PhotoSketch()
        case architecture:
            return illustrators.build(architecture, len(manifest.styles))


def _load(folder: Path, name: str) -> dict[str, Tensor]:
    try:
        return load_file(folder / name)
    except OSError, SafetensorError:
        raise _damaged(folder, f"{name} is missing or cut short") from None


def _damaged(folder: Path, reason: str) -> InkmillError:
    return InkmillError(f"the bundle {folder} is damaged: {reason}; copy or download it again")
