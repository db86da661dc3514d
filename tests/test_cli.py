import subprocess
import sys

import pytest

from tests.support import picture, refusal, report, run


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "inkmill", "--help"], capture_output=True, text=True
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "illustrate" in done.stdout and not loaded & {"torch", "ray", "mlflow", "numpy", "pyarrow", "pydantic"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("prepare nowhere set", "nowhere does not exist"),
        ("prepare photo.png set", "neither a folder nor a whole zip"),
        ("TRAIN --art nowhere", "nowhere does not exist"),
        ("TRAIN weights.contnt=1", "did you mean 'weights.content'"),
        ("TRAIN --steps 0", "steps=0"),
        ("TRAIN --minutes soon", "--minutes"),
        ("TRAIN --preset paper --workers 2", "batch=1"),
        ("TRAIN --config nowhere.yaml", "nowhere.yaml"),
        ("TRAIN --name ../up", "cannot be a model's name"),
        ("TRAIN --resum", "--resume"),
        ("illustrate nobody photo.png --out out", "neither a bundle folder nor a registered model"),
        ("illustrate ./no/where photo.png --out out", "not a bundle folder"),
        ("illustrate BUNDLE nowhere.png --out out", "nowhere.png does not exist"),
        ("illustrate BUNDLE photo.png --out out --style bolt", "did you mean 'bold'"),
        ("illustrate BUNDLE photo.png --out out --reference nowhere.png", "nowhere.png"),
        ("illustrate BUNDLE photo.png --out out --strength 2", "0 to 1"),
        ("illustrate BUNDLE photo.png --out photo.png", "photo.png"),
        ("illustrate BUNDLE photo.png", "--out"),
        ("import photo.png --out out", "no PyTorch checkpoint"),
        ("import photo.png --out .", "already exists"),
    ],
)
def test_a_mistake_gets_one_line(arguments, words, folders, smoke_bundle, tmp_path):
    picture(0).save(tmp_path / "photo.png")
    train = ["train", "illustrator", "--photos", folders[0], "--art", folders[1], "--name", "a"]
    expanded = [
        part for word in arguments.split() for part in {"TRAIN": train, "BUNDLE": [smoke_bundle]}.get(word, [word])
    ]
    assert words in refusal(*expanded, cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["photo.png"]


def test_a_dry_run_prints_a_config_that_can_be_given_back(folders, tmp_path, home):
    command = "train", "illustrator", "--photos", folders[0], "--art", folders[1], "--name", "dry", "--dry-run"
    (tmp_path / "a.yaml").write_text(run(*command, "--preset", "paper", "weights.cycle=3").stdout)
    keys = report(*command, "--config", tmp_path / "a.yaml")["config"]
    assert (keys["recipe"], keys["weights.cycle"]) == ("missgan", 3) and not (home / "runs" / "dry").exists()


def test_a_files_name_cannot_drive_the_terminal(tmp_path):
    (tmp_path / "in").mkdir()
    picture(0).save(tmp_path / "in" / "a.png")
    (tmp_path / "in" / "\x1b[2J[bold]\n.png").touch()
    assert r"skipped \x1b[2J[bold]\n.png: empty" in run("prepare", tmp_path / "in", tmp_path / "set").stderr
