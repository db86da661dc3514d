"""Finding near-copies of training pictures. It compares thumbnails, so a large set costs no more than reading it."""

from collections.abc import Iterable

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from inkmill import images

_SIDE = 16
_NEAR = 0.4  # Of the usual distance from an unseen real picture to its nearest training picture.


def thumbnails(squares: Iterable[Image.Image]) -> Tensor:
    rows = [np.asarray(images.on_white(one).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)) for one in squares]
    return torch.from_numpy(np.array(rows).reshape(len(rows), 3 * _SIDE**2)) / 255


class Gallery:
    def __init__(self, training: Tensor, unseen: Tensor, *, with_unseen: bool = False) -> None:
        """Both are thumbnails. `with_unseen` makes it copying to return one of those, too."""
        self.pictures = training
        self.radius = _NEAR * float(self._nearest(unseen).median()) if len(training) else 0
        if with_unseen:
            self.pictures = torch.cat([training, unseen])

    def copies(self, drawn: Tensor) -> Tensor:
        """1 for each thumbnail that is a near-copy, mirrored or not."""
        return (self._nearest(drawn) < self.radius).float() if self.radius else torch.zeros(len(drawn))

    def _nearest(self, thumbs: Tensor) -> Tensor:
        both = torch.cat([thumbs, thumbs.view(-1, _SIDE, _SIDE, 3).flip(2).flatten(1)])
        nearest = [torch.cdist(both, part).amin(1) for part in self.pictures.split(4096)]
        return torch.stack(nearest).view(-1, len(thumbs)).amin(0)
