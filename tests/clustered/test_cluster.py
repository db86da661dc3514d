"""A head, two one-core nodes, S3 and MLflow, driven from a laptop that shares no disk with them."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager
from functools import partial

import httpx
import pytest
import yaml

import inkmill
from inkmill import launch, transfer
from inkmill.datasets.dataset import Dataset
from inkmill.datasets.prepare import prepare
from inkmill.engine import checkpoint
from inkmill.engine.folder import RunFolder
from inkmill.places import place
from inkmill.tracking import Tracking
from tests import support
from tests.clustered.network import BIN, KEY
from tests.support import ROOT, doodle, leftovers, picture, psnr, refusal, report, started, write_pictures
from tests.test_engine import events
from tests.test_train_characters import statuses

wait_for = partial(support.wait_for, pause=0.7)  # Each look costs the S3 server time.
SMOKE = "--preset", "smoke", "--gpus", 0, "checkpoint_minutes=0.03"


@pytest.fixture(scope="module")
def there(network):
    """How `support` runs a command on the laptop, and the option that sends it to the cluster."""
    return {"before": network.inside("laptop")}, ("--address", network.dashboard)


def folder_of(network, name):
    return RunFolder(place(network.storage) / "runs" / name / "1")


def ours(network):
    """Ray keeps a few actors of its own for all jobs."""
    commands = [command for host in network.nodes for command in network.processes(host).values()]
    return [
        own
        for own in commands
        if re.search(r"-m (inkmill|trainers|tuning|serving|cluster)|ray::(Ray)?(Train|Serve|Map|Implicit)", own)
    ]


def submitted(process):
    return next(line for line in process.stderr if line.startswith("Submitted")).split()[1]


@contextmanager
def frozen(processes):
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            process.resume()


@pytest.fixture(scope="module")
def trained(network, there, folders):
    """It loses a node while MLflow hangs, and takes the node back."""
    (laptop, address), folder = there, folder_of(network, "été")
    command = "train", "illustrator", "--photos", folders[0], "--art", folders[1], "--name", "été", *SMOKE, *address
    mlflow = [process for process, words in network.processes("services").items() if "moto_server" not in words]
    with started(*command, "--minutes", 0.7, "--workers", "1-4", "--json", **laptop) as process:
        saved = wait_for(folder.checkpoints)[0]
        with frozen(mlflow):
            network.kill("one")
            wait_for(lambda: events(folder, "start")[1:])
        network.start("one")
        out, said = process.communicate()
    assert process.returncode == 0, said
    return json.loads(out) | {"saved": saved, "said": said}


def test_a_job_trains_across_the_nodes_survives_one_being_killed_and_registers(trained, network):
    folder = folder_of(network, "été")
    starts = events(folder, "start")
    assert [start["workers"] for start in starts] == [2, 1, 2] and "node was lost" in trained["said"]
    assert folder.checkpoint(starts[1]["step"]) >= trained["saved"]
    assert starts[2]["step"] == events(folder, "end")[0]["step"]  # Growing loses nothing.
    assert len(trained["worker_digests"]) == 2 and len({*trained["worker_digests"]}) == 1
    history = Tracking().client.get_metric_history(trained["run_id"], "generator/content")
    assert {metric.step for metric in history} == {event["step"] for event in events(folder, "figures")} - {0}
    assert (trained["version"], inkmill.load("été").manifest.provenance["step"]) == (1, trained["steps"])
    assert wait_for(lambda: not ours(network), 20) and not leftovers()


def test_no_secret_reaches_a_jobs_description(trained, network):
    listed = httpx.get(f"{network.dashboard}/api/jobs/", headers={"Authorization": f"Bearer {network.token}"}).text
    assert "--workers=1-4" in listed
    assert not [secret for secret in (network.token, network.s3["AWS_SECRET_ACCESS_KEY"], KEY) if secret in listed]


def test_serve_answers_from_the_cluster_until_ctrl_c(trained, network, there):
    laptop, address = there
    with started("serve", "été", "--host", network.ip("head"), *address, **laptop) as process:
        url = process.stdout.readline().split()[-1]
        drawn = inkmill.Client(url, api_key=KEY).illustrate(picture(0), seed=1)
        assert httpx.get(f"{url}/v1/models").status_code == 401
        assert not any("illustrator" in words for words in network.processes("head").values())
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    assert psnr(drawn, inkmill.load("été").illustrate(picture(0), seed=1)) > 40
    assert process.returncode == 130 and wait_for(lambda: not ours(network), 20)


@pytest.mark.thorough
def test_the_rayservices_config_answers_behind_serves_own_proxy(smoke_bundle, network, there, tmp_path):
    service = yaml.safe_load((ROOT / "cluster" / "kubernetes" / "rayservice.yaml").read_text())
    config = yaml.safe_load(service["spec"]["serveConfigV2"])
    (application,) = config["applications"]
    application["args"] |= {"models": [str(transfer.shared(smoke_bundle))], "gpus": 0}
    application["runtime_env"] = {
        "env_vars": {"INKMILL_STORAGE": network.storage, "PYTHONPATH": str(launch.APPLICATION)}
    }
    url, serve = f"http://{network.ip('head')}:8000", f"{network.dashboard}/api/serve/applications/"
    with httpx.Client(headers={"Authorization": f"Bearer {network.token}"}, timeout=120) as dashboard:
        dashboard.put(serve, json=config | {"proxy_location": "HeadOnly"}).raise_for_status()
        try:
            wait_for(lambda: dashboard.get(serve).json()["applications"][application["name"]]["status"] == "RUNNING")
            assert httpx.get(f"{url}/healthz").status_code == 200 and httpx.get(f"{url}/v1/models").status_code == 401
            assert inkmill.Client(url, api_key=KEY).illustrate(picture(0)).size == picture(0).size
        finally:
            dashboard.delete(serve)


def test_a_stopped_job_saves_and_a_killed_driver_costs_one_interval(network, there, creatures, tmp_path):
    (laptop, address), folder = there, folder_of(network, "cast")
    (tmp_path / "my list.txt").write_text("#202020\n#FF8000\n#40A0FF\n#FFFFFF\n")
    keys = *SMOKE, "--steps", 60, "palette=my list.txt", "checkpoint_minutes=0.005"
    command = "train", "characters", "--images", creatures, "--name", "cast", *keys, "--resume", *address
    laptop = laptop | {"cwd": tmp_path}

    with started(*command, **laptop) as process:
        job, saved = submitted(process), wait_for(folder.all_checkpoints)
        for member, words in network.processes("head").items():
            if re.search("-m (inkmill|trainers)", words):
                member.kill()
        assert f"{job} ended unexpectedly" in process.stderr.read() and process.wait() == 128 + signal.SIGKILL

    job = report(*command, "--detach", "--workers", 2, **laptop)["job"]
    wait_for(lambda: events(folder, "start")[-1]["stage"] == "encoders")
    assert {"id": job, "status": "running"}.items() <= report("jobs", *address, **laptop)["jobs"][-1].items()
    assert report("jobs", "stop", job, *address, **laptop)["status"] == "stopped"
    with started("jobs", "logs", job, *address, "--json", **laptop) as process:
        first = json.loads(process.communicate()[0])
    assert process.returncode == 130 and first["resumed_from_step"] >= int(min(saved).stem[-9:]) > 0
    assert first["steps"] >= 60 and len(first["worker_digests"]) == 2 and len({*first["worker_digests"]}) == 1
    assert statuses(first["run_id"]).items() >= {"cast": "KILLED", "generator": "FINISHED"}.items()

    saved = checkpoint.newest_whole(folder.of_stage(stage := [*first["phases"]][-1]))
    assert saved.state["counts"][0] == first["phases"][stage] and first["version"] is None
    model = inkmill.load(first["bundle"])
    assert model.manifest.palette[1] == "#FF8000" and model.generate(sketch=doodle()) != model.generate()


@pytest.mark.thorough
def test_a_sweep_lives_in_the_store(network, there):
    laptop, address = there
    found = report("sweep", "smoke", "--name", "tried", "gpus=0", "trials=2", "--steps", 5, *address, **laptop)
    assert found["complete"] and all(trial["score"] > 0 for trial in found["trials"]) and found["version"] == 1
    assert place(found["report"]).read_bytes().count(b"data:image/jpeg") == 3
    assert wait_for(lambda: not ours(network), 20)


@pytest.mark.thorough
def test_bulk_work_comes_back_to_the_laptop(network, there, smoke_bundle, tmp_path):
    (laptop, address), photos = there, write_pictures(tmp_path / "photos", 40)
    (photos / "bad.jpg").touch()
    with started(
        "illustrate", smoke_bundle, photos, "--out", tmp_path / "out", *address, "--json", **laptop
    ) as process:
        out, said = process.communicate()
    assert process.returncode == 1 and "Ray Data" in said and f"error: {photos / 'bad.jpg'}: empty" in said
    assert [own["output"] for own in json.loads(out)["written"]] == sorted(map(str, (tmp_path / "out").iterdir()))
    drawn = inkmill.images.decode(tmp_path / "out" / "39.png")
    assert psnr(drawn, inkmill.load(smoke_bundle).illustrate(picture(39))) > 40


def test_a_plain_ray_job_prepares_on_ray_data_beside_the_users_own_packages(network, tmp_path):
    source, target = write_pictures(tmp_path / "art", 300, size=(16, 16)), place(network.storage) / "sets" / "art"
    transfer.copy(archive := place(shutil.make_archive(tmp_path / "art", "zip", source)), target.parent / archive.name)
    for name in ("cluster", "trainers"):
        (tmp_path / "work" / name).mkdir(parents=True)
        (tmp_path / "work" / name / "__init__.py").write_text("raise SystemExit('the user has a package of this name')")
    submit = BIN / "ray", "job", "submit", "--address", network.dashboard, "--working-dir", tmp_path / "work", "--"
    command = [*network.inside("laptop"), *submit, "inkmill", "prepare", str(target.parent / archive.name), str(target)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and "Ray Data" in done.stdout, done.stdout
    assert Dataset(target).manifest.digest == prepare(source, tmp_path / "set").manifest.digest


@pytest.mark.thorough
def test_what_is_missing_is_named(network, there, folders):
    laptop, address = there
    command = "train", "illustrator", "--photos", folders[0], "--art", folders[1], "--name", "lacking", *address
    said = refusal(
        *command, "--storage", folders[0].parent / "runs", env=os.environ | {"MLFLOW_TRACKING_URI": ""}, **laptop
    )
    assert f"nodes {network.ip('head')}, {network.ip('one')}, {network.ip('two')} cannot use the storage" in said
    assert "no MLflow" in said
    assert "token" in refusal("jobs", *address, env=os.environ | {"RAY_AUTH_TOKEN": "0" * 64}, **laptop)
    assert "1 GPU after 1 s (--wait); the cluster has 2 cores and 0 GPUs" in refusal(*command, "--wait", 1, **laptop)


@pytest.mark.thorough
def test_one_node_on_this_machine_needs_no_storage_and_no_server(network, folders, monkeypatch, home):
    for host in [*network.nodes]:
        network.kill(host)
    network.start("laptop", "--head", "--num-cpus=2", shares_disk=True)
    for name in ("INKMILL_STORAGE", "MLFLOW_TRACKING_URI"):
        monkeypatch.delenv(name)
    data = "--photos", folders[0].name, "--art", folders[1].name
    command = (
        "train",
        "illustrator",
        *data,
        "--name",
        "own",
        "--preset",
        "smoke",
        "--steps",
        3,
        "--address",
        "127.0.0.1:8265",
    )
    laptop = {"before": network.inside("laptop"), "cwd": folders[0].parent}
    assert report(*command, "--gpus", 0, **laptop)["folder"] == str(home / "runs" / "own" / "1")
    assert inkmill.load("own").version == "1" and not (home / "uploads").exists()
