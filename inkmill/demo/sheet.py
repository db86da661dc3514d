"""The demo's two sheets."""

from PIL import Image, ImageDraw, ImageFont

from inkmill import images
from inkmill.client import Client
from inkmill.demo import cast, material

_GAP = 8
_MARGIN = 44
_SEEDS = 5


def illustrations(client: Client) -> Image.Image:
    photos = [images.square(material.photo(name), 384) for name in material.SHOWN]
    rows = [[photo, *(client.illustrate(photo, style=style) for style in material.STYLES)] for photo in photos]
    credit = "Styles learned from OpenMoji (CC BY-SA 4.0); photos from scikit-image."
    return _sheet(rows, ["photo", *material.STYLES], credit)


def characters(client: Client) -> Image.Image:
    doodles = map(cast.doodle, cast.DOODLES)
    rows = [[doodle, *(client.generate(sketch=doodle, seed=seed) for seed in range(_SEEDS))] for doodle in doodles]
    titles = ["sketch", *(f"seed {seed}" for seed in range(_SEEDS))]
    return _sheet(
        [[images.square(cell, 192) for cell in row] for row in rows], titles, "Learned from OpenMoji (CC BY-SA 4.0)."
    )


def _sheet(rows: list[list[Image.Image]], titles: list[str], credit: str) -> Image.Image:
    body, side = images.grid(rows, _GAP), rows[0][0].width
    sheet = Image.new("RGB", (body.width, body.height + 2 * _MARGIN), "white")
    sheet.paste(body, (0, _MARGIN))
    pen = ImageDraw.Draw(sheet)
    for column, title in enumerate(titles):
        centre = (_GAP + column * (side + _GAP) + side / 2, (_MARGIN + _GAP) / 2)
        pen.text(centre, title, "black", ImageFont.load_default(26), anchor="mm")
    foot = (_GAP, sheet.height - _MARGIN / 2)
    pen.text(foot, f"Drawn by Inkmill. {credit}", "gray", ImageFont.load_default(18), anchor="lm")
    return sheet
