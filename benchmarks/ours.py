"""Our side: the engine's step and the pipeline's call, as training and serving run them."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save_file

from benchmarks import material
from benchmarks.arithmetic import Operations, convolution_gflops
from benchmarks.contestant import Stopwatch
from inkmill import bundle, config, images, recipes
from inkmill.datasets import labelling
from inkmill.datasets.prepare import prepare
from inkmill.engine.device import Compute
from inkmill.engine.team import Team
from inkmill.engine.trainer import Trainer
from inkmill.heap import dedicate_process
from inkmill.labels.colour_maps import ColourMapper
from inkmill.locate import locate
from inkmill.networks.characters import CharacterArchitecture, CharacterModel
from inkmill.networks.layers import he_init
from inkmill.networks.stylegan import Shape
from inkmill.networks.vgg import Vgg
from inkmill.pipelines.generate import Characters
from inkmill.pipelines.illustrate import Illustrator
from inkmill.pipelines.refine import Refinement
from inkmill.pretrained import VGG_CONVS, find_vgg
from inkmill.recipes.configs import SemanticGanConfig

type Work = Callable[[], object]


def _missgan(name: str, scratch: Path, compute: Compute, precision: str) -> Work:
    data = tuple(prepare(scratch / "pictures" / domain, scratch / domain).folder for domain in ("photos", "art"))
    keys = config.resolve("illustrator", *config.gather("illustrator", "paper"))
    recipe = recipes.build(keys, recipes.Materials(data, find_vgg()), compute)
    if name == "missgan-train":
        return Trainer(recipe, Team()).step
    with torch.no_grad():
        recipe.export(recipe.model, scratch / "bundle", {})
    illustrator = Illustrator(locate(scratch / "bundle"), precision=precision)
    photo, code = images.decode(scratch / "pictures" / "photos" / "0.jpg"), illustrator.code(seed=0)
    return lambda: illustrator.illustrate(photo, latent=code)


def _phase_1(name: str, scratch: Path, compute: Compute) -> Work:
    batch, labelled = material.batch_for(compute.device.type), name == "semanticgan-train"
    keys = SemanticGanConfig(
        label="colors" if labelled else None, batch=batch, palette=f"prismacolor:{material.LABELS}"
    )
    cast = labelling.label(keys, prepare(scratch / "pictures" / "art", scratch / "art"))
    trainer = Trainer(recipes.build(keys, recipes.Materials((cast.folder,)), compute, "generator"), Team())
    if not labelled:
        trainer.recipe.phases = [phase for phase in trainer.recipe.phases if phase.every == 1]
    numbers = material.step_numbers(compute.device.type)

    def step() -> None:
        trainer.steps = next(numbers)
        trainer.step()

    return step


def _drawing(name: str, scratch: Path, precision: str) -> Work:
    keys, refines = SemanticGanConfig(), name == "refine"
    shape = Shape(widths=keys.widths, latent=512, mapping_layers=8, channels=3, classes=material.LABELS * refines)
    architecture = CharacterArchitecture(generator=shape, encoders=("image",) * refines)
    bundle.write(scratch / "bundle", CharacterModel(architecture), {})
    characters = Characters(locate(scratch / "bundle"), precision=precision)
    if not refines:
        return characters.generate
    plan = characters.plan(characters.read(image=scratch / "pictures" / "art" / "0.jpg"))
    return Refinement(characters, plan, 1000, "reconstruction").step


def _work(name: str, scratch: Path, compute: Compute, precision: str) -> Work:
    dedicate_process()  # As workers, replicas and `inkmill generate` do.
    os.environ |= {"INKMILL_HOME": str(scratch / "home"), "INKMILL_VGG": str(scratch / "vgg.safetensors")}
    vgg = Vgg(max(VGG_CONVS))
    he_init(vgg)  # Random on both sides: timing needs no download.
    save_file(vgg.state_dict(), os.environ["INKMILL_VGG"])
    if name == "colour-map":
        pixels, palette = material.colour_map_inputs(scratch)
        return lambda: ColourMapper(palette).indices(pixels)
    if name.startswith("missgan"):
        return _missgan(name, scratch, compute, precision)
    return _phase_1(name, scratch, compute) if name.endswith("train") else _drawing(name, scratch, precision)


if __name__ == "__main__":
    name, scratch, precision = sys.argv[1:]
    stopwatch, compute = Stopwatch(), Compute.choose(precision=precision, trains=name.endswith("train"))
    stopwatch.facts["compute"] = str(compute)
    work = _work(name, Path(scratch), compute, precision)
    stopwatch.facts["convolution_gflops"] = convolution_gflops(compute)
    stopwatch.lap()
    with Operations() as counted:  # The first lap is a warm-up.
        work()
    stopwatch.facts["gflop"] = counted.flop / 1e9
    while True:
        stopwatch.lap()
        work()
