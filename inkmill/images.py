"""The one decoder, with resizing, alpha and grids.

A *picture* is an upright, 8-bit, sRGB Pillow image without metadata: RGB, or RGBA if some of it is transparent.
"""

import io
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from os import PathLike
from pathlib import Path
from typing import IO

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from PIL.PngImagePlugin import PngInfo

from inkmill import storage
from inkmill.errors import InkmillError
from inkmill.places import Place

MAX_PIXELS = 150_000_000
# Named one by one: Pillow would also hand PostScript to Ghostscript.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF", "JPEG2000", "PSD", "PPM")

type Source = str | PathLike[str] | bytes | IO[bytes] | Image.Image

pillow_heif.register_heif_opener()
# Pillow warns from 89 megapixels; our own limit decides.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
_SRGB = ImageCms.createProfile("sRGB")
_TOO_LARGE = f"more than the limit of {MAX_PIXELS // 10**6} megapixels; scale it down"


def decode(source: Source, *, at_least: int | None = None) -> Image.Image:
    """The picture that a viewer shows. With `at_least`, a JPEG may come back smaller, down to that shorter side."""
    try:
        with ExitStack() as stack:
            if isinstance(source, Image.Image):
                image = source
            else:
                file = io.BytesIO(source) if isinstance(source, bytes) else source
                image = stack.enter_context(Image.open(file, formats=FORMATS))
                if at_least and image.width * image.height <= MAX_PIXELS:
                    image.draft(None, (at_least, at_least))
            if image.width * image.height > MAX_PIXELS:
                raise InkmillError(f"{image.width}×{image.height} pixels is {_TOO_LARGE}")
            return _as_shown(image)
    except InkmillError, MemoryError:
        raise
    except Image.DecompressionBombError:
        raise InkmillError(f"the picture has {_TOO_LARGE}") from None
    except UnidentifiedImageError:
        raise InkmillError("empty, or not a picture; use JPEG, PNG, WebP, AVIF, HEIC, GIF, BMP or TIFF") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InkmillError(f"cannot open it ({error.strerror}); check the path") from None
    except Exception as error:  # Each codec reports damage with exceptions of its own.
        raise InkmillError(f"the picture is damaged ({' '.join(str(error).split())}); save or copy it again") from None


def pixels_in(file: Path) -> int:
    """By its header. 0 if that cannot be read, and for a pipe, which can be read only once."""
    if file.is_file():
        with suppress(Exception), Image.open(file, formats=FORMATS) as image:
            return image.width * image.height
    return 0


def _as_shown(opened: Image.Image) -> Image.Image:
    # Pillow narrows 16-bit colour to 8 bits, but not the colour that the file marks as transparent.
    wide_colour = any("RGB;16" in str(tile.args) for tile in getattr(opened, "tile", ()))
    image = ImageOps.exif_transpose(opened)
    if wide_colour and "transparency" in image.info:
        image.info["transparency"] = tuple(value >> 8 for value in image.info["transparency"])
    profile = image.info.get("icc_profile")
    gamma = None if profile or "srgb" in image.info else image.info.get("gamma")
    if image.mode == "F" or image.mode.startswith("I"):
        image = _narrow_grey(image)
    grey = image.mode in ("1", "L", "LA")
    alpha = None
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = image.getchannel("A")
    picture = _to_srgb(image.convert("L") if grey else image, profile)
    if gamma and abs(2.2 * gamma - 1) > 0.05:  # A PNG's own tone curve. Viewers take 1/2.2 to mean sRGB.
        picture = picture.point(lambda value: round(255 * _srgb_curve((value / 255) ** (1 / gamma))))
    if alpha is not None and alpha.getextrema() != (255, 255):
        picture.paste("white", mask=alpha.point(lambda value: 255 * (value == 0)))
        picture.putalpha(alpha)
    picture.info = {}
    return picture


def _narrow_grey(image: Image.Image) -> Image.Image:
    """16-bit or floating-point grey to 8 bits; Pillow's `convert` would clip it instead."""
    values = np.asarray(image)
    scale = np.float32(255 if image.mode == "F" else 255 / 65535)
    narrow = Image.fromarray(np.nan_to_num(values * scale).round().clip(0, 255).astype(np.uint8))
    if "transparency" in image.info:
        narrow.putalpha(Image.fromarray(values != image.info["transparency"]))
    return narrow


def _srgb_curve(light: float) -> float:
    return 12.92 * light if light < 0.0031308 else 1.055 * light ** (1 / 2.4) - 0.055


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGB")
    if profile:
        with suppress(ImageCms.PyCMSError):  # Viewers show a picture whose profile is broken as if it had none.
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), _SRGB, outputMode="RGB") or image
    return image if image.mode == "RGB" else image.convert("RGB")


def on_white(picture: Image.Image) -> Image.Image:
    if picture.mode == "RGB":
        return picture
    page = Image.new("RGB", picture.size, "white")
    page.paste(picture, mask=picture)
    return page


def scaled(picture: Image.Image, factor: float) -> Image.Image:
    size = (max(1, round(picture.width * factor)), max(1, round(picture.height * factor)))
    return picture.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)


def square(picture: Image.Image, side: int) -> Image.Image:
    """The middle of the picture on white, `side` pixels each way."""
    return ImageOps.fit(on_white(picture), (side, side), Image.Resampling.LANCZOS)


def fitting(size: tuple[int, ...], side: int) -> tuple[int, int, int, int]:
    """The box that a picture of this size fills when it is fitted, whole and centred, into a square."""
    width, height = (max(1, round(length * side / max(size))) for length in size)
    left, top = (side - width) // 2, (side - height) // 2
    return left, top, left + width, top + height


def fit(picture: Image.Image, side: int, resample: Image.Resampling = Image.Resampling.LANCZOS) -> Image.Image:
    """The whole picture in a square, padded with transparency or else with the colour of its border."""
    left, top, right, bottom = fitting(picture.size, side)
    scaled = picture.resize((right - left, bottom - top), resample, reducing_gap=3)
    canvas = Image.new(picture.mode, (side, side), 0 if picture.mode == "RGBA" else border_colour(scaled))
    canvas.paste(scaled, (left, top))
    return canvas


def border_colour(picture: Image.Image) -> tuple[int, ...]:
    pixels = np.asarray(picture)
    return tuple(map(int, np.median(np.concatenate([*pixels[[0, -1]], pixels[:, 0], pixels[:, -1]]), axis=0)))


def grid(rows: Sequence[Sequence[Image.Image]], gap: int = 4) -> Image.Image:
    cells = [cell for row in rows for cell in row]
    width, height = (max(cell.size[axis] for cell in cells) + gap for axis in (0, 1))
    sheet = Image.new("RGB", (width * max(map(len, rows)) + gap, height * len(rows) + gap), "white")
    for y, row in enumerate(rows):
        for x, cell in enumerate(row):
            sheet.paste(on_white(cell), (gap + x * width, gap + y * height))
    return sheet


def to_png(picture: Image.Image, notes: PngInfo | None = None) -> bytes:
    buffer = io.BytesIO()
    # Higher levels take several times longer for a tenth less.
    picture.save(buffer, "PNG", compress_level=1, pnginfo=notes)
    return buffer.getvalue()


def save_png(picture: Image.Image, path: Place) -> None:
    storage.write(path, to_png(picture))


def to_bytes(source: Source) -> bytes:
    """The content of an image file for `source`."""
    if isinstance(source, Image.Image):
        return to_png(decode(source))
    if isinstance(source, str | PathLike):
        return Path(source).read_bytes()
    return source if isinstance(source, bytes) else source.read()
