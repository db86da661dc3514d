import colorsys
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from inkmill import InkmillError
from inkmill.labels import palettes
from inkmill.labels.colour_maps import ColourMapper, coordinates
from tests.support import ROOT, SHARED, creature, needs_shared, picture, refusal, report

# Few distinct levels make ties, greys and hues either side of red common.
LEVELS = st.sampled_from([0, 1, 10, 20, 127, 128, 254, 255]) | st.integers(0, 255)
COLOURS = st.lists(st.tuples(LEVELS, LEVELS, LEVELS) | LEVELS.map(lambda grey: (grey,) * 3), min_size=1, max_size=24)


def exact_hsv(colour):
    high, span = max(colour), max(colour) - min(colour)
    hue = Fraction(round(colorsys.rgb_to_hsv(*colour)[0] * 6 * span), 6 * span) * 360 if span else 0
    return hue, Fraction(span, high or 1), Fraction(high, 255)


def distance(a, b, space):
    """The paper's formulae, in exact arithmetic."""
    if space == "rgb":
        return sum((x - y) ** 2 for x, y in zip(a, b, strict=True))
    if space == "oklab":
        return np.square(np.subtract(*(coordinates(np.array([own], np.uint8), "oklab") for own in (a, b)))).sum()
    (h0, s0, v0), (h1, s1, v1) = exact_hsv(a), exact_hsv(b)
    return (Fraction(min(abs(h1 - h0), 360 - abs(h1 - h0))) / 180) ** 2 + (s1 - s0) ** 2 + (v1 - v0) ** 2


@pytest.mark.parametrize("space", ["rgb", "hsv", "oklab"])
@given(COLOURS, COLOURS)
@example([(255, 0, 0), (10, 10, 10)], [(255, 0, 40), (255, 40, 0), (20, 20, 20), (0, 0, 0), (20, 20, 20)])
@example([(255, 0, 0), (10, 10, 10)], [(255, 40, 0), (255, 0, 40), (0, 0, 0), (20, 20, 20)])
@example([(255, 0, 3), (255, 3, 0)], [(255, 0, 90), (255, 20, 0), (128, 128, 128)])
def test_the_table_equals_brute_force(space, pixels, palette):
    wanted = [min(range(len(palette)), key=lambda i: distance(pixel, palette[i], space)) for pixel in pixels]
    mapper = ColourMapper(np.array(palette, np.uint8), space)
    assert mapper.indices(np.array(pixels[::2], np.uint8)).tolist() == wanted[::2]
    assert mapper.indices(np.array(pixels, np.uint8)).tolist() == wanted  # Half of them are known by now.


def test_oklab_has_its_published_values():
    found = coordinates(np.array([[255, 255, 255], [255, 0, 0], [0, 0, 255]], np.uint8), "oklab")
    np.testing.assert_allclose(found, [[1, 0, 0], [0.628, 0.2249, 0.1258], [0.452, -0.0325, -0.3115]], atol=2e-4)


def test_a_large_picture_and_the_largest_palette():
    chance = np.random.default_rng(0)
    palette = np.stack([chance.permutation(256) for _ in range(3)], axis=1).astype(np.uint8)
    wanted = chance.integers(256, size=(700, 501))
    assert (ColourMapper(palette).indices(palette[wanted]) == wanted).all()


def colours(spec, pictures=(), space="rgb"):
    return palettes.to_hex(palettes.Spec.parse(str(spec)).colours(pictures, space))


def test_the_shipped_lists():
    assert (len(colours("crayola-64")), len(colours("prismacolor"))) == (64, 150)


@needs_shared
def test_the_docs_name_the_colours_known_from_the_paper():
    page = " ".join((ROOT / "docs" / "labels.md").read_text().split())
    known = (SHARED / "data" / "palettes" / "prismacolor-in-paper.csv").read_text().splitlines()[1:]
    assert len(known) == 39 and all(row.split(",")[0] in page for row in known)


