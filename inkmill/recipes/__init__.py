"""The recipes that the engine trains."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inkmill.datasets.dataset import Dataset
    from inkmill.engine.device import Compute
    from inkmill.engine.recipe import Recipe
    from inkmill.recipes.configs import IllustratorConfig


def build(
    config: IllustratorConfig, photos: Dataset, art: Dataset, vgg: Path | None, compute: Compute
) -> Recipe[Any, Any]:
    """`vgg` is the file that `inkmill.pretrained.find_vgg` gives, where the config needs one."""
    import torch

    from inkmill.recipes.missgan import MissGanRecipe
    from inkmill.recipes.quick import QuickRecipe

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        if config.recipe == "missgan":
            return MissGanRecipe(config, photos, art, vgg, compute)
        return QuickRecipe(config, photos, art, vgg, compute)
