import os
import re

import pytest
import torch

import inkmill
from inkmill.errors import InkmillError
from inkmill.foreign import torch_file
from inkmill.foreign.importing import import_checkpoint
from tests.support import picture


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("zipped", [True, False])
def test_code_in_a_file_never_runs(zipped, tmp_path):
    content = {"generator": MakesAFolder(tmp_path / "ran")}
    torch.save(content, tmp_path / "a.ckpt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(InkmillError, match="never run"):
        import_checkpoint(tmp_path / "a.ckpt", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["a.ckpt"]


def test_the_old_format_gives_a_real_state_dict_back(tmp_path):
    state = torch.nn.Conv2d(2, 3, 3).state_dict()
    torch.save(state, tmp_path / "a.ckpt", _use_new_zipfile_serialization=False)
    torch.testing.assert_close(torch_file.read(tmp_path / "a.ckpt"), state)


@pytest.mark.parametrize("content", [[1], {"generator": {"a": 1}}, {"generator": {"a": torch.ones(1)}}])
def test_another_kind_of_checkpoint_is_refused(content, tmp_path):
    torch.save(content, tmp_path / "a.ckpt")
    with pytest.raises(InkmillError, match=r"give a checkpoint of MISS GAN|it has no mapping_network"):
        import_checkpoint(tmp_path / "a.ckpt", tmp_path / "out")


def test_a_missing_tensor_and_the_face_variant_are_named(original, tmp_path):
    content = original("stargan2-128")
    del content["generator"]["to_rgb.0.bias"]
    for extra, message in (({}, "norm.bias is missing"), ({"hpf.filter": torch.ones(3)}, "face variant")):
        torch.save(content | {"generator": content["generator"] | extra}, tmp_path / "a.ckpt")
        with pytest.raises(InkmillError, match=message):
            import_checkpoint(tmp_path / "a.ckpt", tmp_path / "out")


def block(prefix, width_in, width_out):
    shapes = {"conv1.weight": (width_in, width_in, 3, 3), "conv1.bias": (width_in,), "conv2.bias": (width_out,)}
    shapes |= {"conv2.weight": (width_out, width_in, 3, 3), "conv1x1.weight": (width_out, width_in, 1, 1)}
    return {f"{prefix}.{name}": torch.randn(shape) / 30 for name, shape in shapes.items()}


def at_256_pixels(content, case):
    """The original's layout at 256 px: one more block in front, and a wider fourth stage."""

    def shifted(state, prefix, first):
        def renumbered(match):
            return f"{prefix}.{int(match[1]) + (int(match[1]) >= first)}"

        return {re.sub(rf"^{prefix}\.(\d+)", renumbered, name): tensor for name, tensor in state.items()}

    def narrowed(state, stem):
        return {f"{stem}.{part}": state[f"{stem}.{part}"][:64] for part in ("weight", "bias")}

    encoder, generator = content["style_encoder"], content["generator"]
    encoder = shifted(encoder, "shared", 1) | narrowed(encoder, "shared.0") | block("shared.1", 64, 128)
    if case == "stargan2-128":
        generator = shifted(generator, "encode", 0) | narrowed(generator, "from_rgb") | narrowed(generator, "to_rgb.0")
        generator |= block("encode.0", 64, 128) | {"to_rgb.2.weight": generator["to_rgb.2.weight"][:, :64]}
        generator |= {f"encode.0.norm{n}.{part}": torch.ones(64) for n in (1, 2) for part in ("weight", "bias")}
        for name, tensor in content["generator"].items():
            if name.startswith("decode.4."):
                half = [side // 2 if side > 64 else side for side in tensor.shape]
                generator[name.replace(".4.", ".5.")] = torch.randn(half) / 30
    else:
        for name, tensor in content["generator"].items():
            if name.startswith("layer4"):
                from_stage_3 = name.startswith(("layer4.0.conv1", "layer4.0.shortcut"))
                generator[name] = tensor.repeat(2, 1 if from_stage_3 else 2, 1, 1)
        for name in ("fpn.P5_1.weight", "fpn.P5_2.conv1.weight"):
            generator[name] = generator[name].repeat(1, 2, 1, 1)
        generator["fpn.P5_2.conv1x1.weight"] = generator["fpn.P5_1.weight"]
    networks = {"generator": generator, "style_encoder": encoder, "mapping_network": content["mapping_network"]}
    return {
        network: {f"module.{name}": tensor for name, tensor in state.items()} for network, state in networks.items()
    }


@pytest.mark.parametrize(
    ("case", "generator"), [("missgan-128", None), ("ganilla-128", "ganilla"), ("stargan2-128", None)]
)
def test_imports_at_256_pixels(case, generator, original, tmp_path):
    torch.save(at_256_pixels(original(case), case), tmp_path / "a.ckpt")
    architecture = import_checkpoint(tmp_path / "a.ckpt", tmp_path / "out", generator).architecture
    assert (architecture.size, architecture.generator) == (256, case.removesuffix("-128"))
    assert inkmill.load(tmp_path / "out").illustrate(picture(0, (333, 57)), reference=picture(1)).size == (333, 57)
