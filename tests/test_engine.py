import itertools
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from inkmill import state_dicts, storage
from inkmill.engine import checkpoint
from inkmill.engine.folder import RunFolder
from inkmill.engine.loop import Loop
from inkmill.engine.team import Team
from inkmill.engine.trainer import Trainer
from inkmill.errors import InkmillError
from tests.support import NARROW, wait_for
from tests.toy import Toy


def events(folder, kind):
    return [event for event, _ in folder.record.since(0) if event["kind"] == kind]


def after(steps):
    calls = itertools.count()
    return lambda: next(calls) >= steps


@pytest.mark.parametrize(
    "settings",
    [("smoke", "steps=6", "size=64", "crop=64", "small_steps=3"), ("ablation-e", "steps=3", *NARROW)],
    ids=lambda s: s[0],
)
def test_a_resumed_run_is_bit_for_bit_the_unbroken_one(settings, make_recipe, tmp_path):
    whole, folder = Loop(make_recipe(*settings), RunFolder(tmp_path / "a")), RunFolder(tmp_path / "b")
    whole.run()
    Loop(make_recipe(*settings), folder).run(after(2))
    resumed = Loop(make_recipe(*settings), folder)
    resumed.run()
    assert [event["step"] for event in events(folder, "start")] == [0, 2]
    assert state_dicts.digest(resumed.trainer.state()) == state_dicts.digest(whole.trainer.state())


def test_a_resume_with_other_settings_is_refused(tmp_path):
    Loop(Toy(steps=2), RunFolder(tmp_path)).run()
    with pytest.raises(InkmillError, match=r"seed=0 \(now 1\)"):
        Loop(Toy(steps=4, seed=1), RunFolder(tmp_path))


def test_minutes_are_summed_over_resumes(tmp_path, monkeypatch):
    clock = itertools.count()
    monkeypatch.setattr("inkmill.engine.loop.time.monotonic", lambda: float(next(clock)))
    folder = RunFolder(tmp_path)
    Loop(Toy(minutes=1), folder).run(after(39))
    Loop(Toy(minutes=1), folder).run()
    assert [(end["seconds"], end["finished"]) for end in events(folder, "end")] == [(40, False), (60, True)]


def test_a_crash_costs_only_the_steps_since_the_last_checkpoint(tmp_path):
    def crash_at_5(step, sample):
        return 1 / (step - 5) > 9

    with pytest.raises(ZeroDivisionError):
        Loop(Toy(crash_at_5, steps=9, checkpoint_minutes=1e-12), RunFolder(tmp_path)).run()
    assert Loop(Toy(steps=9), RunFolder(tmp_path)).trainer.steps == 5


def test_training_goes_on_during_a_write_which_holds_its_own_step_and_whose_failure_ends_the_run(tmp_path, monkeypatch):
    folder, save = RunFolder(tmp_path), checkpoint.save

    def slow_then_full(file, state, ledger):
        if state["counts"][0] > 2:
            raise OSError("full")
        wait_for(lambda: loop.trainer.steps > state["counts"][0])
        save(file, state, ledger)

    monkeypatch.setattr(checkpoint, "save", slow_then_full)
    loop, plain = Loop(Toy(steps=9, checkpoint_minutes=1e-12), folder), Trainer(Toy(), Team())
    with pytest.raises(OSError, match="full"):
        loop.run()
    plain.step(), plain.step()
    assert state_dicts.digest(checkpoint.newest_whole(folder).state) == state_dicts.digest(plain.state())


@pytest.mark.parametrize(
    "harm", [lambda data: data[:-9], lambda data: data[:-1] + bytes([data[-1] ^ 1]), lambda _: b""]
)
def test_a_damaged_newest_checkpoint_gives_way_to_the_one_before(harm, tmp_path):
    folder, whole = RunFolder(tmp_path / "a"), Loop(Toy(steps=9), RunFolder(tmp_path / "b"))
    whole.run()
    Loop(Toy(steps=6, checkpoint_minutes=1e-12), folder).run()
    newest, _ = folder.checkpoints()
    newest.write_bytes(harm(newest.read_bytes()))
    (again := Loop(Toy(steps=9), folder)).run()
    assert [(start["step"], start["damaged"]) for start in events(folder, "start")] == [(0, []), (5, [str(newest)])]
    assert state_dicts.digest(again.trainer.state()) == state_dicts.digest(whole.trainer.state())
    assert folder.checkpoints() == [folder.checkpoint(9), folder.checkpoint(5)]
    for file in folder.checkpoints():
        file.write_bytes(harm(file.read_bytes()))
    with pytest.raises(InkmillError, match="every checkpoint"):
        Loop(Toy(steps=9), folder)


