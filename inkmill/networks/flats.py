"""Flats: a sketch's areas, each in one colour. Pictures are N×C×H×W in −1 to 1, on white, perhaps with alpha."""

import torch
import torch.nn.functional as F
from torch import Tensor

from inkmill.networks.layers import constant

CLEAR = (1, 1, 1, -1)  # A transparent pixel.


def ground(pictures: Tensor) -> Tensor:
    """N×C: transparency, or else the colour of the top and bottom rows."""
    if pictures.shape[1] == 4:
        return constant(CLEAR, pictures).expand(len(pictures), -1)
    return torch.cat([pictures[..., 0, :], pictures[..., -1, :]], dim=2).median(2).values.clamp(-1, 1)


def figure(pictures: Tensor) -> Tensor:
    """N×1×H×W, from 0 on the ground to 1 on the character."""
    if pictures.shape[1] == 4:
        return ((pictures[:, 3:] + 1) / 2).clamp(0, 1)
    return (4 * (pictures - ground(pictures)[..., None, None]).abs().amax(1, keepdim=True)).clamp(max=1)


def means(picture: Tensor, areas: Tensor, weights: Tensor) -> Tensor:
    """areas×C: of one picture, with each pixel's area and weight."""
    values = (F.pad(picture[0], (0, 0, 0, 0, 0, 1), value=1) * weights).flatten(1)
    sums = values.new_zeros(len(values), int(areas.max()) + 1).index_add(1, areas.flatten(), values)
    return (sums[:-1] / sums[-1].clamp(min=1e-6)).T


def fill(areas: Tensor, colours: Tensor) -> Tensor:
    return F.embedding(areas[None], colours).permute(0, 3, 1, 2)
