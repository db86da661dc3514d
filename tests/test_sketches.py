import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from inkmill import InkmillError, images
from inkmill.labels import canvas, drafts, drawings, lines, regions
from tests.support import creature, doodle, encoded, line_agreement, refusal, report


def read(drawing, side=64):
    return lines.fitted(drawings.read(images.decode(drawing)), side)


def photographed(drawing):
    """Grey pencil on grainy, tinted paper, half of it in shadow."""
    light = np.linspace(0.35, 0.9, drawing.width)[:, None] * (1, 0.95, 0.8)
    grain = np.random.default_rng(0).normal(0, 3, (drawing.height, drawing.width, 1))
    page = (110 + np.asarray(drawing) * (145 / 255)) * light + grain
    return encoded(Image.fromarray(page.clip(0, 255).astype(np.uint8)), "JPEG")


@given(st.integers(0, 99), st.integers(40, 700), st.integers(40, 700))
def test_a_drawing_and_its_negative_give_the_same_lines(seed, width, height):
    page, chance = Image.new("RGB", (width, height), (240, 235, 220)), np.random.default_rng(seed)
    ImageDraw.Draw(page).line((chance.random((6, 2)) * page.size).flatten().tolist(), (30, 20, 90), 1 + seed % 3)
    assert (read(page) == read(ImageOps.invert(page))).all()


@pytest.mark.parametrize(
    "drawing",
    [
        doodle(width=1),
        doodle(width=10),
        doodle(size=(64, 64), width=1),
        doodle(size=(4000, 4000), width=1),
        doodle(ink="yellow"),
        doodle(ink="#ccc"),
        doodle(ink="white", paper="#888"),
        doodle(paper="#555"),
        doodle(paper=0, mode="RGBA"),
        doodle(ink="white", paper=0, mode="RGBA"),
        photographed(doodle(size=(1500, 1500), width=8)),
        encoded(doodle(), "JPEG", quality=30),
    ],
    ids=lambda _: "",
)
def test_pen_paper_and_canvas_do_not_move_a_stroke(drawing):
    assert line_agreement(read(drawing), read(doodle())) > 0.97


def test_a_stroke_in_a_corner_of_a_wide_page_stays_there():
    page = Image.new("RGB", (400, 200), "white")
    ImageDraw.Draw(page).line((0, 3, 99, 3), "black", 3)
    rows, columns = np.nonzero(read(page))
    assert set(rows) == {16} and columns.min() == 0 and 14 <= columns.max() <= 16


@pytest.mark.parametrize(
    "blank",
    [
        *(Image.new("RGB", size, tone) for size, tone in (((90, 60), "white"), ((90, 60), "black"), ((1, 1), "red"))),
        Image.new("RGBA", (90, 60)),
        photographed(Image.new("RGB", (900, 600), "white")),
    ],
    ids=lambda _: "",
)
def test_a_blank_sketch_is_refused(blank):
    with pytest.raises(InkmillError, match="blank"):
        read(blank)


def test_the_default_extractor_draws_an_ink_line_once_and_ignores_shading():
    page = Image.linear_gradient("L").point(lambda tone: 150 + tone // 3).convert("RGB")
    ImageDraw.Draw(page).line((40, 100, 200, 100), "black", 3)
    rows, columns = np.nonzero(lines.extract(page)[:, 50:190])
    assert set(rows) == {100} and len(columns) == 140


def test_an_outline_with_a_gap_is_still_filled_and_a_stick_keeps_a_body():
    page = doodle()
    ImageDraw.Draw(page).rectangle((140, 50, 160, 70), "white")
    ImageDraw.Draw(page).line((150, 240, 150, 295), "black", 4)
    areas = regions.find(read(page))
    assert len({areas[2, 2], areas[22, 32], areas[42, 32]}) == 3 and areas[2, 2] == regions.OUTSIDE
    assert np.count_nonzero(areas[58]) == 3


def test_a_plain_ground_is_cut_away_but_the_same_colour_inside_stays():
    alpha = np.asarray(canvas.place(doodle(), 64, transparent=True))[..., 3]
    assert (alpha[2, 2], alpha[22, 32]) == (0, 255)


def test_label_draws_black_on_white_at_the_pictures_size(tmp_path):
    creature(0, (700, 333)).save(tmp_path / "a.png")
    report("label", tmp_path / "a.png", "--out", tmp_path / "out", "--sketch", "default")
    sketch = Image.open(tmp_path / "out" / "a.png")
    assert sketch.size == (700, 333) and sketch.getextrema() == (0, 255) and np.mean(sketch) > 230
    assert line_agreement(read(sketch), lines.fitted(lines.extract(creature(0, (700, 333))), 64)) > 0.97
    assert "inkmill import" in refusal("label", tmp_path / "a.png", "--out", tmp_path, "--sketch", "photosketch")


@pytest.mark.parametrize("turns", range(4))
def test_a_shape_that_the_canvas_cuts_is_filled_and_the_gap_between_two_such_is_not(turns):
    strokes = np.zeros((128, 128), bool)
    strokes[110, 10:51] = strokes[110, 70:111] = strokes[110:, [10, 50, 70, 110]] = True
    areas = np.rot90(regions.find(np.rot90(strokes, turns)), -turns)
    assert (areas[120, [5, 30, 60, 90, 120]] > 0).tolist() == [False, True, False, True, False]


def test_a_draft_is_outlined_between_its_colours_and_closed_at_the_edge_without_strays_specks_or_holes():
    classes = np.zeros((128, 128), int)
    classes[20:, 20:108], classes[64:, 20:108], classes[3:9, 3:9], classes[40:42, 40:42] = 1, 2, 3, 4
    classes[90:96, 40:46] = 0
    areas = drafts.tidied(np.eye(5, dtype=np.float32)[:, classes])
    assert [areas[point] for point in ((6, 6), (40, 40), (92, 42), (126, 64), (127, 64))] == [0, 1, 2, 2, 0]
    enclosed = regions.find(drafts.outline(areas))
    assert enclosed.max() == 2 and 0 < enclosed[120, 64] != enclosed[40, 64] > 0
    assert not drafts.tidied(np.eye(5, dtype=np.float32)[:, 0 * classes]).any()
