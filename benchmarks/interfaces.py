"""`python -m benchmarks.interfaces MODEL`: time and memory as users meet them, through the CLI, Python and HTTP."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageDraw

import inkmill
from inkmill.locate import locate
from inkmill.server import serving

SIZES = {"small": (333, 217), "12-megapixel": (4032, 3024)}

type Figures = dict[str, float]
type Requests = dict[str, dict[str, object]]  # Each one's options.


def command(*arguments: object) -> Figures:
    """From a cold start to the end. A child's peak memory includes ours at its birth, so call this early."""
    began = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "inkmill", *map(str, arguments)], stdout=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"inkmill {arguments[0]} failed")
    return {"seconds": round(time.perf_counter() - began, 2), "peak_megabytes": usage.ru_maxrss // 1024}


def warm(call: Callable[[], object]) -> Figures:
    def once() -> float:
        began = time.perf_counter()
        call()
        return time.perf_counter() - began

    return {"seconds": round(median([once() for _ in range(4)][1:]), 3)}


def write_photo(path: Path, size: tuple[int, int]) -> Path:
    """Blots with grain, which costs a codec about what a photo does."""
    chance = np.random.default_rng(0)
    blots, grain = (
        Image.fromarray(chance.integers(256, size=(size[1] // k, size[0] // k, 3), dtype=np.uint8)) for k in (40, 2)
    )
    Image.blend(blots.resize(size, Image.Resampling.BICUBIC), grain.resize(size), 0.08).save(path, quality=92)
    return path


def write_sketch(path: Path, size: tuple[int, int]) -> Path:
    """Overlapping loops, as photographed on paper."""
    page, unit = Image.new("RGB", size, (236, 230, 218)), min(size) / 10
    for left, top in np.random.default_rng(0).uniform(1, 6, (8, 2)) * unit:
        ImageDraw.Draw(page).ellipse((left, top, left + 3 * unit, top + 3 * unit), None, "#333", int(unit / 10))
    page.save(path, quality=92)
    return path


def prepare_commands(scratch: Path, photos: dict[str, Path]) -> Iterator[tuple[str, Figures]]:
    yield "--help", command("--help")
    for label, count in (("small", 5000), ("12-megapixel", 50)):
        (scratch / label).mkdir()
        for number in range(count):
            (scratch / label / f"{number}.jpg").hardlink_to(photos[label])
        yield f"prepare {count} {label}", command("prepare", scratch / label, scratch / f"{label}-set")


def label_commands(scratch: Path, photos: dict[str, Path]) -> Iterator[tuple[str, Figures]]:
    for (label, photo), way in product(photos.items(), ("--sketch=default", "--palette=prismacolor:73")):
        yield f"label {way} {label}", command("label", photo, way, "--out", scratch / "out")


def character_requests(scratch: Path, photos: dict[str, Path]) -> Requests:
    requests: Requests = {"seed": {"seed": 1}}
    for label, photo in photos.items():
        requests[f"sketch {label}"] = {"sketch": write_sketch(scratch / f"sketch-{label}.jpg", SIZES[label])}
        requests |= {f"{name} {label}": {name: photo} for name in ("colors", "image")}
    return requests | {"image, 20 steps": {"image": photos["small"], "steps": 20}}


def main(model: str) -> None:
    with TemporaryDirectory() as name:
        scratch, characters = Path(name), locate(model).draws_characters
        photos = {label: write_photo(scratch / f"{label}.jpg", size) for label, size in SIZES.items()}
        action, others = ("generate", label_commands) if characters else ("illustrate", prepare_commands)
        requests = character_requests(scratch, photos) if characters else {k: {"photo": v} for k, v in photos.items()}
        found = {f"cli {label}": figures for label, figures in others(scratch, photos)}
        for label, options in requests.items():
            words = (value if key == "photo" else f"--{key}={value}" for key, value in options.items())
            found[f"cli {action} {label}"] = command(action, model, *words, "--out", scratch / "out")

        def time_calls(interface: str, drawer: object) -> None:
            for label, options in requests.items():
                found[f"{interface} {action} {label}"] = warm(partial(getattr(drawer, action), **options))

        time_calls("python", inkmill.load(model))
        with serving([model], "127.0.0.1", 0) as server:
            time_calls("http", inkmill.Client(server.url))
    print(json.dumps(found, indent=2))


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
