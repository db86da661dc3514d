"""SemanticGAN, HED and PhotoSketch, imported as a user would, against outputs recorded from the originals."""

import argparse

import numpy as np
import pytest
import torch
from PIL import Image

import inkmill
from inkmill import InkmillError, bundle, tensors
from inkmill.foreign.importing import import_checkpoint
from inkmill.labels import sketchers
from inkmill.networks.sketchers import Sketcher
from inkmill.networks.stylegan_critics import ImageCritic
from tests.support import creature, doodle, psnr, report
from tests.test_oracles import error, recorded


@pytest.fixture(scope="module")
def imported(original, tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported")
    torch.save(original("semanticgan-64") | {"args": argparse.Namespace(size=64)}, folder / "semanticgan.pt")
    torch.save(original("hed-64")["sketcher"], folder / "hed.pt")
    torch.save(original("photosketch-64")["sketcher"], folder / "photosketch.pt", _use_new_zipfile_serialization=False)
    for name in ("semanticgan", "hed", "photosketch"):
        report("import", folder / f"{name}.pt", "--out", folder / name)
    return folder


def test_semanticgan(imported):
    generator, want = inkmill.load(imported / "semanticgan", device="cpu").model.generator, recorded("semanticgan-64")
    image, logits = generator(want["w_plus"], labels=True)
    critic = ImageCritic(generator.shape)
    critic.load_state_dict(bundle.read_critic(imported / "semanticgan"))
    found = {
        "w": generator.map(want["z"]),
        "image": image,
        "label_logits": logits,
        "logits_real": critic(want["real"])[0],
    }
    assert {name: value for name, ours in found.items() if (value := error(ours, want[name])) > 1e-4} == {}


def test_generate_draws_the_recorded_image_from_its_latent(imported, tmp_path):
    want = recorded("semanticgan-64")
    np.save(tmp_path / "w.npy", want["w_plus"][0].numpy())
    report("generate", imported / "semanticgan", "--latent", tmp_path / "w.npy", "--out", tmp_path)
    first, second = tensors.to_pictures(want["image"])
    assert psnr(Image.open(tmp_path / "0.png"), first) > 35
    narrow = inkmill.load(imported / "semanticgan", precision="bfloat16")
    assert psnr(narrow.generate(latent=want["w_plus"][1].numpy(), seed=5, truncation=0.5), second) > 35


def test_a_smaller_checkpoint_draws_what_the_first_layers_of_a_larger_do(original, imported, tmp_path):
    state = original("semanticgan-64")["g_ema"]
    last = ("convs.6.", "convs.7.", "to_rgbs.3.", "to_segs.3.", "noises.noise_7", "noises.noise_8")
    torch.save({"g_ema": {name: tensor for name, tensor in state.items() if not name.startswith(last)}}, tmp_path / "a")
    import_checkpoint(tmp_path / "a", tmp_path / "small")
    ws, large = recorded("semanticgan-64")["w_plus"][:1], inkmill.load(imported / "semanticgan", device="cpu").model
    large.generator.convs = large.generator.convs[:7]
    (wanted,) = tensors.to_pictures(large.generator(ws)[0])
    assert wanted.size == (32, 32) and psnr(inkmill.load(tmp_path / "small").generate(latent=ws[0, :8]), wanted) > 35


def test_an_imported_model_refines_towards_an_image_and_says_what_it_cannot_read(imported):
    model = inkmill.load(imported / "semanticgan")
    assert model.generate(image=creature(0), steps=1).size == (64, 64)
    for given, mend in (({"image": creature(0)}, "add steps"), ({"sketch": doodle()}, "not trained to read sketches")):
        with pytest.raises(InkmillError, match=mend):
            model.generate(**given)


@pytest.mark.parametrize("name", ["hed", "photosketch"])
def test_the_sketchers(name, imported):
    want = recorded(f"{name}-64")
    ink = bundle.read(imported / name, Sketcher)[1].ink(want["source"])
    assert (error(ink, want["edge_probability"]) if name == "hed" else error(1 - 2 * ink, want["sketch"])) <= 1e-4
    by_folder, by_file = (sketchers.choose(str(imported / own)) for own in (name, f"{name}.pt"))
    assert by_folder.identity == by_file.identity and by_folder.render(creature(0, (333, 17))).size == (333, 17)
    with pytest.raises(InkmillError, match="a sketch extractor"):
        inkmill.load(imported / name)


def test_photosketch_labels_a_cast(imported, make_stages, tmp_path):
    from inkmill.datasets.prepare import prepare
    from tests.support import TINY_PAPER, write_creatures

    data = prepare(write_creatures(tmp_path / "two", 2), tmp_path / "set")
    casts = [
        make_stages(*TINY_PAPER, f"sketch={way}", data=data)[1]("generator").cast
        for way in (imported / "photosketch", "default")
    ]
    assert casts[0].folder != casts[1].folder and casts[0][0].lines != casts[1][0].lines


def test_a_checkpoint_with_a_missing_tensor_is_refused(original, tmp_path):
    content = original("semanticgan-64")
    del content["g_ema"]["convs.2.activate.bias"]
    torch.save(content, tmp_path / "a")
    with pytest.raises(InkmillError, match=r"convs\.3\.bias is missing"):
        import_checkpoint(tmp_path / "a", tmp_path / "out")
