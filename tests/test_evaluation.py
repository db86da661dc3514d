"""The figures against other implementations, the objective against cheats, and `inkmill evaluate`."""

from dataclasses import dataclass
from itertools import count

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pytorch_fid import inception as pytorch_fid
from torch import nn
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.kid import KernelInceptionDistance
from torchvision.models import Inception3

import inkmill
from inkmill import InkmillError, images
from inkmill.datasets.prepare import open_or_prepare
from inkmill.demo import sample
from inkmill.engine import chain, stages
from inkmill.engine.folder import RunFolder
from inkmill.engine.loop import Loop
from inkmill.evaluation import distances
from inkmill.evaluation.copies import thumbnails
from inkmill.evaluation.evaluate import whole_exam
from inkmill.evaluation.exam import _margins
from inkmill.evaluation.judge import Judge, judge_on
from inkmill.networks.inception import Inception
from inkmill.networks.layers import he_init
from tests.support import picture, refusal, report, write_creatures

CPU = torch.device("cpu")


class Given(nn.Identity):
    num_features = 12


@given(st.integers(0, 999), st.integers(4, 40), st.floats(0, 2))
def test_kid_and_fid_agree_with_torchmetrics(seed, rows, shift):
    real, drawn = torch.randn(2, rows, 12, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)
    drawn = drawn * (1 + shift) + shift
    fid, kid = FrechetInceptionDistance(Given()), KernelInceptionDistance(Given(), subsets=1, subset_size=rows)
    for metric in (fid, kid):
        metric.update(real, real=True)
        metric.update(drawn, real=False)
    assert distances.fid(drawn, real) == pytest.approx(float(fid.compute()), rel=1e-5)
    assert distances.kid(drawn, real) == pytest.approx(float(kid.compute()[0]), abs=1e-9)


def test_a_dropped_mode_costs_recall_and_a_made_up_one_precision():
    cloud = torch.randn(400, 2, generator=torch.Generator().manual_seed(0))
    one, two = cloud[:200], cloud[200:] + 50 * (torch.arange(200) % 2)[:, None]
    assert distances.covered(one, two) > 0.9 and 0.4 < distances.covered(two, one) <= 0.5


def test_intervals_hold_the_truth_as_often_as_they_say():
    samples = torch.randn(300, 40, generator=torch.Generator().manual_seed(0))
    held = [abs(x.mean()) < _margins(lambda keep, x=x: {"mean": float(keep(x).mean())})["mean"] for x in samples]
    assert 0.91 < np.mean(held) < 0.99


def test_the_published_weights_give_pytorch_fids_features(tmp_path, monkeypatch):
    torch.manual_seed(0)
    he_init(network := Inception3(1008, aux_logits=False, init_weights=False))
    torch.save(network.state_dict(), tmp_path / "pt_inception.pth", _use_new_zipfile_serialization=False)
    monkeypatch.setattr(pytorch_fid, "load_state_dict_from_url", lambda *_, **__: network.state_dict())
    judge, photo = Judge(tmp_path / "pt_inception.pth", CPU), picture(0, (299, 299))
    theirs = (
        pytorch_fid.InceptionV3().eval()(torch.tensor(np.asarray(photo)).permute(2, 0, 1)[None] / 255)[0].flatten(1)
    )
    assert (judge.see([photo]).meaning - theirs).norm() < 1e-4 * theirs.norm()
    assert "do not compare" in judge_on(CPU).describe() and "do not compare" not in judge.describe()


def test_other_weights_are_refused(vgg):
    with pytest.raises(InkmillError, match="does not hold Inception"):
        Inception(vgg)


def test_real_pictures_are_seen_once(monkeypatch):
    judge, pictures = judge_on(CPU), [picture(1), picture(2)]
    first = judge.recall(pictures)
    assert not torch.equal(judge.recall(pictures[::-1]).look, first.look)
    monkeypatch.setattr(judge, "network", None)
    assert all(map(torch.equal, judge.recall(pictures), first, strict=True))


