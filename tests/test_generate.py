"""Drawing and refining characters, from Python and the command line."""

import json
import signal

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

import inkmill
from inkmill import InkmillError, images
from inkmill.labels import drawings, lines
from inkmill.pipelines import refine
from tests.support import creature, difference, doodle, line_agreement, refusal, report, started, wait_for
from tests.test_engine import after


@pytest.fixture(scope="module")
def models(character_bundles):
    return {name: inkmill.load(folder) for name, folder in character_bundles.items()}


def colour_map():
    page = Image.new("RGB", (200, 200), "white")
    ImageDraw.Draw(page).rectangle((40, 40, 160, 100), "#d02020")
    ImageDraw.Draw(page).rectangle((40, 100, 160, 160), "#2040d0")
    return page


GIVEN = {"sketch": doodle(), "colors": colour_map(), "image": creature(99)}
WAYS = [("flats", name) for name in GIVEN] + [("sketch", "sketch"), ("sketch", "image"), ("colors", "colors")]


@pytest.mark.parametrize("name", ["flats", "sketch"])
def test_a_sketch_and_its_twin_give_one_picture_and_another_sketch_another(name, models):
    ring, twin, box = (models[name].generate(sketch=s) for s in (doodle(), ImageOps.invert(doodle()), doodle("box")))
    assert ring == twin != box


@pytest.mark.parametrize("shape", ["ring", "box"])
def test_the_defaults_picture_follows_the_sketch_and_a_seed_recolours_it(shape, models):
    first, second = (models["flats"].generate(sketch=doodle(shape), seed=seed) for seed in (1, 2))
    wanted = lines.fitted(drawings.read(doodle(shape)), 64)
    assert line_agreement(lines.fitted(lines.extract(first, 128), 64), wanted) > 0.9
    assert difference(first.getpixel((32, 22)), second.getpixel((32, 22))).max() > 5


def test_the_default_obeys_a_colour_map_alone_and_under_a_sketch(models):
    for more in ({}, {"sketch": doodle()}):
        drawn = models["flats"].generate(colors=colour_map(), **more)
        assert difference(drawn.getpixel((32, 22)), (0xD0, 0x20, 0x20, 255)).max() < 40
        assert difference(drawn.getpixel((32, 42)), (0x20, 0x40, 0xD0, 255)).max() < 40


@pytest.mark.parametrize("name", [None, *GIVEN])
def test_transparent_art_comes_back_transparent(name, models):
    alpha = np.asarray(models["flats"].generate(**{name: GIVEN[name]} if name else {}).getchannel("A"))
    assert not alpha[[0, 0, -1, -1], [0, -1, 0, -1]].any() and alpha[38, 32] == 255


@pytest.mark.parametrize("name", ["flats", "sketch"])
def test_a_seed_fixes_the_picture_and_no_truncation_leaves_the_average(name, models):
    draw = models[name].generate
    assert draw(seed=3) == draw(seed=3) != draw(seed=4)
    assert draw(seed=3, truncation=0) == draw(seed=4, truncation=0)


@pytest.mark.parametrize(("name", "given"), WAYS[3:])
def test_an_encoded_input_draws_the_same_picture(name, given, models):
    code = models[name].encode(**{given: GIVEN[given]})
    assert code.shape == (8, 16) and models[name].generate(latent=code) == models[name].generate(
        **{given: GIVEN[given]}
    )


def test_a_shift_moves_w_by_standard_deviations_along_its_principal_directions(models):
    model, nothing = models["sketch"], models["sketch"].read()
    ws = model.model.generator.map(model.tensor(np.random.default_rng(1).standard_normal((20_000, 16), np.float32)))
    ws, unmoved = ws.cpu().numpy(), model.plan(nothing).ws[0, 0]
    moves = np.stack([model.plan(nothing, shift=own).ws[0, 0] - unmoved for own in np.eye(8).tolist()])
    lengths = np.linalg.norm(moves, axis=1)
    assert np.allclose(np.corrcoef(moves @ ws.T), np.eye(8), atol=0.1) and (np.diff(lengths) < 0).all()
    assert np.allclose((moves @ ws.T).std(1) / lengths, lengths, rtol=0.1)
    assert model.generate(shift=[0]) == model.generate() != model.generate(shift=[2])


def test_in_the_default_a_latent_lends_a_pictures_colours_to_a_sketch(models):
    model = models["flats"]
    by_latent = model.generate(sketch=doodle(), latent=model.encode(creature(1)))
    assert by_latent == model.generate(sketch=doodle(), image=creature(1)) != model.generate(sketch=doodle())


