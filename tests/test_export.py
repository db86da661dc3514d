"""ONNX files, run as the docs say, beside the library."""

import json
import os
import re
import subprocess
from contextlib import chdir

import numpy as np
import pytest
import torch

import inkmill
from inkmill import InkmillError, bundle, images, tensors
from inkmill.foreign import exporting
from inkmill.foreign.exporting import onnxruntime  # With its telemetry off.
from inkmill.networks.illustrators import MissGanArchitecture, MissGanModel
from tests.support import INKMILL, ROOT, STYLES, contacted, creature, doodle, picture, psnr, tracer

CPU = torch.device("cpu")


def load(folder):
    return inkmill.load(folder, device="cpu", precision="float32")


def drawn(file, **inputs):
    feed = {name: np.ascontiguousarray(own, np.float32) for name, own in inputs.items()}
    return tensors.to_pictures(torch.from_numpy(onnxruntime.InferenceSession(file).run(["picture"], feed)[0]))


def test_the_command_writes_an_illustrator_with_its_styles_and_contacts_nobody(smoke_bundle, tmp_path):
    file, model = tmp_path / "a model.onnx", load(smoke_bundle)
    command = [*tracer(tmp_path / "trace"), INKMILL, "export", smoke_bundle, "--onnx", file, "--json"]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"HOME": str(tmp_path), "ORT_DISABLE_TELEMETRY": ""}
    )
    assert json.loads(done.stdout)["outputs"] == {"picture": ["batch", 3, "height", "width"]}
    assert not contacted(tmp_path / "trace") and not list(tmp_path.rglob("deviceid"))
    assert str(ROOT).encode() not in file.read_bytes()
    styles = json.loads(onnxruntime.InferenceSession(file).get_modelmeta().custom_metadata_map["styles"])
    photos = [picture(seed, (53, 90)) for seed in range(len(STYLES))]
    ours = drawn(file, photo=tensors.from_pictures(photos, CPU), style=[styles[name] for name in STYLES])
    assert (
        min(
            psnr(own, model.illustrate(photo, style=name))
            for own, photo, name in zip(ours, photos, STYLES, strict=True)
        )
        > 55
    )

    file.rename(tmp_path / "storybook.onnx")
    photos[0].save(tmp_path / "holiday.jpg")
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "export.md").read_text(), re.S)
    with chdir(tmp_path):
        exec(example.replace("beatrix-potter", STYLES[0]), {})
        assert psnr(images.decode("drawn.png"), model.illustrate("holiday.jpg", style=STYLES[0])) > 55


def test_the_papers_illustrator_takes_any_size(tmp_path):
    torch.manual_seed(0)
    bundle.write(tmp_path / "paper", MissGanModel(MissGanArchitecture(generator="missgan", size=32, domains=2), 0), {})
    exporting.export(str(tmp_path / "paper"), tmp_path / "paper.onnx")
    model, photo = load(tmp_path / "paper"), picture(0, (120, 45))
    (ours,) = drawn(tmp_path / "paper.onnx", photo=tensors.from_pictures([photo], CPU), style=[model.code(seed=3)])
    assert psnr(ours, model.illustrate(photo, seed=3)) > 55


def test_a_default_character_model_finishes_lines_and_flats(character_bundles, tmp_path):
    exporting.export(str(character_bundles["flats"]), tmp_path / "flats.onnx")
    model, given = load(character_bundles["flats"]), {"sketch": doodle(), "colors": creature(1)}
    inputs, seeds = model.read(**given), range(5)
    z = [np.random.RandomState(seed).standard_normal(40) for seed in seeds]
    ours = drawn(
        tmp_path / "flats.onnx",
        z=z,
        sketch=[[inputs.sketch]] * 5,
        colors=model.picture(inputs.colors).repeat(5, 1, 1, 1),
    )
    assert min(psnr(own, model.generate(seed=seed, **given)) for seed, own in enumerate(ours)) > 55
    with pytest.raises(InkmillError, match="--input seed, latent, image"):
        exporting.export(str(character_bundles["flats"]), tmp_path / "flats.onnx", "sketch")


def test_a_paper_character_model_reads_a_sketch_and_a_wrong_export_replaces_nothing(
    character_bundles, tmp_path, monkeypatch
):
    folder, file, programs = str(character_bundles["sketch"]), tmp_path / "sketch.onnx", []
    trace = exporting._traced
    monkeypatch.setattr(exporting, "_traced", lambda *given: programs.append(trace(*given)) or programs[0])
    exporting.export(folder, file, "sketch")
    model = load(folder)
    assert psnr(drawn(file, sketch=[[model.read(doodle()).sketch]])[0], model.generate(sketch=doodle())) > 55

    file.write_text("the user's")
    model.model.generator.to_image[-1].bias += 0.01
    bundle.write(tmp_path / "other", model.model, {})
    monkeypatch.setattr(exporting, "_traced", lambda *_: programs[0])
    with pytest.raises(InkmillError, match="no file was written"):
        exporting.export(str(tmp_path / "other"), file, "sketch")
    assert file.read_text() == "the user's"