@dataclass
class Cheat:
    answer: object
    styles = ()

    def illustrate(self, photo, *, reference, domain):
        return self.answer(photo, reference)

    def generate(self, seed, sketch=None, colors=None):
        return self.answer(sketch or colors or picture(seed), None)

    def describe(self):
        return {"inputs": ["seed", "sketch", "colors"]}


def training_cheats(dataset):
    """A training picture, be it any or the most fitting, mirrored or not."""
    own, turn = [images.fit(dataset[index], 96) for style in dataset.training for index in style], count()

    def nearest(given, _):
        return own[torch.cdist(thumbnails([given]), thumbnails(own)).argmin()]

    return {
        "any training picture": lambda *_: own[next(turn) % len(own)].transpose(Image.Transpose.FLIP_LEFT_RIGHT),
        "the nearest training picture": nearest,
    }


def require_cheats_lose(exam, honest, cheats):
    results = {name: exam.sit(Cheat(answer)) for name, answer in cheats.items()}
    fair = exam.sit(exam.open(honest))
    scores = {name: result.figures["score"] for name, result in results.items()}
    assert fair.figures["score"] > 0.1 and max(scores.values()) < fair.figures["score"] / 3, (fair.figures, scores)
    assert results["one fixed picture"].alarm and not fair.alarm


@pytest.fixture(scope="module")
def illustrator(make_recipe, tmp_path_factory):
    data, folder = (
        [open_or_prepare(own, 256) for own in sample.write().values()],
        RunFolder(tmp_path_factory.mktemp("a")),
    )
    Loop(make_recipe("smoke", "steps=45", data=data), folder).run()
    return folder.last, data


@pytest.fixture(scope="module")
def characters(make_stages, tmp_path_factory):
    pictures, folder = write_creatures(tmp_path_factory.mktemp("cast"), 80), RunFolder(tmp_path_factory.mktemp("b"))
    data = open_or_prepare(pictures, 64)
    chain.run(*make_stages("smoke", data=data), folder)
    return folder.bundle(stages.endings(folder)[-1]), data, pictures


def test_no_cheat_beats_an_honest_illustrator(illustrator):
    bundle, data = illustrator
    fixed = sample.as_print(picture(0, (256, 256)))
    cheats = {"the photo": lambda photo, _: photo, "the reference": lambda _, reference: reference}
    cheats["a double exposure"] = lambda photo, reference: Image.blend(photo, reference, 0.6)
    cheats |= {"one fixed picture": lambda *_: fixed} | training_cheats(data[1])
    require_cheats_lose(whole_exam(tuple(own.folder for own in data), CPU), bundle, cheats)


def test_no_cheat_beats_an_honest_character_model(characters):
    bundle, data, _ = characters
    exam = whole_exam((data.folder,), CPU)
    cheats = {"the input": lambda given, _: given, "one fixed picture": lambda *_: exam.real[0]}
    cheats["the sketch"] = lambda *_, turn=count(): exam.inputs["sketch"][next(turn) % exam.count]  # noqa: B008
    require_cheats_lose(exam, bundle, cheats | training_cheats(data))


def test_evaluate_an_illustrator(illustrator, tmp_path):
    bundle, folders = illustrator[0], sample.write()
    found = report("evaluate", bundle, "--photos", folders["photos"], "--art", folders["art"], "--out", tmp_path)
    assert {"kid", "fid", "style_match", "content", "diversity"} < found["figures"].keys()
    assert 0 < found["figures"]["score"]["margin"] < 1 and found["held_out"] == 8
    assert Image.open(found["sheet"]).height > 3 * 256 and "Inception v3" in found["features"]
    assert "--photos DATA --art DATA" in refusal("evaluate", bundle, "--images", folders["art"])


def test_evaluate_a_character_model(characters, creatures):
    bundle, data, pictures = characters
    found = report("evaluate", bundle, "--images", pictures)
    wanted = {"seed/kid", "seed/fid", "seed/precision", "seed/recall", "seed/copies", "image/psnr"}
    assert wanted | {"sketch/follows", "colors/follows"} < found["figures"].keys()
    assert found["score"] == pytest.approx(whole_exam((data.folder,), CPU).sit(inkmill.load(bundle)).figures["score"])
    assert "at least 50" in refusal("evaluate", bundle, "--images", creatures)
