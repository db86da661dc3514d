"""`python -m benchmarks.interfaces MODEL`: time and memory as users meet them, through the CLI, Python and HTTP."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

SIZES = {"small": (333, 217), "12-megapixel": (4032, 3024)}


def command(*arguments: object) -> dict[str, float]:
    """From a cold start to the end. A child's peak memory includes ours at its birth, so call this early."""
    began = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "inkmill", *map(str, arguments)], stdout=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"inkmill {arguments[0]} failed")
    return {"seconds": round(time.perf_counter() - began, 2), "peak_megabytes": usage.ru_maxrss // 1024}


def warm(call: Callable[[], object]) -> dict[str, float]:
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


def main(model: str) -> None:
    found = {}
    with TemporaryDirectory() as name:
        scratch = Path(name)
        photos = {label: write_photo(scratch / f"{label}.jpg", size) for label, size in SIZES.items()}
        found["cli --help"] = command("--help")
        for label, photo in photos.items():
            found[f"cli illustrate {label}"] = command("illustrate", model, photo, "--out", scratch / "out")
        for label, count in (("small", 5000), ("12-megapixel", 50)):
            (scratch / label).mkdir()
            for number in range(count):
                (scratch / label / f"{number}.jpg").hardlink_to(photos[label])
            found[f"cli prepare {count} {label}"] = command("prepare", scratch / label, scratch / f"{label}-set")

        import inkmill
        from inkmill.server import serving

        illustrator = inkmill.load(model)
        for label, photo in photos.items():
            found[f"python illustrate {label}"] = warm(partial(illustrator.illustrate, photo))
        with serving([model], "127.0.0.1", 0) as server:
            client = inkmill.Client(server.url)
            for label, photo in photos.items():
                found[f"http illustrate {label}"] = warm(partial(client.illustrate, photo))
    print(json.dumps(found, indent=2))


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
