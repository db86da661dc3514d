"""A GPU runs ahead of Python only if a step neither reads a tensor on the host nor copies one from it."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from inkmill.engine.team import Team
from inkmill.engine.trainer import Trainer
from inkmill.losses import augment
from tests.support import TINY_PAPER, narrow_stargan

aten = torch.ops.aten


class NoHost(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        assert operator.overloadpacket not in (aten._local_scalar_dense, aten.lift_fresh, aten.nonzero, aten.bincount)
        return operator(*args, **kwargs or {})


def assert_stays_on_the_device(recipe):
    trainer = Trainer(recipe, Team())
    first, batches = trainer.step(), trainer.batches()
    trainer.steps = 0  # Every lazy phase is due.
    with NoHost():
        found = trainer.update(0, batches)
    assert [f"{phase}/{name}" for phase, terms in found.items() for name in terms] == list(first)


@pytest.mark.parametrize("settings", [("smoke", "weights.fourier=1"), ("ablation-e", "size=64")], ids=lambda s: s[0])
def test_an_illustrators_step(settings, make_recipe, monkeypatch):
    narrow_stargan(monkeypatch)
    assert_stays_on_the_device(make_recipe(*settings))


@pytest.mark.parametrize("settings", [("smoke",), TINY_PAPER], ids=lambda s: s[0])
def test_each_step_of_a_character_model(settings, make_stages, monkeypatch, tmp_path):
    monkeypatch.setattr(augment, "_idle", lambda amounts: False)  # As on a GPU.
    (keys, build), former = make_stages(*settings), None
    for stage in keys.stages:
        assert_stays_on_the_device(recipe := build(stage, former))
        with torch.no_grad():
            recipe.export(recipe.model, former := tmp_path / stage, {})
