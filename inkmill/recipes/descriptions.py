"""What VGG16 makes of each piece of art. No config key changes it, so a sweep's trials share it."""

from functools import lru_cache
from itertools import batched, chain
from pathlib import Path

import torch
from torch import Tensor

from inkmill import images, tensors
from inkmill.datasets import sampler
from inkmill.datasets.dataset import Dataset
from inkmill.engine.device import Compute
from inkmill.networks import palette
from inkmill.networks.style_space import StyleSpace

FITTED_PICTURES = 280  # The style space is fitted to about so many, shared equally among the artists.
_AT_ONCE = 8


class Descriptions:
    """`chosen` has each artist's pictures to fit to, and `palettes` a row for each. Others are described when asked."""

    def __init__(self, art: Dataset, vgg: Path | None, compute: Compute) -> None:
        self._art, self._space, self._device = art, compute.place(StyleSpace()), compute.device
        self._space.vgg.fill(vgg)
        self.chosen = [sampler.spread(own, max(4, FITTED_PICTURES // len(art.styles))) for own in art.training]
        self._fitted, palettes = dict[int, Tensor](), []
        for indices in batched(chain(*self.chosen), _AT_ONCE, strict=False):
            squares = self._squares(*indices)
            self._fitted.update(zip(indices, self._space.describe(squares), strict=True))
            palettes.append(palette.of(squares))
        self.palettes = torch.cat(palettes)
        self._other = lru_cache(2**14)(lambda index: self._space.describe(self._squares(index))[0])

    def __call__(self, index: int) -> Tensor:
        return self._fitted[index] if index in self._fitted else self._other(index)

    def _squares(self, *indices: int) -> Tensor:
        squares = [images.square(self._art[index], StyleSpace.REFERENCE_SIZE) for index in indices]
        return tensors.from_pictures(squares, self._device)


of = lru_cache(1)(Descriptions)
