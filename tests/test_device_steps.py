"""A step as a GPU takes it: recorded once, and then replayed without Python. A stand-in for CUDA's graphs does both."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from unittest.mock import MagicMock

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import inkmill
from inkmill import state_dicts
from inkmill.engine.replay import Replay
from inkmill.engine.team import Team
from inkmill.engine.trainer import Trainer
from inkmill.losses import augment
from inkmill.networks import convolve
from inkmill.pipelines.refine import Refinement
from tests.support import NARROW, TINY_PAPER, creature, doodle, picture

aten = torch.ops.aten


class Graph(TorchDispatchMode):
    """It repeats the operators that it saw, on the same memory. A real one cannot reach the host either."""

    def __init__(self):
        super().__init__()
        self.calls, self.replays = [], 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        assert operator.overloadpacket not in (aten._local_scalar_dense, aten.lift_fresh, aten.nonzero, aten.bincount)
        result = operator(*args, **kwargs or {})
        # In inference mode, `to` and `reshape` come whole, and may copy.
        views = operator.is_view and all(
            own.untyped_storage() is args[0].untyped_storage() for own in tree_leaves(result)
        )
        if not views and torch.Tag.inplace_view not in operator.tags:
            self.calls.append(tree_map_only(torch.Tensor, torch.detach, (operator, args, kwargs or {}, result)))
        return result

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        for operator, args, kwargs, result in self.calls if self.replays > 1 else ():  # Recording was the first run.
            for old, new in zip(tree_leaves(result), tree_leaves(operator(*args, **kwargs)), strict=True):
                if old is not None:
                    old.copy_(new)

    def pool(self):
        return None


@pytest.fixture(autouse=True)
def graphs(monkeypatch):
    made = []

    @contextmanager
    def recording(graph, *_):
        made.append(graph)
        with graph:
            yield

    stand_ins = {"CUDAGraph": Graph, "graph": recording, "stream": nullcontext}
    for name, own in (stand_ins | dict.fromkeys(["Stream", "current_stream"], lambda *_: MagicMock())).items():
        monkeypatch.setattr(torch.cuda, name, own)
    monkeypatch.setattr(augment, "_idle", lambda amounts: False)
    monkeypatch.setattr(convolve, "_is_ours", lambda x, weight: False)
    return made


def assert_replays_as_it_runs(build, graphs, steps):
    plain, replayed = Trainer(build(), Team()), Trainer(build(), Team())
    replayed.replay.enabled = True
    graphs.clear()
    for number in steps:
        plain.steps = replayed.steps = number
        assert replayed.step(number / 50) == plain.step(number / 50)
    assert state_dicts.digest(replayed.state()) == state_dicts.digest(plain.state())
    assert max(graph.replays for graph in graphs) > 1
    return plain.recipe


@pytest.mark.parametrize("settings", [("smoke", "weights.fourier=1"), ("ablation-e", *NARROW)], ids=lambda s: s[0])
def test_an_illustrators_steps(settings, make_recipe, graphs):
    assert_replays_as_it_runs(lambda: make_recipe(*settings), graphs, range(30, 40 if "smoke" in settings else 33))


@pytest.mark.parametrize("settings", [("smoke",), TINY_PAPER], ids=lambda s: s[0])
def test_each_stage_of_a_character_model(settings, make_stages, graphs, tmp_path):
    (keys, build), former = make_stages(*settings), None
    for stage in keys.stages:
        steps = 1, 2, 16, 3, 32, 33, 48  # Every lazy phase is due in three of them.
        recipe = assert_replays_as_it_runs(lambda: build(stage, former), graphs, steps)  # noqa: B023
        with torch.no_grad():
            recipe.export(recipe.model, former := tmp_path / stage, {})


def test_a_function_that_cannot_be_recorded_is_called_plainly(monkeypatch):
    monkeypatch.setattr(torch.cuda, "graph", MagicMock(side_effect=torch.OutOfMemoryError("no room")))
    total = torch.zeros(())
    replay = Replay(torch.device("cuda"))
    with pytest.warns(UserWarning, match="could not record it: no room") as caught:
        assert [float(replay(total.add_, torch.tensor(n))) for n in (1.0, 2.0, 3.0, 4.0)] == [1, 3, 6, 10]
    assert len(caught) == 1


def loaded_twice(bundle):
    plain, replayed = inkmill.load(bundle), inkmill.load(bundle)
    replayed.replay.enabled = True
    return plain, replayed


def test_photos_of_two_sizes_in_turn(smoke_bundle, graphs):
    plain, replayed = loaded_twice(smoke_bundle)
    for seed in range(8):
        photo = picture(seed, (40, 64) if seed % 2 else (64, 48))
        assert replayed.illustrate(photo, seed=seed) == plain.illustrate(photo, seed=seed)
    assert [graph.replays for graph in graphs] == [3, 3]


@pytest.mark.parametrize("name", ["flats", "sketch"])
def test_characters_from_each_kind_of_input(name, character_bundles, graphs):
    plain, replayed = loaded_twice(character_bundles[name])
    for given in [{"seed": 1}, {"sketch": doodle()}, {"image": creature(1)}, {"seed": 2}]:
        assert replayed.generate(**given) == plain.generate(**given)
    assert [graph.replays for graph in graphs] == [3]


@pytest.mark.parametrize("objective", ["reconstruction", "relabel"])
@pytest.mark.parametrize("name", ["flats", "colors"])
def test_refining(name, objective, character_bundles, graphs):
    model = inkmill.load(character_bundles[name])
    plan = model.plan(model.read(colors=creature(1)))
    plain, replayed = (Refinement(model, plan, 4, objective) for _ in range(2))
    replayed.replay.enabled = True
    for _ in range(4):
        plain.step(), replayed.step()
    assert replayed.errors == plain.errors and graphs[0].replays == 3
    assert (replayed.result().ws == plain.result().ws).all() and (plain.result().ws != plan.ws).any()


def test_only_so_many_forms_are_recorded(graphs):
    replay = Replay(torch.device("cuda"))
    sums = [float(replay(torch.sum, torch.ones(length))) for length in range(20) for _ in range(3)]
    assert sums == [length for length in range(20) for _ in range(3)] and len(graphs) == 16


def test_a_thread_rehearses_before_it_records_but_replays_any_record(graphs):
    replay, counts = Replay(torch.device("cuda")), []
    for calls in (1, 2, 1):
        with ThreadPoolExecutor(1) as thread:
            assert [*thread.map(lambda n: float(replay(torch.sum, torch.ones(3) * n)), range(calls))] == [0, 3][:calls]
        counts.append([graph.replays for graph in graphs])
    assert counts == [[], [1], [2]]
