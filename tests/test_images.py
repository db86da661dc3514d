import io
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from inkmill import images
from inkmill.errors import InkmillError
from tests.support import SHARED, difference, encoded, needs_shared, picture

FORMATS = [
    path for path in sorted(SHARED.glob("data/formats/*/*")) if not path.name.startswith(("LICENSE", "PngSuite"))
]
MAGICK = shutil.which("magick") or shutil.which("convert-im6")
PROFILES = Path("/usr/share/color/icc/colord")


def header_only_png(width, height):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
        + chunk(b"IDAT", b"")
    )


@needs_shared
def test_there_are_212_format_samples():
    assert len(FORMATS) == 212


def as_other_programs_show(path, folder):
    with Image.open(path) as opened:
        kind, mode, info, primary = opened.format, opened.mode, opened.info, opened.tell()
        orientation, turn = opened.getexif().get(0x0112), ["-auto-orient"]
    if kind in ("HEIF", "AVIF"):  # ImageMagick 6 drops their alpha.
        program = "heif-convert" if kind == "HEIF" else "avifdec"
        subprocess.run([program, path, folder / "frame.png"], capture_output=True, check=True)
        path, kind = sorted(folder.glob("frame*.png"))[primary], "PNG"
        turn = {5: ["-transpose"]}.get(orientation, [])  # avifdec leaves turning to its caller.
    colour = []
    if info.get("icc_profile"):
        (folder / "sRGB.icc").write_bytes(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
        colour = ["-profile", folder / "sRGB.icc"]
    elif mode in ("CMYK", "LAB"):
        colour = ["-colorspace", "sRGB"]
    elif info.get("gamma", 0.45455) != 0.45455:  # Browsers apply any gamma; ImageMagick by itself only 1.
        colour = ["-set", "colorspace", "RGB", "-gamma", str(info["gamma"]), "-colorspace", "sRGB"]
    command = [MAGICK, f"{kind.replace('MPO', 'JPEG')}:{path}[0]", *turn, *colour, "-strip", "png32:-"]
    return Image.open(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))


@pytest.mark.skipif(not (MAGICK and shutil.which("avifdec")), reason="needs the decoders that .ci/run installs")
@pytest.mark.parametrize("path", FORMATS, ids=lambda path: path.name)
def test_every_format_decodes_as_other_programs_show_it(path, tmp_path):
    shown = as_other_programs_show(path, tmp_path)
    ours = images.decode(path)
    assert ours.size == shown.size
    assert difference(ours.convert("RGBA").getchannel("A"), shown.getchannel("A")).mean() < 1
    assert difference(images.on_white(ours), images.on_white(shown)).mean() < (1 if path.suffix == ".png" else 4)


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_16_bit_grey_is_scaled_not_clipped(format):
    ramp = np.arange(256, dtype=np.uint16).reshape(16, 16)
    assert (np.asarray(images.decode(encoded(Image.fromarray(ramp * 257), format)))[..., 0] == ramp).all()


def test_floating_point_grey_runs_from_0_to_1():
    assert images.decode(encoded(Image.new("F", (2, 2), 0.6), "TIFF")).getpixel((0, 0)) == (153, 153, 153)


def test_grey_with_alpha_keeps_both():
    assert images.decode(encoded(Image.new("LA", (2, 2), (70, 90)))).getpixel((0, 0)) == (70, 70, 70, 90)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF"])
def test_a_photo_on_its_side_is_turned_once(format):
    upright, exif = picture(0), Image.Exif()
    exif[0x0112] = 6
    decoded = images.decode(encoded(upright.rotate(90, expand=True), format, exif=exif.tobytes(), **_best(format)))
    assert decoded.size == upright.size and difference(decoded, upright).mean() < 4
    assert images.decode(decoded).tobytes() == decoded.tobytes()


def _best(format):
    return {} if format == "TIFF" else {"quality": 95}


@pytest.mark.skipif(not PROFILES.is_dir(), reason="needs the colour profiles of colord-data")
def test_a_colour_profile_is_applied_and_not_passed_on():
    profile = (PROFILES / "SwappedRedAndGreen.icc").read_bytes()
    decoded = images.decode(encoded(Image.new("RGBA", (2, 2), (255, 0, 0, 128)), icc_profile=profile))
    assert difference(decoded.getpixel((0, 0)), (0, 255, 0, 128)).max() < 20 and not decoded.info


def test_a_broken_profile_is_ignored():
    assert images.decode(encoded(picture(0), icc_profile=b"junk")).tobytes() == picture(0).tobytes()


def test_an_animation_gives_its_first_frame():
    red, blue = (Image.new("RGB", (4, 4), colour) for colour in ("red", "blue"))
    assert images.decode(encoded(red, "GIF", save_all=True, append_images=[blue])).getpixel((0, 0)) == (255, 0, 0)


@given(st.integers(0, 999))
def test_colour_hidden_under_alpha_changes_nothing(seed):
    pixels = np.array(picture(seed, mode="RGBA"))
    pixels[:20, :, 3] = 0
    other = pixels.copy()
    other[:20, :, :3] = np.asarray(picture(seed + 1))[:20]
    assert images.decode(encoded(Image.fromarray(pixels))) == images.decode(encoded(Image.fromarray(other)))


def test_the_callers_image_is_left_alone():
    mine = Image.new("RGBA", (2, 2), (1, 2, 3, 0))
    images.decode(mine)
    assert mine.getpixel((0, 0)) == (1, 2, 3, 0)


@pytest.mark.parametrize("size", [(15_001, 10_000), (60_000, 60_000)])
def test_too_many_pixels_are_refused_from_the_header(size):
    with pytest.raises(InkmillError, match="150 megapixels"):
        images.decode(header_only_png(*size))


def test_the_limit_itself_gets_past_the_header():
    with pytest.raises(InkmillError, match="damaged"):
        images.decode(header_only_png(15_000, 10_000))


@given(st.sampled_from(["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF", "BMP", "GIF"]), st.floats(0, 0.9))
def test_a_cut_file_is_refused(format, share):
    whole = encoded(picture(0), format)
    with pytest.raises(InkmillError):
        images.decode(whole[: int(len(whole) * share)])


def test_postscript_is_not_handed_to_an_interpreter():
    with pytest.raises(InkmillError, match="not a picture"):
        images.decode(encoded(picture(0), "EPS"))
