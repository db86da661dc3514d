"""`--init`: a run takes its networks' shapes, and their first weights, from another model."""

import shutil
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from inkmill import bundle, storage
from inkmill.errors import InkmillError
from inkmill.networks.characters import CharacterModel
from inkmill.networks.drafter import DraftShape
from inkmill.networks.illustrators import IllustratorModel
from inkmill.places import Place
from inkmill.recipes.configs import Kind, generator_widths


def shape_keys(folder: Path, kind: Kind) -> dict[str, Any]:
    """The config keys that build networks like this model's."""
    if kind == "illustrator":
        keys = bundle.read(folder, IllustratorModel)[1].architecture.model_dump()
        if keys.pop("domains", 2) != 2 or (keys["size"] < 64 and keys["family"] == "missgan"):
            raise InkmillError(
                "no recipe trains the networks of the --init model; give one of two domains and 64 px or more"
            )
        return {"recipe": keys.pop("family"), **keys}
    architecture = bundle.read(folder, CharacterModel)[1].architecture
    shape, finisher = architecture.generator, architecture.finisher
    keys = {"size": architecture.size, "width": shape.widths[0], "latent": shape.latent}
    if isinstance(shape, DraftShape):
        return (
            keys
            | {"recipe": "flats", "draft_size": shape.size}
            | ({"finisher_width": finisher.width} if finisher else {})
        )
    keys["mapping_layers"] = shape.mapping_layers
    fitting = [
        times for times in (2, 1, 3, 4) if generator_widths(shape.size, keys["width"], 32 * times) == shape.widths
    ]
    if not fitting or shape.size > 512:
        raise InkmillError("no recipe trains the networks of the --init model; give a finished one of up to 512 px")
    return {"recipe": "semanticgan", "multiplier": fitting[0], **keys}


def reshaped(preset: Mapping[str, Any], keys: Mapping[str, Any], given: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The preset with a model's shape `keys`, which no layer that the user has `given` may contradict."""
    for layer, key in product(({"recipe": preset.get("recipe", keys["recipe"])}, *given), keys):
        if str(layer.get(key, keys[key])) != str(keys[key]):
            mend = "leave out --preset" if key == "recipe" else f"leave out {key}"
            raise InkmillError(f"the --init model has {key}={keys[key]}, not {layer[key]}; {mend}, or --init")
    needs = {"sketch": "default"} if keys["recipe"] == "semanticgan" else {}
    return {**(preset or needs), **keys}


def keep(source: Path, copy: Place) -> None:
    """Later stages and resumes read a copy, which neither a new version nor a cleared cache can change."""
    with storage.whole_folder(copy) as partial:
        for name in (storage.MANIFEST, bundle.WEIGHTS, bundle.CRITIC):
            if (source / name).exists():
                shutil.copyfile(source / name, partial / name)