def test_a_failed_write_leaves_the_former_file(tmp_path):
    (tmp_path / "a").write_text("good")
    with pytest.raises(OSError, match="full"), storage.whole_file(tmp_path / "a") as partial:
        partial.write_text("ha")
        raise OSError("full")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "good"}


def test_a_phase_changes_only_what_it_trains_and_the_average_follows():
    toy = Toy()
    toy.phases = toy.phases[2:]
    trainer, critic, before = (
        Trainer(toy, Team()),
        state_dicts.digest(toy.critic.state_dict()),
        toy.model.weight.clone(),
    )
    trainer.step()
    assert state_dicts.digest(toy.critic.state_dict()) == critic and not torch.equal(toy.model.weight, before)
    torch.testing.assert_close(trainer.average.weight, 0.75 * before + 0.25 * toy.model.weight)


def test_a_lazy_phase_runs_at_its_interval():
    trainer = Trainer(Toy(), Team())
    assert [step for step in range(9) if "penalty/r1" in trainer.step()] == [0, 4, 8]


def test_micro_batches_add_up_to_the_whole():
    whole, pieces = Trainer(Toy(), Team()), Trainer(Toy(micro_batch=3), Team())
    for _ in range(5):
        assert pieces.step() == pytest.approx(whole.step(), rel=1e-4)


@given(st.integers(1, 9), st.integers(0, 40), st.integers(1, 9))
def test_workers_share_out_each_sample_once(workers, extra, micro_batch):
    shares = [Team(rank, workers).share(workers + extra, micro_batch) for rank in range(workers)]
    assert [sample for share in shares for piece in share for sample in piece] == list(range(workers + extra))
    assert all(share and max(map(len, share)) <= micro_batch for share in shares)


def test_a_bad_step_is_skipped_counted_and_never_saved(tmp_path):
    folder = RunFolder(tmp_path)
    Loop(Toy(lambda step, sample: step == 2, steps=3), folder).run()
    assert events(folder, "end")[0]["skipped_updates"] == 2
    assert all(tensor.isfinite().all() for tensor in checkpoint.newest_whole(folder).state.values())


def test_a_lasting_fault_stops_the_run_and_names_the_term(tmp_path):
    with pytest.raises(InkmillError, match="critic/fake was not finite 3 times"):
        Loop(Toy(lambda step, sample: step >= 2, steps=99, patience_steps=3), RunFolder(tmp_path)).run()


def test_a_collapse_raises_an_alarm_and_the_best_model_is_kept(tmp_path):
    folder, at_best = RunFolder(tmp_path / "a"), Loop(Toy(steps=100), RunFolder(tmp_path / "b"))
    Loop(Toy(verdicts=[(0.2, None), (0.6, None)], steps=200), folder).run(after(120))
    Loop(Toy(verdicts=[(0.3, None), (0.9, "collapsed")], steps=200), folder).run()
    at_best.run()
    assert [event["alarm"] for event in events(folder, "assessment")] == [None, None, None, "collapsed"]
    assert events(folder, "end")[-1]["model"] == "best" and torch.load(folder.last / "toy.pt")[0] == 200
    torch.testing.assert_close(torch.load(folder.best / "toy.pt"), (100, at_best.trainer.average.state_dict()))


def test_the_record_survives_a_line_cut_short(tmp_path):
    folder = RunFolder(tmp_path)
    folder.record.path.write_text('{"kind": "sta')
    folder.record.end()
    folder.record("end")
    assert len(events(folder, "end")) == 1


def test_the_engine_loads_neither_ray_nor_mlflow():
    code = (
        "import sys, inkmill.engine.loop, inkmill.recipes.quick; sys.exit(bool({'ray', 'mlflow'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