@pytest.mark.parametrize("start", ["encoder", "random"])
@pytest.mark.parametrize(("name", "given"), WAYS)
def test_refining_lowers_each_objective(name, given, start, models):
    plan = models[name].plan(models[name].read(**{given: GIVEN[given]}), start=start)
    for objective in ["reconstruction"] + ["relabel"] * (given != "image"):
        refinement = refine.Refinement(models[name], plan, 4, objective)
        while refinement.remaining:
            refinement.step()
        assert len(refinement.errors) == 5 and min(refinement.errors) < refinement.errors[0]


def test_refining_never_ends_worse_than_it_began(models, monkeypatch):
    model = models["sketch"]
    monkeypatch.setattr(refine, "learning_rate", lambda progress: float("nan"))
    assert model.generate(image=creature(1), steps=3) == model.generate(image=creature(1))


def test_a_cancelled_refinement_returns_its_best_so_far(models):
    draw = models["sketch"].generate
    assert draw(sketch=doodle(), steps=1000, should_stop=after(0)) == draw(sketch=doodle())
    assert draw(sketch=doodle(), steps=1000, should_stop=after(20)) != draw(sketch=doodle())


def test_the_learning_rate_warms_up_and_cools_down():
    assert [*map(refine.learning_rate, (0, 0.025, 0.05, 0.75, 0.875, 1))] == pytest.approx([0, 0.05, 0.1, 0.1, 0.05, 0])


@pytest.mark.parametrize(
    ("name", "given", "field", "words"),
    [
        ("flats", {"sketch": Image.new("RGB", (50, 50), "white")}, "sketch", "blank"),
        ("flats", {"colors": Image.new("RGBA", (50, 50))}, "colors", "blank"),
        ("flats", {"image": Image.new("RGBA", (50, 50))}, "image", "blank"),
        ("flats", {"image": b"junk"}, "image", "not a picture"),
        ("flats", {"latent": np.zeros((14, 512))}, "latent", r"shape \(14, 512\), not 2×40"),
        ("flats", {"latent": np.full((2, 40), np.nan)}, "latent", "non-finite"),
        ("flats", {"latent": np.zeros((2, 40)), "image": creature(0)}, "latent", "only one"),
        ("flats", {"steps": 5}, "steps", "towards an input"),
        ("flats", {"steps": 1001, "sketch": doodle()}, "steps", "0 to 1000"),
        ("flats", {"start": "random", "sketch": doodle()}, "start", "add steps"),
        ("flats", {"objective": "relabel", "steps": 1, "image": creature(0)}, "objective", "needs a sketch"),
        ("flats", {"truncation": float("nan")}, "truncation", "0 to 1"),
        ("sketch", {"colors": colour_map()}, "colors", "not trained to read colour maps"),
        ("colors", {"sketch": doodle(), "steps": 1}, "sketch", "not trained to read sketches"),
        ("sketch", {"sketch": doodle(), "image": creature(0)}, "image", "one input at a time"),
    ],
)
def test_a_mistake_names_its_field_and_cause(name, given, field, words, models):
    with pytest.raises(InkmillError, match=words) as raised:
        models[name].generate(**given)
    assert raised.value.field == field


def test_the_commands_draw_what_python_does_and_spare_their_inputs(character_bundles, models, tmp_path):
    bundle, sketch, code = character_bundles["flats"], tmp_path / "8.png", tmp_path / "w.npy"
    doodle().save(sketch)
    written = report("generate", bundle, "--sketch", sketch, "--seed", 7, "--count", 2, "--out", tmp_path)["written"]
    assert [entry["output"] for entry in written] == [str(tmp_path / "7.png"), str(tmp_path / "8-2.png")]
    assert difference(images.decode(tmp_path / "7.png"), models["flats"].generate(sketch=sketch, seed=7)).max() <= 1
    report("encode", bundle, "--sketch", sketch, "--out", code)
    np.testing.assert_allclose(np.load(code), models["flats"].encode(sketch=doodle()), atol=1e-4)
    assert f"{sketch}: the latent" in refusal("generate", bundle, "--latent", sketch, "--out", tmp_path)
    assert "inkmill generate" in refusal("illustrate", bundle, sketch, "--out", tmp_path)


def test_ctrl_c_keeps_what_is_drawn(character_bundles, tmp_path):
    doodle().save(tmp_path / "a.png")
    options = "--sketch", tmp_path / "a.png", "--steps", 30, "--count", 999, "--out", tmp_path, "--json"
    with started("generate", character_bundles["sketch"], *options) as process:
        wait_for((tmp_path / "0.png").exists)
        process.send_signal(signal.SIGINT)
        written = json.loads(process.communicate()[0])["written"]
    assert process.returncode == 130 and 1 <= len(written) == len(list(tmp_path.glob("[0-9]*.png"))) < 999
