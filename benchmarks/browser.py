"""The system's Chromium, which can reach only this machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import cos, sin, tau
from shutil import which

from playwright.sync_api import Browser, Page, sync_playwright

CHROMIUM = which("chromium")


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        with playwright.chromium.launch(executable_path=CHROMIUM, args=[rules, "--no-proxy-server"]) as browser:
            yield browser


def loop_on_canvas(page: Page, x: float, y: float, radius: float) -> None:
    """Draw a circle with the mouse, in shares of the canvas's side. The button stays down."""
    box = page.get_by_role("application").bounding_box()
    assert box
    for step in range(25):
        across, down = x + radius * cos(tau * step / 24), y + radius * sin(tau * step / 24)
        page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
        if not step:
            page.mouse.down()
