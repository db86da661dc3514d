"""The demo's characters, which are OpenMoji's animals, and a few doodles to draw from."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy.interpolate import CubicSpline

from inkmill.demo.material import emoji_font

_SIDE = 256
_ANIMALS = [*range(0x1F400, 0x1F43D), *range(0x1F980, 0x1F9AF), *range(0x1F638, 0x1F641), *range(0x1F479, 0x1F480)]

# Strokes on a page of 100 by 100. Three numbers are a circle; more are the x and y of points that a curve passes.
DOODLES = {
    "cat": """20 42 15 62 32 84 68 84 85 62 80 42 | 20 42 17 12 | 17 12 40 27 | 80 42 83 12 | 83 12 60 27
        | 40 27 50 26 60 27 | 20 42 40 27 | 80 42 60 27 | 36 51 6 | 64 51 6 | 50 63 3 | 38 70 44 73 50 67
        | 62 70 56 73 50 67""",
    "fish": """7 52 30 28 55 30 74 52 | 7 52 30 74 55 72 74 52 | 74 52 94 32 | 74 52 94 72 | 94 32 90 52 94 72 | 23 47 4
        | 33 27 39 50 33 75 | 38 26 56 13 60 34 | 47 50 60 54 48 62 47 50""",
    "owl": """25 14 18 55 32 86 68 86 82 55 75 14 | 25 14 50 22 75 14 | 37 38 10 | 63 38 10 | 38 39 4 | 62 39 4
        | 45 49 55 49 | 45 49 50 59 | 55 49 50 59 | 18 52 31 64 30 84 | 82 52 69 64 70 84 | 41 94 4 | 59 94 4""",
    "snail": """56 45 27 | 56 45 17 | 57 46 7 | 33 60 26 40 14 36 8 50 20 80 60 84 94 80 | 94 80 74 66 | 17 48 3
        | 14 36 11 22 | 23 37 26 22 | 10 19 3 | 26 19 3""",
}


def write(folder: Path) -> Path:
    """A folder of transparent pictures. They come out the same every time."""
    (folder / "characters").mkdir(parents=True, exist_ok=True)
    font = emoji_font(_SIDE)
    for code in _ANIMALS:
        page = Image.new("RGBA", (2 * _SIDE, 2 * _SIDE))
        ImageDraw.Draw(page).text((_SIDE, _SIDE), chr(code), font=font, anchor="mm", embedded_color=True)
        if box := page.getbbox():
            left, top, right, bottom = box
            page.crop((left - 6, top - 6, right + 6, bottom + 6)).save(folder / "characters" / f"{code:x}.png")
    return folder / "characters"


def doodle(name: str) -> Image.Image:
    page = Image.new("RGB", (400, 400), "white")
    pen = ImageDraw.Draw(page)
    for stroke in DOODLES[name].split("|"):
        numbers = 4 * np.array(stroke.split(), float)
        if len(numbers) == 3:
            pen.circle(numbers[:2].tolist(), numbers[2], outline="black", width=4)
        else:
            points = numbers.reshape(-1, 2)
            curve = CubicSpline(range(len(points)), points, bc_type="natural")(np.linspace(0, len(points) - 1, 60))
            pen.line(curve.flatten().tolist(), "black", 4, "curve")
    return page
