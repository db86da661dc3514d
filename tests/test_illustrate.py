import json
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from safetensors.torch import load, save

import inkmill
from inkmill import InkmillError, bundle, images, tensors
from inkmill.cli.files import destinations
from inkmill.networks.illustrators import MissGanArchitecture, MissGanModel
from inkmill.pipelines.enlarge import enlarge
from tests.support import STYLES, difference, encoded, picture, report, run


@pytest.fixture(scope="module")
def smoke(smoke_bundle):
    return inkmill.load(smoke_bundle)


@pytest.fixture(scope="module", params=["quick", "missgan", "stargan2"])
def any_model(request, smoke, tmp_path_factory):
    if request.param == "quick":
        return smoke
    folder = tmp_path_factory.mktemp("bundle")
    torch.manual_seed(0)
    bundle.write(folder, MissGanModel(MissGanArchitecture(generator=request.param, size=32, domains=2), 0), {})
    return inkmill.load(folder)


@pytest.mark.parametrize("size", [(1, 1), (17, 31), (333, 517), (4032, 3024), (3000, 2)], ids=str)
def test_any_size_comes_back_at_its_size(size, any_model):
    assert any_model.illustrate(picture(0, size)).size == size


def test_a_seed_fixes_the_picture(any_model):
    first, again, other = (any_model.illustrate(picture(0), seed=seed).tobytes() for seed in (5, 5, 6))
    assert first == again != other


def test_a_large_photo_is_the_working_size_drawing_enlarged(smoke):
    large = picture(0, (1600, 1200))
    drawn = smoke.illustrate(large, detail=160).reduce(10)
    assert difference(drawn, smoke.illustrate(large.reduce(10), detail=160)).mean() < 3


def test_enlarging_keeps_edges_sharp_and_flat_colour_flat():
    sharp = Image.new("RGB", (1200, 900), (60, 60, 60))
    ImageDraw.Draw(sharp).ellipse((200, 100, 1000, 800), (200, 200, 200))
    grain = np.random.default_rng(0).integers(-6, 7, (900, 1200, 1))
    photo = Image.fromarray((np.asarray(sharp) + grain).astype(np.uint8))
    drawing = sharp.reduce(10)
    ours = enlarge(tensors.from_pictures([drawing], "cpu"), images.scaled(photo, 0.1), photo)
    assert difference(ours, sharp).mean() < 0.4 * difference(drawing.resize(sharp.size, Image.BICUBIC), sharp).mean()
    assert difference(ours, sharp)[300:600, 400:800].max() == 0


@pytest.mark.parametrize("size", [(80, 64), (900, 700)], ids=str)
def test_alpha_passes_through(size, smoke):
    photo = picture(0, size, "RGBA")
    assert smoke.illustrate(encoded(photo), strength=0.7).getchannel("A") == photo.getchannel("A")


def test_strength_runs_from_the_photo_to_the_drawing(smoke):
    none, half, full = (smoke.illustrate(picture(0), strength=strength) for strength in (0, 0.5, 1))
    assert none.tobytes() == picture(0).tobytes() and difference(none, full).mean() > 5
    assert difference(half, (np.asarray(none, float) + np.asarray(full)) / 2).max() <= 1


def test_a_blend_runs_from_one_style_to_the_other(smoke):
    first, half, second = (smoke.code(style=STYLES[0], blend=STYLES[1], mix=mix) for mix in (0, None, 1))
    assert np.array_equal([first, second], [smoke.code(style=name) for name in STYLES])
    assert np.allclose(half, (first + second) / 2, atol=1e-6)


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_size_gives_what_a_file_of_the_reduced_photo_does_and_never_enlarges(mode, smoke):
    photo = picture(0, (400, 300), mode)
    reduced = encoded(smoke.illustrate(photo, size=100, strength=0))
    assert smoke.illustrate(photo, size=100) == smoke.illustrate(reduced) == smoke.illustrate(reduced, size=200)


