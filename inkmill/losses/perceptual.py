"""Distances between features. LPIPS (Zhang et al. 2018) has the channel weights that ship in the `lpips` package.

The package's own module cannot load them under today's PyTorch, and recomputes the target's features at every call.
`tests/test_character_networks.py` holds this one to its values.
"""

from importlib.metadata import distribution
from pathlib import Path

import torch
from torch import Tensor, nn

from inkmill.foreign import torch_file
from inkmill.networks.vgg import Vgg
from inkmill.pretrained import VGG_CONVS


def fourier_distance(ours: Tensor, theirs: Tensor) -> Tensor:
    """A feature loss in the Fourier domain, which MISS GAN's authors propose: L1 between the two spectra."""
    return torch.fft.rfft2((ours - theirs).float(), norm="ortho").abs().mean()


class Lpips(nn.Module):
    def __init__(self, vgg: Path | None) -> None:
        super().__init__()
        self.vgg = Vgg(max(VGG_CONVS)).fill(vgg)
        learned = torch_file.read(Path(str(distribution("lpips").locate_file("lpips/weights/v0.1/vgg.pth"))))
        self.weights = nn.ParameterList(learned[f"lin{block}.model.1.weight"].flatten() for block in range(5))
        self.requires_grad_(False)

    def features(self, pictures: Tensor) -> list[Tensor]:
        """Of pictures in −1 to 1, without their alpha: each block's pixels as unit vectors, N×pixels×C."""
        blocks = [block.permute(0, 2, 3, 1).flatten(1, 2).float() for block in self.vgg.blocks(pictures[:, :3])]
        return [block / (torch.linalg.vector_norm(block, dim=2, keepdim=True) + 1e-10) for block in blocks]

    def forward(self, pictures: Tensor, wanted: list[Tensor]) -> Tensor:
        levels = zip(self.features(pictures), wanted, self.weights, strict=True)
        return torch.stack(
            [((ours - theirs).square().mean((0, 1)) * weight).sum() for ours, theirs, weight in levels]
        ).sum()
