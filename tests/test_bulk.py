"""Work on many files: interrupted, repeated, and on a private Ray cluster."""

import json
import signal
import subprocess
import time

import psutil
import pytest
from PIL import Image

from inkmill import conversions
from inkmill.conversions import Sketching, sketcher
from inkmill.datasets.dataset import Dataset
from inkmill.datasets.prepare import prepare
from tests.support import (
    INKMILL,
    contacted,
    encoded,
    leftovers,
    picture,
    report,
    started,
    tracer,
    wait_for,
    write_pictures,
)


def stamps(folder, pattern="*"):
    return {file.name: file.stat().st_mtime_ns for file in folder.glob(pattern) if not file.name.startswith(".")}


def interrupted_at(count):
    def watch(event):
        if event.get("done") == count:
            raise KeyboardInterrupt

    return watch


def test_an_interrupted_prepare_keeps_the_former_data_set_and_redoes_no_finished_part(tmp_path, monkeypatch):
    monkeypatch.setattr("inkmill.datasets.pixels.PICTURES_PER_PART", 4)
    source, target, seen = write_pictures(tmp_path / "in", 3, first_seed=50), tmp_path / "set", []
    former = prepare(source, target).manifest
    (write_pictures(source, 20) / "1.png").write_text("not a picture")
    with pytest.raises(KeyboardInterrupt):
        prepare(source, target, watch=interrupted_at(14))
    assert Dataset(target).manifest == former and Dataset(target)[0].tobytes() == picture(50).tobytes()
    made = prepare(source, target, watch=seen.append).manifest
    assert [event["done"] for event in seen if "done" in event] == list(range(13, 21))
    assert made == prepare(source, tmp_path / "unbroken").manifest and made.skipped[0].file == "1.png"
    assert {file.name for file in target.iterdir()} == {*made.parts, made.index, "manifest.json"}


def test_a_result_is_made_again_only_if_its_picture_or_its_options_changed(tmp_path):
    source, out = write_pictures(tmp_path / "in", 3), tmp_path / "out"

    def remade(palette):
        before = stamps(out)
        assert len(report("label", source, "--out", out, "--palette", palette)["written"]) == 3
        return {name for name, stamp in stamps(out).items() if before.get(name) != stamp}

    assert len(remade("crayola-64")) == 3
    picture(7).save(source / "1.png")
    (out / "2.png").unlink()
    assert remade("crayola-64") == {"1.png", "2.png"} and len(remade("prismacolor")) == 3


def test_pictures_in_lanes_keep_their_order_and_only_huge_ones_take_turns(tmp_path, monkeypatch):
    files = sorted(write_pictures(tmp_path / "in", 4, size=(24, 16)).iterdir())
    (tmp_path / "bad.png").touch()
    items = [(number, file, f"{number}.png") for number, file in enumerate([*files, tmp_path / "bad.png"])]
    busy, most, make = set(), [], Sketching.make

    def watched(work, file):
        busy.add(file)
        time.sleep(0.1)
        most.append(len(busy & {*files}))
        busy.remove(file)
        return make(work, file)

    monkeypatch.setattr(Sketching, "make", watched)
    for huge, alone in ((24 * 16, False), (24 * 16 - 1, True)):
        monkeypatch.setattr(conversions, "_HUGE_PIXELS", huge)
        outcomes, most[:] = [], []
        Sketching(tmp_path / str(huge), "default").do(items, 4, outcomes.append)
        assert [(number, bool(fault)) for number, fault in outcomes] == [(n, n == 4) for n in range(5)]
        assert (max(most) == 1) == alone


@pytest.mark.thorough
def test_many_pictures_go_through_ray_data_which_redoes_no_finished_one(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHON_CPU_COUNT", "8")  # With fewer, one process would do.
    source, out = write_pictures(tmp_path / "in", Sketching.many, size=(24, 16)), tmp_path / "out"
    (source / "bad.png").touch()
    command = "label", source, "--out", out, "--sketch", "default", "--json"
    with started(*command) as process:
        wait_for(lambda: len(psutil.Process(process.pid).children(recursive=True)) > 2)
        process.send_signal(signal.SIGTERM)
        assert "Ray Data" in process.communicate()[1]
    assert process.returncode == 130 and not leftovers()
    report("label", source / "7.png", "--out", out, "--sketch", "default")
    finished = stamps(out)
    with started(*command, before=tracer(tmp_path / "trace")) as process:
        found = json.loads(process.communicate()[0])
    assert process.returncode == 1 and [own["image"] for own in found["failed"]] == [str(source / "bad.png")]
    assert finished.items() < stamps(out).items() and len(stamps(out)) == len(found["written"]) == Sketching.many
    assert contacted(tmp_path / "trace") == {"loopback"} and not leftovers()
    assert Image.open(out / "8.png").tobytes() == sketcher("default").render(picture(8, (24, 16))).tobytes()


def test_a_picture_can_come_through_a_pipe(tmp_path):
    command = [INKMILL, "label", "/dev/stdin", "--palette", "crayola-64", "--out", tmp_path]
    subprocess.run(command, input=encoded(picture(0, (24, 16))), check=True)
    assert Image.open(tmp_path / "stdin.png").size == (24, 16)