def test_a_code_stands_for_its_picture_and_a_name_for_its_artist(smoke):
    assert smoke.illustrate(picture(0), latent=smoke.encode(picture(1))) == smoke.illustrate(
        picture(0), reference=picture(1)
    )
    typed = (STYLES[1], unicodedata.normalize("NFD", STYLES[1]), STYLES[0])
    composed, decomposed, other = (smoke.illustrate(picture(0), style=style) for style in typed)
    assert composed == decomposed != other


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"style": "bolt"}, "style"),
        ({"seed": -1}, "seed"),
        ({"seed": 1.5}, "seed"),
        ({"seed": 1, "style": "bold"}, "style"),
        ({"strength": float("nan")}, "strength"),
        ({"detail": 5000}, "detail"),
        ({"domain": 1}, "domain"),
        ({"reference": b"junk"}, "reference"),
        ({"latent": np.zeros(3)}, "latent"),
        ({"latent": np.full(16, np.nan)}, "latent"),
    ],
)
def test_a_bad_option_is_named(options, field, smoke):
    with pytest.raises(InkmillError) as caught:
        smoke.illustrate(picture(0), **options)
    assert caught.value.field == field


@pytest.mark.parametrize("fault", ["missing", "altered", "unknown", "cut short", "upgrade"])
def test_a_damaged_bundle_is_refused(fault, smoke_bundle, tmp_path):
    folder = Path(shutil.copytree(smoke_bundle, tmp_path / "copy"))
    file, manifest = folder / "weights.safetensors", json.loads((folder / "manifest.json").read_text())
    weights = load(file.read_bytes())
    if fault == "missing":
        del weights["named_styles"]
    elif fault == "altered":
        weights["named_styles"] = weights["named_styles"] + 1e-3
    elif fault == "unknown":
        weights["stowaway"] = torch.ones(1)
    file.write_bytes(save(weights)[: -9 if fault == "cut short" else None])
    (folder / "manifest.json").write_text(json.dumps(manifest | {"format": 1 + (fault == "upgrade")}))
    with pytest.raises(InkmillError, match="hash" if fault == "altered" else fault):
        inkmill.load(folder)


@given(
    st.lists(
        st.tuples(st.sampled_from(["in", "out"]), st.sampled_from(["a.png", "A.jpg", "a-2.png", "a.gif", "b.jpg"]))
    )
)
def test_no_output_replaces_another_or_an_input(pairs):
    inputs = [Path(*pair) for pair in pairs]
    outputs = [str(path).lower() for path in destinations(inputs, Path("out"), keep=inputs)]
    assert len(set(outputs)) == len(inputs) and not set(outputs) & {str(path).lower() for path in inputs}


def test_the_command_draws_what_python_does_and_goes_on_past_a_bad_file(smoke, smoke_bundle, tmp_path):
    (tmp_path / "in").mkdir()
    for name, content in {"a.bmp": encoded(picture(0), "BMP"), "a.jpg": b"", "a.png": encoded(picture(1))}.items():
        (tmp_path / "in" / name).write_bytes(content)
    done = run("illustrate", smoke_bundle, "in", "--out", "out", "--style", STYLES[1], cwd=tmp_path)
    assert done.returncode == 1 and done.stderr.startswith("error: in/a.jpg: empty")
    drawn = [images.decode(tmp_path / path) for path in done.stdout.split()]
    assert drawn == [smoke.illustrate(picture(seed), style=STYLES[1]) for seed in range(2)]
    assert (
        report("illustrate", smoke_bundle, "in/a.png", "--out", "in", cwd=tmp_path)["written"][0]["output"]
        != "in/a.png"
    )


def test_a_folder_that_is_drawn_side_by_side_has_the_very_same_pictures(smoke, smoke_bundle, tmp_path):
    for seed in range(6):
        picture(seed).save(tmp_path / f"{seed}.png")
    written = report("illustrate", smoke_bundle, tmp_path, "--out", tmp_path / "out")["written"]
    for seed, entry in enumerate(written):
        assert images.decode(entry["output"]) == smoke.illustrate(picture(seed))
    assert len(written) == 6
