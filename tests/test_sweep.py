"""`inkmill sweep` on real Ray Tune, Ray Train and MLflow."""

import json
import os
import shlex
import signal
from pathlib import Path

import psutil
import pytest

import inkmill
from inkmill.sweeps.ledger import SweepFolder
from inkmill.tracking import Tracking
from tests.support import contacted, leftovers, refusal, report, started, tracer, wait_for, write_creatures
from tests.test_engine import events

pytestmark = pytest.mark.skipif(os.process_cpu_count() < 2, reason="needs two cores")

SAMPLE = "train: illustrator\npreset: smoke\ndata: sample\n"
PLANTED, WILD = "1e4", "1e38"  # For `weights.content`: the first drowns every other term, and the second overflows.


@pytest.fixture
def command(tmp_path):
    def write(name, content):
        (tmp_path / "sweep.yaml").write_text(SAMPLE + content)
        return "sweep", tmp_path / "sweep.yaml", "--name", name

    return write


def statuses(run_id):
    tracking = Tracking()
    children = sorted(tracking.children(run_id), key=lambda child: child.run_name)
    return [run.status for run in (tracking.client.get_run(run_id).info, *children)]


def test_a_bad_trial_is_stopped_a_wild_one_recorded_and_an_interruption_loses_nothing(command, home):
    space = f"search:\n  weights.content: {{grid: [{PLANTED}, {WILD}, 9]}}"
    sweep = command("été", f"steps: 40\npatience_steps: 2\ncpus: {os.process_cpu_count()}\n{space}")
    folder = SweepFolder(home / "sweeps" / "été" / "1")
    with started(*sweep, "--json") as process:
        wait_for(lambda: events(folder.trial(1).run(0), "start"))
        process.send_signal(signal.SIGINT)
        first = json.loads(process.communicate()[0])
    assert process.returncode == 130 and not leftovers() and (first["complete"], first["version"]) == (False, None)
    assert "incomplete" in folder.report.read_text() and statuses(first["run_id"]) == ["KILLED", "FINISHED", "KILLED"]
    assert "--resume" in refusal(*sweep) and "steps=40 (now 9)" in refusal(*sweep, "--resume", "--steps", 9)

    second = report(*sweep, "--resume")
    assert not leftovers()
    trials = second["trials"]
    assert [trial["status"] for trial in trials[:3]] == ["finished", "stopped", "diverged"] and trials[3]["score"] > 0
    assert events(folder.trial(1).run(0), "end")[-1]["step"] < 40 and second["winner"] in (0, 3)
    assert trials[0]["score"] == first["trials"][0]["score"] and len(events(folder.trial(0).run(0), "start")) == 1
    assert statuses(first["run_id"])[:4] == ["FINISHED", "FINISHED", "KILLED", "FAILED"] and len(trials) == 4
    assert Path(second["report"]).read_text().count("data:image/jpeg") == 4

    winner = inkmill.load("été").manifest.provenance["config"]
    longer = report(*shlex.split(second["command"])[1:], "--dry-run")["config"]
    assert winner["weights.content"] == longer["weights.content"] == [14, 9][second["winner"] > 0]
    assert report(*sweep, "--resume") == second


@pytest.mark.thorough
def test_nested_trials_free_their_workers_when_stopped_and_go_on_when_killed(command, home):
    space = f"search:\n  weights.content: {{grid: [{PLANTED}, 9]}}"
    folder = SweepFolder(home / "sweeps" / "nested" / "1")
    with started(*command("nested", f"steps: 40\nworkers: 2\ncheckpoint_minutes: 0.01\n{space}"), "--json") as process:
        wait_for(lambda: folder.trial(2).run(0).checkpoints(), 300)
        family = psutil.Process(process.pid).children(recursive=True)
        (victim,) = [member for member in family if "ray::ImplicitFunc" in "".join(member.cmdline())]
        victim.kill()
        wait_for(lambda: process.poll() is not None, 300)
        found = json.loads(process.communicate()[0])
    assert [trial["status"] for trial in found["trials"][:2]] == ["finished", "stopped"] and not leftovers()
    assert found["trials"][2]["score"] > 0 and events(folder.trial(2).run(0), "start")[1]["step"] > 0
    end = events(folder.trial(1).run(0), "end")[0]
    assert end["step"] < 40 and len(end["worker_digests"]) == 2
    assert statuses(found["run_id"])[:3] == ["FINISHED", "FINISHED", "KILLED"]


@pytest.mark.thorough
def test_characters_with_repeated_seeds_contact_only_loopback(tmp_path):
    data = "--images", write_creatures(tmp_path / "cast", 60)
    keys = "preset=smoke", "seeds=2", "assessments=1", "space=oklab", "palette={grid: [crayola-64]}"
    sweep = "sweep", "colour-lists", "--name", "cast", *data, "--steps", 4, *keys, "--json"
    with started(*sweep, before=tracer(tmp_path / "trace")) as process:
        found = json.loads(process.communicate()[0])
    assert contacted(tmp_path / "trace") == {"loopback"}
    assert [trial["keys"]["palette"] for trial in found["trials"]] == ["learned:12", "crayola-64"]
    for trial in found["trials"]:
        assert len({*trial["seed_scores"]}) == 2 and trial["score"] == pytest.approx(sum(trial["seed_scores"]) / 2)
    assert "sketch" in inkmill.load("cast").describe()["inputs"]
    assert statuses(Tracking().child_run(found["run_id"], "trial-1")) == ["FINISHED"] * 3
