"""The cast and the stages, on the engine alone."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import inkmill
from inkmill import InkmillError, bundle, images, state_dicts
from inkmill.datasets.prepare import prepare
from inkmill.engine import chain, checkpoint, stages
from inkmill.engine.folder import RunFolder
from inkmill.engine.team import Team
from inkmill.engine.trainer import Trainer
from inkmill.labels import drawings, lines
from inkmill.networks.characters import CharacterModel
from tests.support import TINY_PAPER, creature, doodle, write_creatures
from tests.test_engine import after, events


def model_of(folder, stage=None):
    return bundle.read(folder.of_stage(stage or stages.endings(folder)[-1]["stage"]).last, CharacterModel)[1]


def test_paper_is_the_papers(make_stages):
    keys = make_stages("paper", "label=colors")[0]
    assert keys.widths == (512, 512, 512, 512, 512, 256, 128)
    assert (keys.batch, keys.palette, keys.space, keys.weights.r1) == (16, "prismacolor:73", "rgb", 10)
    recipe = make_stages(*TINY_PAPER)[1]("generator")
    assert {phase.name: phase.every for phase in recipe.phases} == {
        "critics": 1,
        "r1": 16,
        "generator": 1,
        "path_length": 4,
    }
    rates = {name: optimizer.rate for name, optimizer in recipe.optimizers.items()}
    assert rates == pytest.approx({"generator": 0.002 * 4 / 5, "critics": 0.002 * 16 / 17})


def test_the_label_critic_sends_no_gradient_through_the_image(make_stages):
    def reached(*overrides):
        recipe = make_stages(*TINY_PAPER, *overrides)[1]("generator")
        trainer = Trainer(recipe, Team())
        phase = next(phase for phase in recipe.phases if phase.name == "generator")
        trainer.gradients(phase, trainer.batches(), recipe.weights(0))
        return {name.split(".")[0] for name, tensor in recipe.model.named_parameters() if tensor.grad.any()}

    trunk = {"mapping", "constant", "convs"}
    assert reached("weights.adversarial=0") == trunk | {"to_label"}
    assert reached("weights.pair=0", "weights.feature_matching=0") == trunk | {"to_image"}


@pytest.mark.parametrize("name", ["sketch", "colors", "flats"])
def test_later_phases_leave_the_generator_unchanged(name, character_runs):
    first, last = (model_of(character_runs[name], stage) for stage in ("generator", None))
    assert state_dicts.digest(first.generator.state_dict()) == state_dicts.digest(last.generator.state_dict())
    assert set(last.encoders) == {"image"} | ({"sketch", "colors"} if name == "flats" else {name})


def test_phase_2_trains_every_encoder_with_the_papers_terms(make_stages, character_runs):
    recipe = make_stages(*TINY_PAPER)[1]("encoders", character_runs["sketch"].of_stage("generator").last)
    before = [state_dicts.digest(net.state_dict()) for net in (recipe.generator, *recipe.networks.values())]
    figures = Trainer(recipe, Team()).step()
    later = [state_dicts.digest(net.state_dict()) for net in (recipe.generator, *recipe.networks.values())]
    assert [a == b for a, b in zip(before, later, strict=True)] == [True, False, False]
    terms = ("cross_entropy", "dice", "lpips", "mse", "gradient")
    assert figures.keys() == {f"{name}/{term}" for name in ("image", "sketch") for term in terms}


def test_augmentation_follows_the_critic_and_is_capped(make_stages):
    recipe = make_stages(*TINY_PAPER, "augment_images=16")[1]("generator")
    seen = []
    for confidence in (1, 1, 1, 1, 1, 0, 0, 0, 0):
        recipe.phases[0].after({"confidence": torch.tensor(float(confidence))}, torch.tensor(True))
        seen.append(recipe.objective.gauges.augmentation.item())
    assert seen == pytest.approx([0.25, 0.5, 0.75, 0.8, 0.8, 0.55, 0.3, 0.05, 0])


@pytest.mark.parametrize(
    "settings", [["smoke"], [*TINY_PAPER, "augment_target=0", "augment_images=16"]], ids=lambda settings: settings[0]
)
def test_a_run_resumed_in_every_stage_is_bit_for_bit_the_unbroken_one(settings, make_stages, tmp_path):
    keys, build = make_stages(*settings, "steps=6")
    whole, broken = RunFolder(tmp_path / "a"), RunFolder(tmp_path / "b")
    chain.run(keys, build, whole)
    while len(stages.completed(keys, broken)) < len(keys.stages):
        chain.run(keys, build, broken, after(4))
    assert {event["stage"] for event in events(broken, "start") if event["step"]} == set(keys.stages)
    for stage in keys.stages:
        ours, theirs = (checkpoint.newest_whole(folder.of_stage(stage)).state for folder in (broken, whole))
        assert state_dicts.digest(ours) == state_dicts.digest(theirs)
    assert stages.endings(broken)[-1]["total"]["step"] == 6 * len(keys.stages)


def test_a_larger_budget_trains_every_stage_on_upon_the_new_generator(make_stages, character_runs, tmp_path):
    folder = RunFolder(shutil.copytree(character_runs["sketch"].path, tmp_path / "run"))
    chain.run(*make_stages(*TINY_PAPER, "steps=7"), folder)
    assert [event["step"] for event in events(folder, "start")] == [0, 0, 5, 5]
    new, last, old = (
        state_dicts.digest(model.generator.state_dict())
        for model in (model_of(folder, "generator"), model_of(folder), model_of(character_runs["sketch"]))
    )
    assert new == last != old


@pytest.mark.parametrize("stage", ["generator", "finisher"])
def test_the_default_trains_in_bfloat16_as_in_float32(stage, make_stages, character_runs):
    former = character_runs["flats"].of_stage("encoders").last if stage == "finisher" else None
    builds = (make_stages("smoke", "batch=2", f"precision={name}")[1] for name in ("float32", "bfloat16"))
    wide, narrow = (Trainer(build(stage, former), Team()).step() for build in builds)
    terms = [name for name in wide if not name.endswith("gradient")]
    assert [narrow[name] for name in terms] == pytest.approx([wide[name] for name in terms], rel=0.1, abs=0.05)


def test_init_hands_the_default_on_and_takes_the_new_casts_colours(make_stages, character_bundles, datasets):
    source = character_bundles["flats"]
    theirs = inkmill.load(source, device="cpu").model.generator
    recipe = make_stages("smoke", "seed=1", init=source, data=datasets[0])[1]("generator")
    assert state_dicts.digest(recipe.model.convs.state_dict()) == state_dicts.digest(theirs.convs.state_dict())
    assert torch.equal(recipe.critics[1][0].weight, bundle.read_critic(source)["1.0.weight"])
    assert not torch.allclose(recipe.model.palette_mean, theirs.palette_mean, atol=0.1)


def test_minutes_are_shared_among_the_stages(make_stages):
    keys = make_stages("smoke", "minutes=10")[0]
    assert sum(keys.of_stage(stage).minutes for stage in keys.stages) == pytest.approx(10)


def test_init_hands_over_generator_critic_and_encoders_even_if_alpha_goes(make_stages, character_bundles, datasets):
    source = character_bundles["sketch"]
    theirs = inkmill.load(source, device="cpu").model
    build = make_stages(*TINY_PAPER, "seed=1", "label=colors", init=source, data=datasets[0])[1]
    first = build("generator")
    assert torch.equal(first.model.convs[3].weight, theirs.generator.convs[3].weight)
    assert torch.equal(first.model.to_image[0].weight, theirs.generator.to_image[0].weight[:3])
    assert torch.equal(first.objective.image_critic.logit.weight, bundle.read_critic(source)["logit.weight"])
    encoders = make_stages(*TINY_PAPER, "seed=1", init=source)[1]("encoders", source).model
    assert state_dicts.digest(encoders.state_dict()) == state_dicts.digest(theirs.encoders.state_dict())


@pytest.mark.parametrize("count", [1, 3])
def test_a_few_opaque_pictures_train_and_come_back_opaque(count, make_stages, tmp_path):
    (tmp_path / "few").mkdir()
    for number in range(count):
        images.on_white(creature(number, (17, 31))).save(tmp_path / "few" / f"{number}.jpg")
    folder = RunFolder(tmp_path / "run")
    chain.run(*make_stages("smoke", "steps=2", data=prepare(tmp_path / "few", tmp_path / "set")), folder)
    assert not any(end["skipped_updates"] for end in stages.endings(folder))
    model = inkmill.load(folder.of_stage("finisher").last)
    assert {model.generate(**given).mode for given in ({}, {"sketch": doodle()}, {"image": creature(0)})} == {"RGB"}


def test_a_cast_is_fitted_padded_transparent_and_cached_by_recipe(make_stages):
    first, again, other = (make_stages("smoke", key)[1]("generator").cast for key in ("seed=0", "seed=1", "space=hsv"))
    assert first.folder == again.folder != other.folder
    alpha = np.asarray(first[0].picture)[..., 3]
    assert alpha.shape == (64, 64) and not alpha[:5].any() and alpha[40, 32] == 255


def test_own_labels_are_matched_by_stem_and_the_rest_count_only_for_the_image_critic(make_stages, tmp_path):
    (tmp_path / "mine").mkdir()
    doodle(size=(192, 160)).save(tmp_path / "mine" / "0.JPG")
    extra = prepare(write_creatures(tmp_path / "extra", 5, first_seed=50), tmp_path / "set")
    recipe = make_stages(*TINY_PAPER, "sketch=none", own={"sketch": tmp_path / "mine"}, unlabelled=extra)[1](
        "generator"
    )
    assert recipe.labelled == [0] and set(range(20, 25)) < set(recipe.cast.training)
    wanted = lines.fitted(drawings.read(images.decode(tmp_path / "mine" / "0.JPG")), 32)
    assert (np.asarray(recipe.cast[0].lines) == wanted).all()
    batch = recipe.batch(0, range(16))
    assert len(batch.pairs.unique(dim=0)) == 2 and len(batch.real.unique(dim=0)) > 8


def test_an_own_colour_map_replaces_the_computed_one(make_stages, tmp_path):
    (tmp_path / "mine").mkdir()
    Image.new("RGB", (96, 80), "#EE204D").save(tmp_path / "mine" / "0.png")
    cast = make_stages("smoke", "palette=crayola-64", own={"colors": tmp_path / "mine"})[1]("generator").cast
    assert cast.colour_map(cast[0]).getpixel((32, 40)) == (0xEE, 0x20, 0x4D, 255)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"other.png": doodle()}, "has a picture's stem"),
        ({"0.png": doodle()}, "0.png: it has another shape"),
        ({"0.png": Image.new("RGB", (96, 80))}, "0.png: the sketch is blank"),
        ({"0.png": doodle(), "0.jpg": doodle()}, "share a stem"),
    ],
)
def test_a_faulty_label_is_named(files, message, make_stages, tmp_path):
    for name, drawing in files.items():
        drawing.save(tmp_path / name)
    with pytest.raises(InkmillError, match=message):
        make_stages(own={"sketch": tmp_path})
