"""`inkmill train` on real Ray and real MLflow."""

import json
import shutil
import signal
from pathlib import Path

import httpx
import psutil
import pytest

import inkmill
from inkmill import InkmillError, tensors
from inkmill.engine import checkpoint
from inkmill.engine.folder import RunFolder
from inkmill.runs.job import Resources
from inkmill.runs.mirror import Mirror
from inkmill.tracking import Tracking
from tests.support import STYLES, alive, contacted, leftovers, picture, refusal, report, started, tracer, wait_for

STEPS = 150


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
def unbroken(train, tmp_path_factory):
    cwd = tmp_path_factory.mktemp("cwd")
    (cwd / "trainers.py").write_text("raise SystemExit('the user has a module with this name')")
    return report(*train("été 1", "--steps", STEPS), cwd=cwd)


def has_stepped(home, name, run=1):
    return any(event["kind"] == "figures" for event, _ in RunFolder(home / "runs" / name / str(run)).record.since(0))


def state_digest(outcome):
    return tensors.digest(checkpoint.load(RunFolder(Path(outcome["folder"])).checkpoint)[0])


def test_a_run_is_tracked_registered_and_leaves_no_process(unbroken):
    assert not leftovers()
    client = Tracking().client
    run = client.get_run(unbroken["run_id"])
    assert (run.info.run_name, run.info.status, run.data.params["crop"]) == ("été 1", "FINISHED", "32")
    assert client.get_metric_history(run.info.run_id, "generator/content")[-1].step == STEPS
    assert f"samples/step-{STEPS:07d}.png" in [file.path for file in client.list_artifacts(run.info.run_id, "samples")]
    model = inkmill.load("été 1")
    assert (model.version, model.styles, model.manifest.provenance["step"]) == ("1", STYLES, STEPS)


def test_an_interrupted_run_resumes_bit_for_bit_in_the_same_mlflow_run(train, unbroken, home):
    with started(*train("broken", "--steps", STEPS, "--json")) as process:
        wait_for(lambda: has_stepped(home, "broken"))
        process.send_signal(signal.SIGINT)
        first = json.loads(process.communicate()[0])
    assert process.returncode == 130 and 0 < first["steps"] < STEPS and not leftovers()
    assert "--resume" in refusal(*train("broken"))
    assert "seed=0 (now 1)" in refusal(*train("broken", "--resume", "seed=1"))
    second = report(*train("broken", "--resume"))
    assert (second["resumed_from_step"], second["steps"], second["run_id"]) == (first["steps"], STEPS, first["run_id"])
    assert state_digest(second) == state_digest(unbroken)


def test_resuming_a_finished_run_changes_nothing(train, unbroken):
    assert report(*train("été 1", "--resume")) == unbroken | {"resumed_from_step": STEPS}


def test_two_workers_end_equal_and_contact_only_loopback(train, unbroken, tmp_path):
    with started(*train("été 1", "--workers", 2, "--json"), before=tracer(tmp_path / "trace")) as process:
        outcome = json.loads(process.communicate()[0])
    first, second = outcome["worker_digests"]
    assert first == second and outcome["version"] == 2
    assert inkmill.load("été 1/2").illustrate(picture(0)).size == picture(0).size
    assert state_digest(unbroken) != state_digest(outcome)
    assert contacted(tmp_path / "trace") == {"loopback"}


def test_aliases(unbroken):
    report("models", "promote", "été 1/1", "champion")
    assert next(m for m in report("models")["models"] if m["name"] == "été 1")["aliases"] == {"champion": 1}
    assert inkmill.load("été 1@champion").manifest.provenance["step"] == STEPS
    assert "cannot be an alias" in refusal("models", "promote", "été 1", "latest")
    for model, mend in {"ete 1": "'été 1'", "été 1/9": "newest", "été 1@champ": "'champion'"}.items():
        with pytest.raises(InkmillError, match=mend):
            inkmill.load(model)


def test_a_killed_command_still_saves_and_its_cluster_ends(train, home):
    command = train("killed", "--minutes", 5)
    with started(*command) as process:
        wait_for(lambda: has_stepped(home, "killed"))
        assert "training now" in refusal(*command, "--resume")
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    wait_for(lambda: not alive(family))
    assert checkpoint.load(RunFolder(home / "runs" / "killed" / "1").checkpoint)[1].seconds > 0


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
    assert [run.info.status for run in runs] == ["FAILED"] and not leftovers()


def test_the_machine_is_shared_out_and_never_overbooked():
    from trainers.driver import share_out

    assert share_out(Resources(), {"CPU": 8, "GPU": 0}) == {"CPU": 8, "GPU": 0}
    assert share_out(Resources(workers=2), {"CPU": 8, "GPU": 2}) == {"CPU": 4, "GPU": 1}
    assert share_out(Resources(workers=3, gpus=0), {"CPU": 2, "GPU": 2}) == {"CPU": 1, "GPU": 0}
    for asked in (Resources(workers=3), Resources(cpus=9)):
        with pytest.raises(InkmillError, match="this machine has"):
            share_out(asked, {"CPU": 8, "GPU": 2})


def test_the_ui_is_a_tracking_server_and_a_record_catches_up_with_it(unbroken, monkeypatch, tmp_path):
    folder = RunFolder(Path(shutil.copytree(unbroken["folder"], tmp_path / "copy")))
    with started("ui", "--port", 0) as process:
        url = process.stdout.readline().split()[-1]
        wait_for(lambda: httpx.get(url, timeout=120).status_code == 200)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        tracking = Tracking()
        mirror = Mirror(tracking, tracking.start_run("again", {}, {}), folder)
        mirror.catch_up()
        assert "held_out/score" in tracking.client.get_run(mirror.run_id).data.metrics
        assert inkmill.load("été 1/1").styles == STYLES
    assert not leftovers()
    folder.record("figures", step=1, figures={"late": 1.0})
    assert "MLFLOW_TRACKING_URI" in mirror.keep_up()