@pytest.mark.parametrize("space", ["rgb", "hsv", "oklab"])
def test_fitted_palettes_find_the_visible_colours_of_flat_art(space):
    wanted = colours("prismacolor")[40:130:30]
    art = Image.new("RGBA", (40, 10), (1, 255, 1, 0))
    for number, code in enumerate(wanted):
        art.paste(code, (10 * number, 0, 10 * number + 10, 10))
    assert colours("prismacolor:3", [art], space) == wanted
    assert sorted(colours("learned:12", [art], space)) == sorted(wanted)


def test_learned_colours_fit_better_than_the_best_of_a_list():
    pictures = [picture(seed) for seed in range(4)]
    pixels = np.concatenate(pictures)

    def error(spec):
        palette = palettes.from_hex(colours(spec, pictures))
        assert len(palette) == 12
        return np.square(palette[ColourMapper(palette).indices(pixels)] - pixels.astype(float)).mean()

    assert error("learned:12") < error("prismacolor:12") and colours("learned:12", pictures) == colours(
        "learned:12", pictures
    )


@pytest.mark.parametrize(
    "content",
    [
        b"name,hex\nRed,#EE204D\nFacade,#001122\n",
        b"\xef\xbb\xbfMy colours;;\r\n;;\r\nName;HEX;\r\nRouge fonc\xe9;#ee204d;\r\n;;\r\n;#012;\r\n",
        b'"Red, deep"\tEE204D\rFacade\t001122\r',
        b"id,hex,name\n100200,EE204D,Red #123\n100300,001122,Beaded",
        b"no,R,G,B\n1,238,32,77\n2,0,17,34\n",
        b"Red,238,32,77\nCool grey 10,0,17,34\n",
        b"rgb(238, 32, 77)\nrgb(0, 17, 34)\n",
        b"GIMP Palette\nName: 1 2 3\nColumns: 4\n# A note\n238  32  77\tRed 2\n\n  0  17  34\n",
        b"ee204d\n\n001122\nEE204D\n",
        b"# Two colours\n#EE204D, #001122\n",
        b"; A note\n0xEE204D\n#001122FF",
    ],
)
def test_a_palette_as_people_save_it(content, tmp_path):
    (tmp_path / "mine").write_bytes(content)
    assert colours(tmp_path / "mine") == ["#EE204D", "#001122"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"name,hex\n,\n", "is empty"),
        (b"GIMP Palette\nName: none\n", "is empty"),
        (b"name,hex\nRed,#EE204D\nBlue,#0011\n", "line 3"),
        (b"#EE204\n#001122\n", "line 1"),
        (b"name,hex\nBlack,0\nRed,EE204D\n", "line 2"),
        (b"r,g,b\n0.9,0.1,0.3\n", "line 2"),
        (b"1,238,32,77\n", "title the colour's columns"),
        (b"GIMP Palette\n300 0 0\n", "line 2"),
        ("#EE204D".encode("utf-16"), "UTF-8"),
        ("\n".join(f"#{number:06x}" for number in range(257)).encode(), "limit is 256"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_palette_is_explained(content, message, tmp_path):
    (tmp_path / "mine").write_bytes(content)
    with pytest.raises(InkmillError, match=message):
        colours(tmp_path / "mine")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("crayola", "'crayola-64'"),
        ("prismacolor:151", "1 to 150"),
        ("learned:0", "1 to 256"),
        ("learned", "learned:12"),
    ],
)
def test_a_faulty_spec_is_explained(spec, message):
    with pytest.raises(InkmillError, match=message):
        colours(spec)


def test_label_keeps_size_and_transparency(tmp_path):
    original = creature(0, (333, 217))
    original.save(tmp_path / "a.png")
    done = report("label", tmp_path / "a.png", "--out", tmp_path, "--palette", "prismacolor:4", "--space", "hsv")
    mapped = Image.open(tmp_path / "a-2.png")
    assert mapped.getchannel("A") == original.getchannel("A")
    assert set(palettes.to_hex(np.unique(np.asarray(mapped)[..., :3].reshape(-1, 3), axis=0))) <= set(done["palette"])
    (tmp_path / "none.csv").touch()
    assert "is empty" in refusal("label", tmp_path / "a.png", "--out", tmp_path, "--palette", tmp_path / "none.csv")
    assert "either" in refusal("label", tmp_path / "a.png", "--out", tmp_path)
