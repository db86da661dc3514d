"""Made-up pictures, and the `inkmill` command as a user runs it."""

import io
import ipaddress
import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
from PIL import Image, ImageDraw
from prometheus_client.parser import text_string_to_metric_families
from scipy import ndimage

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
INKMILL = str(Path(sys.executable).with_name("inkmill"))
NARROW = ["size=64", "width=128"]  # MISS GAN, for tests of what holds at any size.
TINY_PAPER = ["paper", "sketch=default", "size=32", "width=16", "latent=16", "batch=4", "steps=5", "palette=learned:6"]
STYLES = ["bold", "Émile & <co>"]
ODD_NAME = "modèle <i> #2?"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the reference data in ../shared")


def picture(seed, size=(80, 64), mode="RGB"):
    blots = np.random.default_rng(seed).integers(256, size=(6, 6, len(mode)), dtype=np.uint8)
    return Image.fromarray(blots, mode).resize(size, Image.Resampling.BICUBIC)


def encoded(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def write_pictures(folder, count, first_seed=0, size=(80, 64)):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        picture(first_seed + number, size).save(folder / f"{number}.png")
    return folder


def creature(seed, size=(96, 80)):
    """A body, a head and an eye, in flat colours with dark outlines, on a transparent ground."""
    chance, page = np.random.default_rng(seed), Image.new("RGBA", (4 * size[0], 4 * size[1]))
    scale, pen = np.array(page.size), ImageDraw.Draw(page)
    head = chance.uniform((0.3, 0.28), (0.7, 0.32))
    for centre, radius in (((0.5, 0.64), chance.uniform(0.18, 0.3, 2)), (head, 0.2), (head, 0.06)):
        box = [*(scale * np.subtract(centre, radius)), *(scale * np.add(centre, radius))]
        pen.ellipse(box, tuple(chance.integers(70, 240, 3).tolist()), "#222", 5)
    return page.reduce(4)


def write_creatures(folder, count, first_seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        creature(first_seed + number).save(folder / f"{number}.png")
    return folder


def doodle(shape="ring", size=(300, 300), width=4, ink="black", paper="white", mode="RGB"):
    page = Image.new(mode, size, paper)
    pen, scale = ImageDraw.Draw(page), np.tile(size, 2)
    if shape == "ring":
        pen.ellipse((scale * (0.15, 0.2, 0.85, 0.8)).tolist(), outline=ink, width=width)
        pen.line((scale * (0.15, 0.5, 0.85, 0.5)).tolist(), ink, width)
    else:
        pen.rectangle((scale * (0.4, 0.05, 0.6, 0.95)).tolist(), outline=ink, width=width)
    return page


def line_agreement(ours, theirs):
    """The lesser of the shares of each one's strokes that lie within a pixel of the other's."""
    return min(ndimage.maximum_filter(b, 3)[a].mean() for a, b in ((ours, theirs), (theirs, ours)))


def difference(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float))


def psnr(a, b):
    return 10 * np.log10(255**2 / max(np.mean(difference(a, b) ** 2), 1e-9))


def run(*arguments, before=(), **options):
    return subprocess.run(
        [*map(str, before), INKMILL, *map(str, arguments)], capture_output=True, text=True, timeout=400, **options
    )


def report(*arguments, **options):
    done = run(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(*arguments, **options):
    """The one line that a mistake gets."""
    done = run(*arguments, **options)
    errors = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
    assert done.returncode != 0 and len(errors) == 1 and "Traceback" not in done.stderr, done.stderr
    return errors[0]


@contextmanager
def started(*arguments, before=(), **options):
    command = [*map(str, before), INKMILL, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def address(process):
    """Where a started server says that it listens."""
    line = process.stdout.readline()
    assert line, process.stderr.read()
    return line.split()[-1]


def wait_for(condition, seconds=180, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)
    return found


def leftovers():
    """Processes, other than this one, that were started with the current Inkmill home."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get("INKMILL_HOME") == os.environ["INKMILL_HOME"]:
                found.append(process.cmdline())
    return found


def alive(processes):
    def lives(process):
        with suppress(psutil.Error):
            return process.is_running() and process.status() != "zombie"

    return list(filter(lives, processes))


def replicas(command, deployment):
    family = [process.as_dict(["cmdline", "pid"], []) for process in command.children(recursive=True)]
    return [psutil.Process(own["pid"]) for own in family if f":inkmill:{deployment}" in "".join(own["cmdline"] or ())]


def metric(url, name, labels=None, headers=None):
    """The sum of a server's samples that have these labels."""
    families = text_string_to_metric_families(httpx.get(f"{url}/metrics", headers=headers, timeout=60).text)
    samples = [sample for family in families for sample in family.samples]
    return sum(own.value for own in samples if own.name == name and (labels or {}).items() <= own.labels.items())


def tracer(log):
    """A prefix that logs where a command and its descendants connect or send."""
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    return [
        "strace",
        "--seccomp-bpf",
        "-f",
        "-qq",
        "-e",
        "trace=connect,sendto",
        "-e",
        "signal=none",
        "-s",
        "0",
        "-o",
        log,
    ]


def contacted(log):
    """The addresses in a tracer's log, with all of this machine's own as "loopback". A name lookup counts too."""
    found = set()
    for port, text in re.findall(r'port=htons\((\d+)\)[^}]*?"([0-9a-f.:]+)"', log.read_text()):
        found.add("loopback" if ipaddress.ip_address(text).is_loopback and port != "53" else f"{text}:{port}")
    return found
