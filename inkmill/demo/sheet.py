"""The before-and-after sheet."""

from PIL import Image, ImageDraw, ImageFont

from inkmill import images
from inkmill.client import Client
from inkmill.demo import material

_SIDE = 384
_GAP = 8
_MARGIN = 44
_CREDIT = "Drawn by Inkmill. Styles learned from OpenMoji (CC BY-SA 4.0); photos from scikit-image."


def draw(client: Client) -> Image.Image:
    photos = [images.square(material.photo(name), _SIDE) for name in material.SHOWN]
    body = images.grid([[p, *(client.illustrate(p, style=style) for style in material.STYLES)] for p in photos], _GAP)
    sheet = Image.new("RGB", (body.width, body.height + 2 * _MARGIN), "white")
    sheet.paste(body, (0, _MARGIN))
    pen = ImageDraw.Draw(sheet)
    for column, title in enumerate(["photo", *material.STYLES]):
        centre = (_GAP + column * (_SIDE + _GAP) + _SIDE / 2, (_MARGIN + _GAP) / 2)
        pen.text(centre, title, "black", ImageFont.load_default(26), anchor="mm")
    pen.text((_GAP, sheet.height - _MARGIN / 2), _CREDIT, "gray", ImageFont.load_default(18), anchor="lm")
    return sheet
