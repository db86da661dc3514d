"""The recipes that the engine trains."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inkmill import transfer
from inkmill.places import Place

if TYPE_CHECKING:
    from inkmill.engine.device import Compute
    from inkmill.engine.recipe import Recipe
    from inkmill.recipes.configs import RecipeConfig


@dataclass(frozen=True)
class Materials:
    """What a run reads."""

    data: tuple[Place, ...]  # An illustrator's prepared photos and art, or a character model's cast.
    vgg: Place | None = None  # Its weights, where the config needs them.
    init: Place | None = None  # A bundle to start from.


def build(
    config: RecipeConfig, materials: Materials, compute: Compute, stage: str = "", former: Path | None = None
) -> Recipe[Any, Any]:
    """The recipe of one of the config's stages. `former` is the bundle of the stage before."""
    import torch

    config = config.of_stage(stage)
    vgg, init = (transfer.cached(own) if own else None for own in (materials.vgg, materials.init))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        if config.recipe == "missgan" or config.recipe == "quick":
            from inkmill.datasets.dataset import Dataset
            from inkmill.recipes.missgan import MissGanRecipe
            from inkmill.recipes.quick import QuickRecipe

            photos, art = map(Dataset, materials.data)
            if config.recipe == "missgan":
                return MissGanRecipe(config, photos, art, vgg, init, compute)
            return QuickRecipe(config, photos, art, vgg, init, compute)

        from inkmill.datasets.cast import Cast
        from inkmill.recipes.characters import draft, encoders, finisher, generator

        cast = Cast(*materials.data)
        if former is None:
            if config.recipe == "flats":
                return draft.DraftStage(config, cast, init, compute)
            return generator.GeneratorStage(config, cast, init, compute)
        if stage == "finisher" and config.recipe == "flats":
            return finisher.FinisherStage(config, cast, former, init, compute)
        return encoders.EncoderStage(config, cast, former, init, vgg, compute)
