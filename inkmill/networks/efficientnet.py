"""EfficientNet-B0 (Tan and Le 2019), frozen and without its last stage. It sees whole scenes cheaply."""

from pathlib import Path
from typing import NamedTuple

import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights

from inkmill import pretrained
from inkmill.errors import InkmillError
from inkmill.networks.layers import channels_last, constant
from inkmill.networks.vgg import IMAGENET

STAGE_WIDTHS = (16, 24, 40, 80, 112, 192)  # At 1/2, 1/4, 1/8, 1/16, 1/16 and 1/32 of the size.
_STAGES = ((1, 1), (2, 2), (2, 2), (3, 2), (3, 1), (4, 2))  # Blocks, and the first one's stride.
TEXTURE_STAGES = 3

type State = dict[str, Tensor]


class Sight(NamedTuple):
    stages: list[Tensor]  # Each one's output.
    textures: list[Tensor]  # The wide, rectified features inside the early blocks.


class _Conv(nn.Module):
    """With its batch norm folded in."""

    weight: Tensor
    bias: Tensor

    def __init__(self, state: State, conv: str, norm: str | None, stride: int = 1) -> None:
        super().__init__()
        weight, self.stride = state[f"{conv}.weight"], stride
        bias: Tensor
        if norm:
            mean, variance, gain, shift = (
                state[f"{norm}.{n}"] for n in ("running_mean", "running_var", "weight", "bias")
            )
            weight, bias = fuse_conv_bn_weights(weight, None, mean, variance, 1e-5, gain, shift)
        else:
            bias = state[f"{conv}.bias"]
        self.register_buffer("weight", weight.detach().clone())
        self.register_buffer("bias", bias.detach().clone())

    def forward(self, x: Tensor) -> Tensor:
        _, inputs, side, _ = self.weight.shape
        if side == 1:  # A matrix product is the faster kernel.
            return F.linear(x.permute(0, 2, 3, 1), self.weight.flatten(1), self.bias).permute(0, 3, 1, 2)
        return F.conv2d(x, self.weight, self.bias, self.stride, side // 2, groups=x.shape[1] // inputs)


class _Block(nn.Module):
    def __init__(self, state: State, at: str, stride: int, *, widens: bool) -> None:
        super().__init__()
        self.widen = _Conv(state, f"{at}.conv_pw", f"{at}.bn1") if widens else None
        self.spread = _Conv(state, f"{at}.conv_dw", f"{at}.bn{1 + widens}", stride)
        self.squeeze, self.excite = (_Conv(state, f"{at}.se.conv_{part}", None) for part in ("reduce", "expand"))
        self.narrow = _Conv(state, f"{at}.conv_pw{'l' * widens}", f"{at}.bn{2 + widens}")

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        wide = F.silu(self.spread(F.silu(self.widen(x)) if self.widen else x))
        y = self.narrow(wide * self.excite(F.silu(self.squeeze(wide.mean((2, 3), keepdim=True)))).sigmoid())
        return x + y if x.shape == y.shape else y, wide


class EfficientNet(nn.Module):
    def __init__(self, file: Path, stages: int = len(_STAGES)) -> None:
        super().__init__()
        try:
            state = load_file(file)
            self.stem = _Conv(state, "conv_stem", "bn1", stride=2)
            self.stages = nn.ModuleList(
                nn.ModuleList(
                    _Block(state, f"blocks.{stage}.{n}", 1 if n else stride, widens=stage > 0) for n in range(blocks)
                )
                for stage, (blocks, stride) in enumerate(_STAGES[:stages])
            )
        except OSError, SafetensorError, KeyError:
            mend = pretrained.mend(pretrained.EFFICIENTNET, pretrained.EFFICIENTNET_VARIABLE)
            raise InkmillError(f"{file} does not hold EfficientNet-B0's weights; {mend}") from None

    def forward(self, picture: Tensor, stages: int | None = None) -> Sight:
        mean, deviation = constant(IMAGENET, picture)[..., None, None]
        x, sight = F.silu(self.stem(channels_last((picture - mean) / deviation))), Sight([], [])
        for number, stage in enumerate(self.stages[:stages]):
            for block in stage.children():
                x, wide = block(x)
                if number < TEXTURE_STAGES:
                    sight.textures.append(wide)
            sight.stages.append(x)
        return sight
