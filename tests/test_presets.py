"""The paper and each ablation, at their real size: trained, checkpointed and served. `paper` goes through Ray."""

import shutil
from pathlib import Path

import pytest

import inkmill
from inkmill.engine import checkpoint
from inkmill.engine.folder import RunFolder
from inkmill.engine.loop import Loop
from tests.support import STYLES, picture, report, started

CONTENT_TERMS = {
    "paper": {"feature"},
    "ablation-a": set(),
    "ablation-b": set(),
    "ablation-c": set(),
    "ablation-d": {"style_aware_content"},
    "ablation-e": {"feature", "style_aware_content"},
}


@pytest.fixture(scope="module")
def trained(folders, make_recipe, home):
    data = "--photos", folders[0], "--art", folders[1]
    paper = report("train", "illustrator", *data, "--name", "paper", "--preset", "paper", "--steps", 1)
    runs = {name: RunFolder(home / name) for name in CONTENT_TERMS if name != "paper"}
    for name, folder in runs.items():
        Loop(make_recipe(name, "steps=1"), folder).run()
        folder.last.rename(folder.path / name)
    yield runs | {"paper": RunFolder(Path(paper["folder"]))}
    shutil.rmtree(home)  # Several gigabytes.


@pytest.fixture(scope="module")
def url(trained):
    models = [name if name == "paper" else folder.path / name for name, folder in trained.items()]
    with started("serve", *models, "--port", 0) as process:
        yield process.stdout.readline().split()[-1]


@pytest.mark.parametrize("preset", CONTENT_TERMS)
def test_it_trains_checkpoints_and_serves(preset, trained, url):
    folder = trained[preset]
    figures = next(event["figures"] for event, _ in folder.record.since(0) if event["kind"] == "figures")
    terms = {name.removeprefix("generator_reference/") for name in figures if name.startswith("generator_reference/")}
    assert terms == {"adversarial", "style", "diversity", "cycle", "gradient"} | CONTENT_TERMS[preset]
    assert checkpoint.load(folder.checkpoint)[0]["counts"].tolist() == [1, 0]
    client = inkmill.Client(url, preset)
    drawn = [
        client.illustrate(picture(0), **way) for way in ({"seed": 1}, {"reference": picture(1)}, {"style": STYLES[0]})
    ]
    assert {image.size for image in drawn} == {picture(0).size} and len({image.tobytes() for image in drawn}) == 3
