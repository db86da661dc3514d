"""Adaptive augmentation (Karras et al. 2020): each transform is applied with a probability that follows the critic."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

type Dice = NDArray[np.float64]  # N×2×`TRANSFORMS`, uniform: whether to apply each, and how much.

TRANSFORMS = 12
_GREY = np.full((3, 3), 1 / 3)
_ABOUT_GREY = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / math.sqrt(3)


def _amounts(dice: Dice, probability: float) -> Dice:
    """`TRANSFORMS`×N×1×1, in −1 to 1; 0 where a transform is not applied."""
    return ((dice[:, 0] < probability) * (2 * dice[:, 1] - 1)).T[..., None, None]


def moved(x: Tensor, dice: Dice, probability: float) -> Tensor:
    """Flipped, turned, scaled and shifted, every channel alike: a label stays on its picture."""
    flip, quarter, turn, scale, stretch, right, down = _amounts(dice, probability)[:7]
    angle = math.pi * (np.round(2 * quarter) / 2 + turn**3)
    cos, sin, wide = np.cos(angle), np.sin(angle), 2 ** (0.35 * (scale + stretch)) * np.where(flip < 0, -1, 1)
    tall = 2 ** (0.35 * (scale - stretch))
    matrices = np.block([[wide * cos, -wide * sin, right / 4], [tall * sin, tall * cos, down / 4]])
    if np.allclose(matrices, np.eye(2, 3)):
        return x
    with torch.autocast(x.device.type, enabled=False):
        grid = F.affine_grid(torch.from_numpy(matrices).to(x), list(x.shape), align_corners=False)
        return F.grid_sample(x, grid, padding_mode="border", align_corners=False)


def recoloured(x: Tensor, dice: Dice, probability: float) -> Tensor:
    """Brightness, contrast, lightness flipped, hue and saturation. Alpha is left alone."""
    brightness, contrast, flip, hue, saturation = _amounts(dice, probability)[7:]
    hues = np.cos(math.pi * hue) * (np.eye(3) - _GREY) + np.sin(math.pi * hue) * _ABOUT_GREY
    matrices = 2 ** (0.85 * contrast) * (np.where(flip < 0, -1, 1) * _GREY + 2 ** (1.7 * saturation) * hues)
    if np.allclose(matrices, np.eye(3)) and not brightness.any():
        return x
    shift, matrix = (torch.from_numpy(part).to(x) for part in (0.35 * brightness, matrices))
    with torch.autocast(x.device.type, enabled=False):
        return torch.cat([torch.baddbmm(shift, matrix, x[:, :3].flatten(2)).unflatten(2, x.shape[2:]), x[:, 3:]], dim=1)
