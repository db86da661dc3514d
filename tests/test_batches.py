"""A batch gives each request what it would get alone."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import inkmill
from inkmill import InkmillError, images
from serving.batches import Batches, Job
from tests.support import encoded, picture, psnr
from tests.test_generate import GIVEN


def test_photos_of_several_sizes_and_styles_are_drawn_together_and_no_bad_one_fails_another(smoke_bundle):
    model, passes = inkmill.load(smoke_bundle), []
    photos = [encoded(picture(seed, size)) for seed, size in enumerate([(80, 64), (64, 80), (80, 64), (80, 64)])]
    alone = [model.illustrate(photo, seed=seed, strength=seed / 3) for seed, photo in enumerate(photos)]
    good = [
        partial(model.set_up, photo, model.code(seed=seed), seed / 3, None, None) for seed, photo in enumerate(photos)
    ]
    model.model.generator.register_forward_hook(lambda _, inputs, __: passes.append(len(inputs[0])))
    assert len(Batches(1).answer([Job(model, own) for own in good])) == 4 and sorted(passes) == [1, 2]

    unreadable = partial(model.set_up, b"junk", model.code(), 1, None, None)
    overflowing = partial(replace, good[2](), code=np.full_like(model.code(), np.nan))
    misshapen = partial(replace, good[2](), code=np.zeros(3, np.float32))
    first, second, third, *answers = Batches(2).answer(
        [Job(model, own) for own in (unreadable, overflowing, misshapen, *good)]
    )
    assert (first.field, second.field) == ("photo", "model") and not isinstance(third, bytes | InkmillError)
    assert min(psnr(images.decode(png), own) for png, own in zip(answers, alone, strict=True)) > 40


@pytest.mark.parametrize("name", ["flats", "sketch"])
def test_characters_from_every_kind_of_input_are_drawn_together(name, character_bundles):
    model = inkmill.load(character_bundles[name], precision="float32" if name == "sketch" else "auto")
    ways = [{}, *({key: own} for key, own in GIVEN.items() if key in model.describe()["inputs"])]
    plans = [model.plan(model.read(**given), seed=seed) for seed, given in enumerate(ways)]
    plans.append(model.refine(plans[1], 2))
    assert min(psnr(own, model.draw([plan])[0]) for plan, own in zip(plans, model.draw(plans), strict=True)) > 40


def test_in_bfloat16_the_papers_networks_draw_each_picture_alone(character_bundles):
    model, passes = inkmill.load(character_bundles["sketch"], precision="bfloat16"), []
    model.model.generator.register_forward_hook(lambda _, inputs, __: passes.append(len(inputs[0])))
    answers = Batches(2).answer([Job(model, partial(model.plan, model.read(), seed=seed)) for seed in range(4)])
    assert passes == [1] * 4 and answers == [images.to_png(model.generate(seed=seed)) for seed in range(4)]
