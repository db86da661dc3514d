"""Loss scaling, on a CPU's float16."""

import pytest
import torch

from inkmill import state_dicts
from inkmill.engine.device import Compute
from inkmill.engine.team import Team
from inkmill.engine.trainer import Trainer
from inkmill.errors import DivergedError
from tests.support import NARROW, TINY_PAPER
from tests.toy import Toy


def toy(precision="float16", weight=1, **keys):
    recipe = Toy(**keys)
    recipe.compute = Compute.choose("cpu", precision)
    recipe.weights = lambda step: {"fake": weight, "r1": weight, "fooling": weight}
    return Trainer(recipe, Team())


def test_a_gradient_too_small_for_float16_survives():
    wide, narrow = (toy(precision, 2**-24).step()["critic/gradient"] for precision in ("float32", "float16"))
    assert narrow == pytest.approx(wide, rel=0.02) and 0 < wide < 1e-7


def test_an_overflow_skips_the_update_and_lowers_the_scale_without_ending_the_run():
    trainer = toy(weight=2000, patience_steps=1)
    before = state_dicts.digest(trainer.networks.state_dict())
    assert "critic/fake" not in trainer.step()
    assert state_dicts.digest(trainer.networks.state_dict()) == before
    last = [trainer.step() for _ in range(12)][-1]
    assert 1 < last["critic/loss_scale"] < 2**12 and "model/fooling" in last


def test_a_loss_that_is_not_finite_still_ends_the_run():
    trainer = toy(poisoned=lambda step, sample: True, patience_steps=3)
    with pytest.raises(DivergedError, match="3 times in a row"):
        [trainer.step() for _ in range(3)]


def test_the_scale_grows_again_and_is_resumed():
    first, second = toy(), toy()
    scales = [first.step()["model/loss_scale"] for _ in range(513)]
    second.restore(first.state())
    assert scales[-1] == 2 * scales[0] and second.step() == first.step()


def assert_same_gradients(build):
    """Those of the first update, from a scale that suits it."""
    wide, narrow = (Trainer(build(f"precision={name}"), Team()) for name in ("float32", "float16"))
    for scale in narrow._scales.values():
        scale.exponent.fill_(4)
    wanted, found = wide.step(), narrow.step()
    first = f"{wide.recipe.phases[0].name}/gradient"
    assert wanted.keys() < found.keys() and found[first] == pytest.approx(wanted[first], rel=0.1)


@pytest.mark.parametrize("settings", [("smoke",), ("ablation-e", *NARROW)], ids=lambda s: s[0])
def test_an_illustrator_trains_as_in_float32(settings, make_recipe):
    assert_same_gradients(lambda key: make_recipe(*settings, key))


@pytest.mark.parametrize(("name", "settings"), [("flats", ("smoke", "batch=2")), ("sketch", TINY_PAPER)])
def test_each_stage_of_a_character_model_does(name, settings, make_stages, character_runs):
    former = None
    for stage in make_stages(*settings)[0].stages:
        assert_same_gradients(lambda key: make_stages(*settings, key)[1](stage, former))  # noqa: B023
        former = character_runs[name].of_stage(stage).last


@pytest.mark.parametrize(
    ("capability", "training", "drawing"),
    [((6, 1), "float32", "float32"), ((7, 5), "float16", "float32"), ((8, 0), "bfloat16", "bfloat16")],
)
def test_each_generation_of_gpu_gets_its_precision(capability, training, drawing, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: capability)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: capability >= (8, 0))
    assert [str(Compute.choose("cuda", trains=own)) for own in (True, False)] == [
        f"cuda, {training}",
        f"cuda, {drawing}",
    ]
