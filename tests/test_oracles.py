"""Our networks and losses against outputs recorded from the original implementations."""

import numpy as np
import pytest
import torch
from PIL import Image

import inkmill
from inkmill import tensors
from inkmill.foreign import illustrators
from inkmill.losses.missgan import Batch, Objective
from inkmill.networks.stargan import Reader
from inkmill.recipes.configs import MissGanWeights
from tests.support import SHARED, psnr, report

CASES = {"missgan-128": [], "ganilla-128": ["--generator", "ganilla"], "stargan2-128": []}


def recorded(case):
    arrays = np.load(SHARED / "oracles" / f"{case}.npz")
    return {
        k: torch.from_numpy(v) / 127.5 - 1 if v.dtype == np.uint8 else torch.from_numpy(v) for k, v in arrays.items()
    }


def error(ours, theirs):
    return float((ours.detach() - theirs).norm() / theirs.norm())


@pytest.fixture(scope="module")
def imported(original, tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported")
    for case, options in CASES.items():
        torch.save(original(case), folder / "nets.ckpt", _use_new_zipfile_serialization=case != "stargan2-128")
        report("import", folder / "nets.ckpt", "--out", folder / case, *options)
    return folder


@pytest.mark.parametrize("case", CASES)
def test_styles_and_images(case, imported):
    model, want = inkmill.load(imported / case, device="cpu").model, recorded(case)
    styles = {
        "z": model.mapping(want["z"], want["target_domain"]),
        "reference": model.style_encoder(want["reference"], want["target_domain"]),
    }
    for source, style in styles.items():
        assert error(style, want[f"style_from_{source}"]) <= 1e-4
        if f"image_from_{source}" in want:
            assert error(model.draw(want["source"], style), want[f"image_from_{source}"]) <= 1e-4


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("precision", ["auto", "bfloat16"])
def test_the_fast_path_is_within_35_decibels(case, precision, imported):
    illustrator, want = inkmill.load(imported / case, precision=precision), recorded(case)
    sources, references, pictures = (
        tensors.to_pictures(want[k]) for k in ("source", "reference", "image_from_reference")
    )
    for source, reference, domain, expected in zip(sources, references, want["target_domain"], pictures, strict=True):
        assert psnr(illustrator.illustrate(source, reference=reference, domain=int(domain)), expected) >= 35


def test_the_command_draws_the_recorded_picture(imported, tmp_path):
    want = recorded("stargan2-128")
    for name in ("source", "reference"):
        tensors.to_pictures(want[name])[1].save(tmp_path / f"{name}.png")
    style = ["--reference", tmp_path / "reference.png", "--domain", 2]
    report("illustrate", imported / "stargan2-128", tmp_path / "source.png", *style, "--out", tmp_path / "out")
    assert psnr(Image.open(tmp_path / "out" / "source.png"), tensors.to_pictures(want["image_from_reference"])[1]) >= 35


def test_losses_and_gradients(imported, original):
    model, want = inkmill.load(imported / "missgan-128", device="cpu").model, recorded("missgan-128")
    critic = Reader(128, 2, 1).to(memory_format=torch.channels_last)
    critic.load_state_dict(illustrators.reader_state(original("missgan-128")["discriminator"]))
    assert error(critic(want["source"], want["source_domain"])[:, 0], want["logits_real"]) <= 1e-4
    objective = Objective(model, critic, None, MissGanWeights(feature=0))
    references, latents = (want["reference"], want["reference2"]), (want["z"], want["z2"])
    batch = Batch(want["source"], want["source_domain"], want["target_domain"], references, latents, noise=None)

    def check(loss, prefix, term_names, trained):
        for network in (model, critic):
            network.requires_grad_(False).zero_grad()
        for network in trained.values():
            network.requires_grad_()
        terms = loss(batch)
        sum(terms.values()).backward()
        assert terms.keys() == term_names.keys()
        for ours, theirs in term_names.items():
            assert error(-terms[ours] if ours == "diversity" else terms[ours], want[f"{prefix}_{theirs}"]) <= 1e-4, ours
        for suffix, network in trained.items():
            norm = torch.nn.utils.get_total_norm([parameter.grad.double() for parameter in network.parameters()])
            assert error(norm, want[f"{prefix}_grad_norm{suffix}"]) <= 1e-3, suffix

    check(objective.critic_from_latent, "d", {"real": "real", "fake": "fake", "r1": "r1"}, {"": critic})
    names = {"adversarial": "adv", "style": "sty", "diversity": "ds", "cycle": "cyc"}
    others = {"_mapping_network": model.mapping, "_style_encoder": model.style_encoder}
    check(objective.generator_from_latent, "g_latent", names, {"_generator": model.generator} | others)
    check(objective.generator_from_reference, "g_reference", names, {"_generator": model.generator})
