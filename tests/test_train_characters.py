"""`inkmill train characters` on real Ray and real MLflow."""

import pytest

import inkmill
from inkmill.tracking import Tracking
from tests.support import TINY_PAPER, contacted, creature, doodle, refusal, report, tracer


@pytest.fixture(scope="module")
def train(creatures):
    return lambda name, *more: ("train", "characters", "--images", creatures, "--name", name, *more)


def statuses(run_id):
    tracking = Tracking()
    return {run.run_name: run.status for run in [tracking.client.get_run(run_id).info, *tracking.children(run_id)]}


def test_paper_runs_every_phase_from_another_model_on_two_workers_on_loopback(train, character_runs, tmp_path):
    source = character_runs["colors"].of_stage("generator").last  # Like an imported one, it has no encoder.
    command = train("tuned", "--init", source, "--steps", 5, "--workers", 2, "batch=4", "augment_target=0")
    done = report(*command, before=tracer(tmp_path / "trace"))
    assert contacted(tmp_path / "trace") == {"loopback"} and len(done["worker_digests"]) == 2
    assert statuses(done["run_id"]) == dict.fromkeys(["tuned", "generator", "encoders"], "FINISHED")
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
