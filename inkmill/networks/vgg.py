"""VGG16's convolutions, frozen."""

from pathlib import Path
from typing import Self

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor, nn

from inkmill.networks.convolve import Conv
from inkmill.networks.layers import channels_last
from inkmill.pretrained import VGG_CONVS

# ImageNet's mean and deviation, for pictures in −1 to 1.
IMAGENET = ((-0.03, -0.088, -0.188), (0.458, 0.448, 0.45))


class Vgg(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, last: int = 10) -> None:
        """`last` is the index of the deepest conv to keep: 10 gives relu3_1."""
        super().__init__()
        convs = {str(index): Conv(*widths, 3, padding=1) for index, widths in VGG_CONVS.items() if index <= last}
        self.features = nn.ModuleDict(convs).requires_grad_(False)
        for name, values in zip(("mean", "deviation"), IMAGENET, strict=True):
            self.register_buffer(name, torch.tensor(values)[:, None, None])

    def fill(self, file: Path | None) -> Self:
        if file is None:
            raise ValueError("this recipe needs VGG16's weights")
        with safe_open(file, "pt") as weights:
            wanted = self.features.state_dict()
            self.features.load_state_dict({name: weights.get_tensor(f"features.{name}") for name in wanted})
        return self

    def _run(self, x: Tensor, *indices: int) -> Tensor:
        for index in indices:
            x = self.features[str(index)](x).relu_()
        return x

    def relu2_2(self, picture: Tensor) -> Tensor:
        """As MISS GAN takes it: of the picture in −1 to 1, unnormalised."""
        return self._run(F.max_pool2d(self._run(channels_last(picture), 0, 2), 2), 5, 7)

    def pyramid(self, picture: Tensor) -> list[Tensor]:
        """Pooled relu1_2, pooled relu2_2 and relu3_1: 64, 128 and 256 wide, at ½, ¼ and ¼ of the size.

        The pools take means, since the gradient of a maximum prints its grid on a generator's pictures.
        """
        first = F.avg_pool2d(self._run(channels_last((picture - self.mean) / self.deviation), 0, 2), 2)
        second = F.avg_pool2d(self._run(first, 5, 7), 2)
        return [first, second, self._run(second, 10)]

    def blocks(self, picture: Tensor) -> list[Tensor]:
        """The last ReLU of each of the five blocks."""
        found = [self._run(channels_last((picture - self.mean) / self.deviation), 0, 2)]
        for block in ((5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)):
            found.append(self._run(F.max_pool2d(found[-1], 2), *block))
        return found
