"""Our side: the engine's step and the pipeline's call, as training and serving run them."""

import sys
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save_file

import inkmill
from benchmarks.contestant import Stopwatch
from inkmill import config, images, recipes
from inkmill.datasets.prepare import prepare
from inkmill.engine.device import Compute, dedicate_process
from inkmill.engine.team import Team
from inkmill.engine.trainer import Trainer
from inkmill.networks.layers import he_init
from inkmill.networks.vgg import Vgg


def _work(name: str, scratch: Path, compute: Compute, precision: str) -> Callable[[], object]:
    photos, art = (prepare(scratch / "pictures" / domain, scratch / domain) for domain in ("photos", "art"))
    vgg = Vgg()
    he_init(vgg)  # Random on both sides: timing needs no download.
    save_file(vgg.state_dict(), scratch / "vgg.safetensors")
    recipe = recipes.build(config.resolve(*config.gather("paper")), photos, art, scratch / "vgg.safetensors", compute)
    if name == "missgan-train":
        dedicate_process()
        return Trainer(recipe, Team()).step
    with torch.no_grad():
        recipe.export(recipe.model, scratch / "bundle", {})
    illustrator = inkmill.load(scratch / "bundle", precision=precision)
    photo, code = images.decode(scratch / "pictures" / "photos" / "0.jpg"), illustrator.code(seed=0)
    return lambda: illustrator.illustrate(photo, latent=code)


if __name__ == "__main__":
    name, scratch, precision = sys.argv[1:]
    stopwatch, compute = Stopwatch(), Compute.choose(precision=precision)
    stopwatch.facts["compute"] = str(compute)
    work = _work(name, Path(scratch), compute, precision)
    while True:
        stopwatch.lap()
        work()
