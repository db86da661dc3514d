"""Sweep files, the search and the report, without Ray."""

import csv
import math
import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkmill import InkmillError, config
from inkmill.datasets import labelling
from inkmill.datasets.prepare import prepare
from inkmill.hardware import Hardware, Node
from inkmill.labels import lines
from inkmill.sweeps import file, report, study, table
from inkmill.sweeps.ledger import Sweep, SweepFolder, Trial
from inkmill.sweeps.standings import Standings
from tests.support import refusal

HEAD = "train: illustrator\nminutes: 1\nphotos: .\nart: .\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "a.yaml"

    def read(content, *overrides):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file.read(path, overrides)

    return read


def searched(plan, score):
    trials = []
    while len(trials) < plan.count():
        point = study.next_point(plan, trials, sorted(trials, key=lambda trial: -trial.score))
        if point is None:
            break
        trials.append(Trial(number=len(trials), point=point, status="finished", score=score(plan.config(point))))
    return trials


@pytest.mark.parametrize(
    "typed",
    [
        "\ufefftrain: illustrator\r\nminutes: 1\r\nphotos: été\r\nart: 'e\u0301te\u0301'\r\nsearch:\r\n  weights:\r\n"
        "    content:\r\n      log:\r\n      - 1e-4\r\n      - 1E0  # é\r\n".encode(),
        "---\nsearch: {weights.content: {Log: ['.0001', 1]}}\n\ntrain : illustrator \nminutes: 1\nphotos: été/\n"
        "art: ./été\ntrials:".encode("utf-16"),
    ],
)
def test_a_file_as_people_type_it(typed, read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("été").mkdir()
    assert read(typed) == read(HEAD.replace(".", "été") + "search:\n  weights.content: {log: [0.0001, 1.0]}\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("search:\n  weights.contnet: {log: [1, 2]}", "did you mean 'weights.content'"),
        ("trails: 3\nsearch:\n  width: {choice: [8]}", "did you mean 'trials'"),
        ("search:\n  weights.cycle: {log: [1, 2]}", "--preset paper"),
        ("search:\n  width: [8, 16]", "line 6: width does not say how to search"),
        ("search:\n  width: {choices: [8, 16]}", "did you mean 'choice'"),
        ("search:\n  width: {choice: 8}", "needs one list"),
        ("search:\n  width: {choice: [8, 9]}", "width='9' is not valid"),
        ("search:\n  weights.content: {log: [0, 1]}", "above 0"),
        ("search:\n  weights.content: {range: [2, 1]}", "the lower first"),
        ("search:\n  weights.content: {range: [0,5, 1]}", "two numbers"),
        ("search:\n  weights.content: {range: [-1, 1]}", "greater than or equal to 0"),
        ("search:\n  width: {grid: [8]}\n  width: {grid: [16]}", "searched twice"),
        ("search:\n  workers: {grid: [1, 2]}", "cannot be searched"),
        ("search: &a\n  b: *a", "does not say how"),
        ("trials: 2\nsearch:\n  width: {grid: [8, 24]}", "give 3 or more"),
        ("workers: 8\nsearch:\n  width: {grid: [8]}", "cannot share batch=2"),
        ("images: .\nsearch:\n  width: {grid: [8]}", "does not use images"),
        ("", "nothing to search"),
    ],
)
def test_a_mistake_is_named(content, message, read):
    with pytest.raises(InkmillError, match=message):
        read(HEAD + content)


def test_the_command_names_a_mistake_before_anything_starts(home):
    assert "did you mean 'colour-lists'" in refusal("sweep", "color-lists", "--name", "a")
    assert "add --images DATA" in refusal("sweep", "colour-lists", "--name", "a")
    assert "with 999 cores" in refusal("sweep", "colour-lists", "--name", "a", "--images", ".", "cpus=999")
    assert not (home / "sweeps").exists()


def test_overrides_fix_a_key_search_one_or_replace_the_budget(read):
    content = HEAD + "search:\n  width: {grid: [8, 16]}\n  crop: {grid: [32]}"
    plan = read(content, "width=32", "steps=9", "batch={range: [2, 6]}")
    assert (plan.config({}).width, plan.config({}).minutes, list(plan.search)) == (32, None, ["crop", "batch"])


