"""The README's commands, run as written from an installed wheel, on a short budget."""

import csv
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from contextlib import ExitStack

import httpx
import pytest
from PIL import Image

import inkmill
from inkmill import ports
from tests.support import ROOT, doodle, picture, wait_for, write_creatures, write_pictures

README = (ROOT / "README.md").read_text()


UV = [sys.executable, "-m", "uv", "--quiet"]


def install(requirement, venv):
    """A virtual environment with only us in it, which borrows the dependencies from this one."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    subprocess.run([*UV, "pip", "install", "--no-deps", "--python", venv, requirement], check=True)
    (packages,) = venv.glob("lib/*/site-packages")
    assert {path.name for path in packages.iterdir()} == {"inkmill", f"inkmill-{inkmill.__version__}.dist-info"}
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return {file.relative_to(packages): file.read_bytes() for file in packages.glob("inkmill/**/*.*") if file.is_file()}


@pytest.fixture
def wheel_bin(tmp_path):
    """An install from git gives the very same files, so what holds for one holds for both."""
    subprocess.run([*UV, "build", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    git = ["git", "--git-dir", tmp_path / "copy.git", "--work-tree", ROOT, "-c", "user.name=a", "-c", "user.email=a"]
    subprocess.run(["git", "init", "--quiet", "--bare", tmp_path / "copy.git"], check=True)
    for words in (["add", "--all"], ["commit", "--quiet", "--message", "The tree as it stands"]):
        subprocess.run([*git, *words], check=True, cwd=ROOT)
    from_git = install(f"git+{(tmp_path / 'copy.git').as_uri()}", tmp_path / "from-git")
    assert install(*tmp_path.glob("*.whl"), tmp_path / "venv") == from_git
    return tmp_path / "venv" / "bin"


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_readmes_commands_work(wheel_bin, tmp_path, home):
    cwd, port = tmp_path / "studio", str(ports.free_port())
    write_pictures(cwd / "photos", 50)
    write_pictures(cwd / "art" / "beatrix-potter", 50, first_seed=50)
    write_creatures(cwd / "cast", 4)
    for name in ("trainers", "tuning", "serving", "cluster"):
        (cwd / name).mkdir()
        (cwd / name / "__init__.py").write_text("raise SystemExit('the user has a package of this name')")
    picture(0).save(cwd / "holiday.jpg")
    doodle().save(cwd / "doodle.png")
    where = {"cwd": cwd, "env": os.environ | {"PATH": f"{wheel_bin}{os.pathsep}{os.environ['PATH']}"}}
    lines = [line for block in re.findall(r"```sh\n(.*?)```", README, re.S) for line in block.splitlines()]
    with ExitStack() as stack:
        for line in lines:
            words = shlex.split(line.replace("8000", port), comments=True)
            if words[0] in ("make", "source") or "--address" in words:  # .ci/run and tests/clustered have these.
                continue
            if words[1] in ("serve", "ui"):
                listen = port if words[1] == "serve" else "0"
                process = stack.enter_context(
                    subprocess.Popen([*words, "--port", listen], stdout=subprocess.PIPE, **where)
                )
                stack.callback(process.terminate)
                url = process.stdout.readline().split()[-1].decode()
                wait_for(lambda url=url: httpx.get(url, timeout=120).status_code < 500)
            else:
                more = ["--steps", "3"] * (words[1] in ("train", "sweep")) + ["--workers", "2"] * (
                    words[2] == "illustrator"
                )
                more += ["--preset", "smoke"] * (words[1] == "train")  # The demo trains the default ones.
                subprocess.run(words + more, check=True, **where)
        assert httpx.get(f"http://127.0.0.1:{port}/studio/main.js").status_code == 200
        for block in re.findall(r"```python\n(.*?)```", README, re.S):
            subprocess.run(["python", "-c", block.replace("8000", port)], check=True, **where)
    (table,) = home.glob("sweeps/trial/1/trials.csv")
    assert len({row["score"] for row in csv.DictReader(table.read_text().splitlines())}) == 4
    for result in ("drawn/holiday.png", "served.png", "python.png"):
        assert Image.open(cwd / result).size == picture(0).size
    assert Image.open(cwd / "creature.png").tobytes() == Image.open(cwd / "drawn" / "0.png").tobytes()


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
