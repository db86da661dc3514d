"""`inkmill train` on real Ray and real MLflow."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest

import inkmill
from inkmill import InkmillError, ports, state_dicts
from inkmill.engine import checkpoint
from inkmill.engine.folder import RunFolder
from inkmill.locate import locate
from inkmill.located import require_bundle
from inkmill.runs.mirror import Mirror
from inkmill.tracking import Tracking
from tests.support import STYLES, alive, leftovers, refusal, report, run, started, wait_for
from tests.test_engine import events

STEPS = 90


@pytest.fixture(scope="module")
def train(folders):
    def arguments(name, *more):
        return (
            "train",
            "illustrator",
            "--photos",
            folders[0],
            "--art",
            folders[1],
            "--name",
            name,
            "--preset",
            "smoke",
            *more,
        )

    return arguments


@pytest.fixture(scope="module")
def unbroken(train):
    """It trains while MLflow hangs, and is recorded afterwards."""
    with ports.listening("127.0.0.1", 0) as deaf:
        hung = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{deaf.getsockname()[1]}", "MLFLOW_HTTP_REQUEST_TIMEOUT": "1"}
        done = run(*train("été 1", "--steps", STEPS), env=os.environ | hung)
    assert done.returncode == 1 and "the record will catch up" in done.stderr
    assert "--resume; the model is safe in" in done.stderr.splitlines()[-1]
    return report(*train("été 1", "--resume"))


def has_stepped(home, name, run=1):
    return any(event["kind"] == "figures" for event, _ in RunFolder(home / "runs" / name / str(run)).record.since(0))


def state_digest(outcome):
    return state_dicts.digest(checkpoint.newest_whole(RunFolder(Path(outcome["folder"]))).state)


def test_a_run_is_tracked_registered_and_leaves_no_process(unbroken):
    assert not leftovers()
    client = Tracking().client
    tracked = client.get_run(run_id := unbroken["run_id"])
    assert (tracked.info.run_name, tracked.info.status, tracked.data.params["crop"]) == ("été 1", "FINISHED", "32")
    assert client.get_metric_history(run_id, "generator/content")[-1].step == STEPS
    assert f"samples/step-{STEPS:07d}.png" in [file.path for file in client.list_artifacts(run_id, "samples")]
    model = inkmill.load("été 1")
    assert (model.version, model.styles, model.manifest.provenance["step"]) == ("1", STYLES, STEPS)


def test_an_interrupted_run_resumes_bit_for_bit_in_the_same_mlflow_run(train, unbroken, home):
    with started(*train("broken", "--steps", STEPS, "--json")) as process:
        wait_for(lambda: has_stepped(home, "broken"))
        family = " ".join(word for own in psutil.Process(process.pid).children(True) for word in own.cmdline())
        process.send_signal(signal.SIGINT)
        first = json.loads(process.communicate()[0])
    assert process.returncode == 130 and 0 < first["steps"] < STEPS and not leftovers()
    # These are switched off by private names, which a new Ray may change.
    assert "RayTrainWorker" in family and not re.findall(r"monitor\.py|dashboard\.py|Coordinator|Cleaner", family)
    assert "--resume" in refusal(*train("broken"))
    assert "seed=0 (now 1)" in refusal(*train("broken", "--resume", "seed=1"))
    second = report(*train("broken", "--resume"))
    assert (second["resumed_from_step"], second["steps"], second["run_id"]) == (first["steps"], STEPS, first["run_id"])
    assert state_digest(second) == state_digest(unbroken)


def test_resuming_a_finished_run_changes_nothing(train, unbroken):
    assert report(*train("été 1", "--resume")) == unbroken


def test_a_name_that_is_known_spares_mlflow(unbroken):
    code = "import sys, inkmill; print(inkmill.load('été 1').version, 'mlflow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["1", "False"]


def test_a_remembered_name_follows_the_registry(unbroken):
    tracking, bundle = Tracking(), Path(unbroken["bundle"])
    for step in (1, 2):
        version = tracking.register(unbroken["run_id"], "moving", bundle, step)
        tracking.promote(tracking.find("moving", None, None), "live")
        assert locate("moving").version == locate("moving@live").version == str(version)
    shutil.rmtree(locate("moving").folder)
    assert require_bundle(locate("moving").folder) == "illustrator"
    tracking.client.delete_model_version("moving", "2")
    assert locate("moving").version == "1"
    tracking.client.delete_registered_model("moving")
    with pytest.raises(InkmillError, match="neither"):
        locate("moving")


def test_aliases(unbroken):
    report("models", "promote", "été 1/1", "champion")
    assert next(m for m in report("models")["models"] if m["name"] == "été 1")["aliases"] == {"champion": 1}
    assert inkmill.load("été 1@champion").manifest.provenance["step"] == STEPS
    assert "cannot be an alias" in refusal("models", "promote", "été 1", "latest")
    for model, mend in {"ete 1": "'été 1'", "été 1/9": "newest", "été 1@champ": "'champion'"}.items():
        with pytest.raises(InkmillError, match=mend):
            inkmill.load(model)


@pytest.mark.thorough
def test_a_killed_command_still_saves_and_its_cluster_ends(train, unbroken, home):
    command = train("été 1", "--minutes", 5)  # A finished name gets a second run.
    with started(*command) as process:
        wait_for(lambda: has_stepped(home, "été 1", 2))
        assert "training now" in refusal(*command, "--resume")
        family = psutil.Process(process.pid).children(recursive=True)
        scratch = Path(family[0].cwd())
        process.kill()
    wait_for(lambda: not alive(family))
    assert checkpoint.newest_whole(RunFolder(home / "runs" / "été 1" / "2")).ledger.seconds > 0 and not scratch.exists()


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "none", tmp_path], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small disk")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_killed_worker_costs_one_interval_and_a_full_disk_leaves_the_last_checkpoint(train, small_disk):
    folder = RunFolder(small_disk / "runs" / "frail" / "1")
    with started(*train("frail", "--minutes", 5, "checkpoint_minutes=0.02", "--storage", small_disk)) as process:
        saved = wait_for(folder.checkpoints)[0]
        family = psutil.Process(process.pid).children(recursive=True)
        next(member for member in family if "RayTrainWorker" in "".join(member.cmdline())).kill()
        again = wait_for(lambda: events(folder, "start")[1:])[0]
        while process.poll() is None:  # Each new checkpoint frees the room of an old one.
            with suppress(OSError), (small_disk / "filler").open("ab", 0) as filler:
                filler.write(bytes(2**26))
            time.sleep(0.05)
        said = process.stderr.read()
    assert "A worker or its node was lost" in said and folder.checkpoint(again["step"]) >= saved
    assert "No space left on device); make room, then add --resume" in said.splitlines()[-1] and not leftovers()
    found = checkpoint.newest_whole(folder)
    assert found.state["counts"][0] >= again["step"] > 0 and not found.damaged


def test_sigterm_during_start_up_leaves_no_process(train):
    with started(*train("early")) as process:
        wait_for(lambda: len(psutil.Process(process.pid).children(recursive=True)) > 2)
        family = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130 and not leftovers() and not any(member.is_running() for member in family)


def test_divergence_ends_in_one_line_and_a_failed_run(train):
    assert "diverged: generator/" in refusal(*train("wild", "weights.content=1e38", "patience_steps=2"))
    client = Tracking().client
    runs = client.search_runs([client.get_experiment_by_name("inkmill").experiment_id], "run_name = 'wild'")
    assert [own.info.status for own in runs] == ["FAILED"] and not leftovers()


def test_the_ui_is_a_tracking_server_and_a_record_catches_up_with_it(unbroken, monkeypatch, tmp_path):
    folder = RunFolder(Path(shutil.copytree(unbroken["folder"], tmp_path / "copy")))
    with started("ui", "--port", 0) as process:
        url = process.stdout.readline().split()[-1]
        wait_for(lambda: httpx.get(url, timeout=120).status_code == 200)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        tracking = Tracking()
        mirror = Mirror(tracking, tracking.open_run("0" * 32, "again", {}, {}), folder)
        mirror.catch_up()
        assert "held_out/score" in tracking.client.get_run(mirror.run_id).data.metrics
        assert inkmill.load("été 1/1").styles == STYLES
    assert not leftovers()
