"""`inkmill train characters` on real Ray and real MLflow."""

import json
import signal

import pytest

import inkmill
from inkmill.engine.folder import RunFolder
from inkmill.tracking import Tracking
from tests.support import TINY_PAPER, creature, doodle, leftovers, refusal, report, started, wait_for
from tests.test_engine import events


@pytest.fixture(scope="module")
def train(creatures):
    return lambda name, *more: ("train", "characters", "--images", creatures, "--name", name, *more)


def statuses(run_id):
    tracking = Tracking()
    return {run.run_name: run.status for run in [tracking.client.get_run(run_id).info, *tracking.children(run_id)]}


def test_two_workers_stop_in_a_later_phase_resume_there_and_register_one_bundle(train, home):
    command = train("cast", "--preset", "smoke", "--steps", 40, "--workers", 2)
    with started(*command, "--json") as process:
        wait_for(lambda: len(events(RunFolder(home / "runs" / "cast" / "1"), "start")) > 1)
        process.send_signal(signal.SIGINT)
        first = json.loads(process.communicate()[0])
    assert process.returncode == 130 and 40 <= first["steps"] < 120 and not leftovers()
    stopped = statuses(first["run_id"])
    assert (stopped["cast"], stopped["generator"], stopped[list(first["phases"])[-1]]) == (
        "KILLED",
        "FINISHED",
        "KILLED",
    )
    assert "--resume" in refusal(*command)
    second = report(*command, "--resume")
    assert (second["resumed_from_step"], second["run_id"], second["version"]) == (first["steps"], first["run_id"], 1)
    assert second["phases"] == {"generator": 40, "encoders": 40, "finisher": 40}
    assert statuses(second["run_id"]) == dict.fromkeys(["cast", *second["phases"]], "FINISHED")
    assert len(set(second["worker_digests"])) == 1 and len(second["worker_digests"]) == 2
    tracking = Tracking()
    assert "finisher/likeness" in tracking.client.get_run(tracking.child_run(second["run_id"], "finisher")).data.metrics
    assert inkmill.load("cast").describe()["inputs"] == ["seed", "latent", "image", "sketch", "colors"]
    assert report(*command, "--resume") == second | {"resumed_from_step": 120}


def test_paper_runs_every_phase_from_another_model_on_two_workers(train, character_runs):
    source = character_runs["colors"].of_stage("generator").last  # Like an imported one, it has no encoder.
    done = report(*train("tuned", "--init", source, "--steps", 5, "--workers", 2, "batch=4", "augment_target=0"))
    assert done["phases"] == {"generator": 5, "encoders": 5} and len(set(done["worker_digests"])) == 1
    model, before = inkmill.load("tuned"), inkmill.load(source)
    assert (model.model.generator.constant - before.model.generator.constant).abs().max() < 0.2
    assert model.generate(sketch=doodle(), steps=2) != model.generate(image=creature(0), steps=2)
    assert "size=32, not 64" in refusal(*train("other", "--init", source, "size=64"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--preset", "paper"], "sketch=default"),
        (["sketch=photosketch"], "inkmill import"),
        (["palette=crayola"], "did you mean 'crayola-64'"),
        (["size=100"], "power of two"),
        (["weights.dice=2"], "--preset paper"),
        (["--preset", *TINY_PAPER, "--colors", "."], "would not use --colors"),
        (["--sketches", "nowhere"], "nowhere does not exist"),
        (["--init", "nobody"], "neither a bundle folder nor a registered model"),
    ],
)
def test_a_mistake_gets_one_line(arguments, words, train):
    assert words in refusal(*train("a", *arguments))
