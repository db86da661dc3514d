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

import numpy as np
import psutil
import pytest
from PIL import Image

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
INKMILL = str(Path(sys.executable).with_name("inkmill"))
STYLES = ["bold", "Émile & <co>"]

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


def difference(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float))


def psnr(a, b):
    return 10 * np.log10(255**2 / max(np.mean(difference(a, b) ** 2), 1e-9))


def run(*arguments, **options):
    return subprocess.run([INKMILL, *map(str, arguments)], capture_output=True, text=True, timeout=400, **options)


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
def started(*arguments, before=()):
    command = [*map(str, before), INKMILL, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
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