@pytest.mark.parametrize("name", file.ready_made())
def test_each_ready_made_sweep_gives_different_valid_trials(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for weights in ("hed", "photosketch"):
        Path(weights).mkdir()
    draws_characters = "train: characters" in file.ready_made()[name].read_text()
    plan = file.read(Path(name), ["images=."] if draws_characters else ["photos=.", "art=."])
    configs = [plan.config(trial.point) for trial in searched(plan, lambda _: 0)]
    assert len(set(configs)) == plan.count() >= 3 and configs[0] == plan.config({})


@settings(max_examples=8)
@given(st.sets(st.sampled_from([8, 24, 32, 40]), min_size=1), st.integers(2, 3), st.integers(6, 14))
def test_every_point_is_new_and_inside_the_space_and_the_grid_is_covered(read, widths, most, trials):
    space = f"trials: {trials}\nsearch:\n  width: {{grid: {sorted(widths)}}}\n  batch: {{range: [1, {most}]}}"
    found = [trial.point for trial in searched(read(HEAD + space), lambda keys: keys.batch)[1:]]
    assert len({*map(repr, found)}) == len(found) == min(trials - 1, most * len(widths))
    assert {int(point["width"]) for point in found} == widths and {p["batch"] for p in found} <= {*range(1, most + 1)}


def test_the_search_closes_in_and_knows_which_key_mattered(read):
    plan = read(HEAD + "trials: 30\nsearch:\n  weights.content: {log: [0.01, 100]}\n  weights.colour: {range: [0, 5]}")
    late = []
    for best in (0.03, 0.1, 0.25, 0.6, 2, 7, 20, 60):
        trials = searched(plan, lambda keys, best=best: -abs(math.log(keys.weights.content / best)))
        late.append(sorted(trial.score for trial in trials[15:])[7])
    assert sum(late) / len(late) > -1  # At random, it would be below −2.3.
    assert study.importances(plan, sorted(trials, key=lambda trial: -trial.score))["weights.content"] > 0.6


def test_concurrency_follows_the_machine(read):
    def shared(machine, *overrides):
        allotment, at_once = read(HEAD + "batch: 4\nsearch:\n  width: {grid: [8]}", *overrides).share_out(machine)
        return allotment.each, at_once

    cpu, gpu, empty = Hardware((Node(2),)), Hardware((Node(16, 2),)), Hardware((Node(0),), clustered=True)
    assert shared(empty) == ({"CPU": 1, "GPU": 1}, 4) and shared(empty, "parallel=9")[1] == 9
    assert shared(cpu) == ({"CPU": 1, "GPU": 0}, 2) and shared(cpu, "workers=2")[1] == 1
    assert shared(gpu) == ({"CPU": 8, "GPU": 1}, 2) and shared(gpu, "gpus=0.25") == ({"CPU": 2, "GPU": 0.25}, 8)
    for machine, *overrides in ((cpu, "workers=3"), (cpu, "gpus=0.5"), (gpu, "workers=3")):
        with pytest.raises(InkmillError, match="this machine has"):
            shared(machine, *overrides)


def test_lines_are_found_once_for_all_palettes(creatures, tmp_path, monkeypatch):
    data = prepare(creatures, tmp_path / "set")
    first = labelling.label(config.resolve("characters", {"palette": "learned:3"}), data)
    monkeypatch.setattr(lines, "extract", lambda *_, **__: pytest.fail("they were found again"))
    second = labelling.label(config.resolve("characters", {"palette": "crayola-64"}), data)
    assert second[3].lines == first[3].lines and first[3].lines.getbbox() and len(second.palette) == 64


def test_users_text_stays_text_in_the_report_the_table_and_the_command(read, tmp_path):
    palette = tmp_path / "<img src=x> $(é).txt"
    palette.write_text("#000000\n#ffffff\n")
    plan = read(f"train: characters\nimages: .\nsteps: 5\nsearch:\n  palette: {{grid: ['{palette}', crayola-64]}}")
    folder = SweepFolder(tmp_path / "sweep")
    folder.write(Sweep(name="a b", plan=plan, prepared={}, data_digest="", judge="", run_id=""))
    folder.trial(0).write(Trial(number=0, point={}, status="finished", score=0.2, margin=0.01))
    folder.trial(1).write(Trial(number=1, point={"palette": str(palette)}, status="finished", score=0.4, margin=0.01))
    assert "incomplete: 2 of 3" in Standings(folder).verdict and not Standings(folder).winner
    folder.trial(2).write(Trial(number=2, point={"palette": "crayola-64"}, status="failed", reason="=1+<b>"))
    standings = Standings(folder)
    report.write(standings)
    table.write(standings)
    assert standings.beat_defaults and not re.search("<img src=x|1\\+<b>|https?:|<script", folder.report.read_text())
    rows = list(csv.DictReader(folder.table.read_text("utf-8-sig").splitlines()))
    assert (rows[0]["palette"], rows[0]["score"], rows[2]["reason"]) == (str(palette), "0.4", "'=1+<b>")
    assert shlex.split(standings.command(standings.winner))[-3:] == ["--name", "a b", f"palette={palette}"]
    folder.trial(1).update(margin=0.3)
    assert "within the noise" in Standings(SweepFolder(folder.path)).verdict
