"""`python -m benchmarks.serving ILLUSTRATOR CHARACTERS`: what HTTP adds, and how the server bears load."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import httpx
import numpy as np
import psutil

import inkmill
from benchmarks.browser import chromium, loop_on_canvas
from benchmarks.callers import Call, burst, sustained
from benchmarks.interfaces import SIZES, write_photo, write_sketch
from inkmill import images
from inkmill.heap import dedicate_process
from inkmill.pipelines.generate import Characters
from inkmill.pipelines.illustrate import Illustrator
from inkmill.server import Server, serving

ROUNDS, CLIENTS, BATCH = 15, 32, 8
# From the lifting of the pen to the first frame that has the new picture.
_STOPWATCH = """() => {
  const picture = document.querySelector("[data-part=result]");
  window.stroke = new Promise((done) => addEventListener("pointerup", ({ timeStamp }) => {
    picture.onload = () => requestAnimationFrame(() => done(performance.now() - timeStamp));
  }, { once: true, capture: true }));
}"""


def _processes(server: Server) -> list[psutil.Process]:
    driver = psutil.Process(server.child.process.pid)
    return [driver, *driver.children(recursive=True)]


def _settled_megabytes(server: Server) -> int:
    time.sleep(8)
    return sum(process.memory_full_info().pss for process in _processes(server) if process.cmdline()) >> 20


@contextmanager
def _paused(server: Server) -> Iterator[None]:
    """Even idle, Ray would slow the rival."""
    processes = _processes(server)
    try:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in filter(psutil.Process.is_running, processes):
            process.resume()
        time.sleep(0.5)


def _seconds(work: Callable[[], object], times: int) -> float:
    took = []
    for _ in range(times + 1):
        began = time.perf_counter()
        work()
        took.append(time.perf_counter() - began)
    return median(took[1:])


def _spread(values: list[float]) -> dict[str, float]:
    return {"median": round(median(values), 2), "least": round(min(values), 2), "most": round(max(values), 2)}


def beside_the_library(server: Server, call: Call, model: Any, set_up: Callable[[], Any]) -> dict[str, Any]:
    """Both go from a file's bytes to a PNG's. The library has the better of lone pictures and batches."""

    def draw(count: int) -> object:
        return [images.to_png(picture) for picture in model.draw([set_up() for _ in range(count)])]

    rounds: dict[str, list[float]] = {"library_ms": [], "http_adds_ms": [], "load_per_second": [], "load_share": []}
    for _ in range(ROUNDS):
        alone = sustained(call, 1, 1)[2]
        with _paused(server):
            lone, batched = _seconds(lambda: draw(1), 8), _seconds(lambda: draw(BATCH), 1) / BATCH
        rate = sustained(call, CLIENTS, 3)[0]
        for own, value in zip(
            rounds.values(), (1e3 * lone, 1e3 * (alone - lone), rate, rate * min(lone, batched)), strict=True
        ):
            own.append(value)
    return {name: _spread(values) for name, values in rounds.items()}


def stroke_milliseconds(url: str, name: str) -> dict[str, float]:
    with chromium() as browser:
        page, took = browser.new_page(viewport={"width": 1280, "height": 900}), []
        page.goto(f"{url}/#model={quote(name)}")
        page.get_by_text("Drawn by version").wait_for()
        for x, y, radius in np.random.default_rng(0).uniform((0.3, 0.3, 0.05), (0.7, 0.7, 0.25), (15, 3)):
            loop_on_canvas(page, x, y, radius)
            page.evaluate(_STOPWATCH)
            page.mouse.up()
            took.append(page.evaluate("window.stroke"))
    return _spread(took)


def main(*models: str) -> None:
    dedicate_process()
    illustrator, characters = (inkmill.load(model) for model in models)
    assert isinstance(illustrator, Illustrator) and isinstance(characters, Characters)
    with TemporaryDirectory() as scratch:
        photo, large = (
            write_photo(Path(scratch, "photo.jpg"), size).read_bytes() for size in ((256, 256), SIZES["12-megapixel"])
        )
        sketch = write_sketch(Path(scratch, "sketch.png"), (256, 256)).read_bytes()
    with serving(models, "127.0.0.1", 0) as server:

        def call(number: int, action: str, **files: bytes) -> Call:
            url = f"{server.url}/v1/models/{quote(server.names[number])}/{action}"
            return Call(httpx.Request("POST", url, files=files))

        redraw, follow = call(0, "illustrate", photo=photo), call(1, "generate", sketch=sketch)
        found: dict[str, Any] = {"stroke_ms": stroke_milliseconds(server.url, server.names[1])}
        burst(redraw, BATCH)
        memory = {"before": _settled_megabytes(server)}
        found["illustrate"] = beside_the_library(
            server, redraw, illustrator, lambda: illustrator.set_up(photo, illustrator.code(), 1, None, None)
        )
        found["generate"] = beside_the_library(
            server, follow, characters, lambda: characters.plan(characters.read(sketch))
        )
        found["32 clients for a minute"] = sustained(redraw, CLIENTS, 60)[1]
        found["500 at once"] = burst(redraw, 500)
        memory["after those"] = _settled_megabytes(server)
        found["8 of 12 megapixels at once"] = burst(call(0, "illustrate", photo=large), 8)
        memory["after the large"] = _settled_megabytes(server)
    print(json.dumps(found | {"megabytes": memory}, indent=2))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
