"""The paper and each ablation, trained and checkpointed, and each generator served. `paper` goes through Ray."""

import gc
import shutil
from pathlib import Path

import pytest

import inkmill
from inkmill.datasets.prepare import open_or_prepare
from inkmill.engine import checkpoint
from inkmill.engine.folder import RunFolder
from inkmill.engine.loop import Loop
from tests.support import NARROW, STYLES, address, picture, report, started, write_pictures

CONTENT_TERMS = {
    "paper": {"feature"},
    "ablation-a": set(),
    "ablation-b": set(),
    "ablation-c": set(),
    "ablation-d": {"style_aware_content"},
    "ablation-e": {"feature", "style_aware_content"},
}
GENERATORS = ["paper", "ablation-a", "ablation-b"]  # At their real size. The others have the paper's networks.


@pytest.fixture(scope="module")
def trained(make_recipe, home):
    for number, style in enumerate(STYLES):
        write_pictures(home / "art" / style, 1, first_seed=number)
    folders = write_pictures(home / "photos", 1, first_seed=9), home / "art"
    data, prepared = ("--photos", folders[0], "--art", folders[1]), [open_or_prepare(own, 256) for own in folders]
    paper = report("train", "illustrator", *data, "--name", "paper", "--preset", "paper", "--steps", 1)
    runs = {name: RunFolder(home / name) for name in CONTENT_TERMS if name != "paper"}
    for name, folder in runs.items():
        Loop(make_recipe(name, "steps=1", *([] if name in GENERATORS else NARROW), data=prepared), folder).run()
        folder.last.rename(folder.path / name)
        gc.collect()  # A recipe refers to itself, and holds gigabytes.
    yield runs | {"paper": RunFolder(Path(paper["folder"]))}
    shutil.rmtree(home)  # Several gigabytes.


@pytest.mark.parametrize("preset", CONTENT_TERMS)
def test_it_trains_and_checkpoints(preset, trained):
    folder = trained[preset]
    figures = next(event["figures"] for event, _ in folder.record.since(0) if event["kind"] == "figures")
    terms = {name.removeprefix("generator_reference/") for name in figures if name.startswith("generator_reference/")}
    assert terms == {"adversarial", "style", "diversity", "cycle", "gradient"} | CONTENT_TERMS[preset]
    assert checkpoint.newest_whole(folder).state["counts"].tolist() == [1, 0]


def test_one_replica_with_room_for_two_serves_all_three(trained):
    models = [trained[name].path / name for name in GENERATORS[1:]] + ["paper"]
    with started("serve", *models, "--port", 0, "--resident", 2) as process:
        url = address(process)
        shutil.rmtree(models[0])  # It has been unloaded by now, and must still come back.
        for preset in GENERATORS:
            ways = {"seed": 1}, {"reference": picture(1)}, {"style": STYLES[0]}
            drawn = [inkmill.Client(url, preset).illustrate(picture(0), **way) for way in ways]
            assert {image.size for image in drawn} == {picture(0).size}
            assert len({image.tobytes() for image in drawn}) == 3
