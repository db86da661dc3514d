"""Adaptive augmentation (Karras et al. 2020): each transform is applied with a probability that follows the critic."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from inkmill.networks.layers import channels_last, constant

type Dice = Tensor  # N×2×`TRANSFORMS`, uniform: whether to apply each, and how much.

TRANSFORMS = 12
_ABOUT_GREY = ((0, -1, 1), (1, 0, -1), (-1, 1, 0))


def _amounts(dice: Dice, probability: Tensor | float) -> Tensor:
    """`TRANSFORMS`×N, in −1 to 1; 0 where a transform is not applied."""
    return ((dice[:, 0] < probability) * (2 * dice[:, 1] - 1)).T


def _idle(amounts: Tensor) -> bool:
    """A GPU is not asked, since the answer would have to be waited for."""
    return amounts.is_cpu and not amounts.any()


def warped(x: Tensor, placings: Tensor, side: int | None = None, outside: str = "border") -> Tensor:
    """Each 2×3 placing maps the result's points, in −1 to 1, to those that they are taken from."""
    with torch.autocast(x.device.type, enabled=False):
        steps = (2 * torch.arange(side or x.shape[2], device=x.device) + 1) / (side or x.shape[2]) - 1
        across, down, shift = placings[:, None, None].unbind(-1)
        grid = (steps[:, None] * across + steps[:, None, None] * down + shift).expand(len(x), -1, -1, -1)
        return channels_last(F.grid_sample(x, grid, padding_mode=outside, align_corners=False))


def moved(x: Tensor, dice: Dice, probability: Tensor | float) -> Tensor:
    """Flipped, turned, scaled and shifted, every channel alike: a label stays on its picture."""
    if _idle(amounts := _amounts(dice, probability)[:7]):
        return x
    flip, quarter, turn, scale, stretch, right, down = amounts
    angle = math.pi * ((2 * quarter).round() / 2 + turn**3)
    cos, sin, wide = angle.cos(), angle.sin(), 2 ** (0.35 * (scale + stretch)) * (1 - 2 * (flip < 0))
    tall = 2 ** (0.35 * (scale - stretch))
    placings = torch.stack([wide * cos, -wide * sin, right / 4, tall * sin, tall * cos, down / 4], dim=1)
    return warped(x, placings.unflatten(1, (2, 3)))


def recoloured(x: Tensor, dice: Dice, probability: Tensor | float) -> Tensor:
    """Brightness, contrast, lightness flipped, hue and saturation. Alpha is left alone."""
    if _idle(amounts := _amounts(dice, probability)[7:]):
        return x
    brightness, contrast, flip, hue, saturation = amounts[..., None, None]
    hues = (math.pi * hue).cos() * (torch.eye(3, device=x.device) - 1 / 3)
    hues = hues + (math.pi * hue).sin() * constant(_ABOUT_GREY, x) / math.sqrt(3)
    matrices = 2 ** (0.85 * contrast) * ((1 - 2 * (flip < 0)) / 3 + 2 ** (1.7 * saturation) * hues)
    with torch.autocast(x.device.type, enabled=False):
        colours = torch.baddbmm(0.35 * brightness, matrices, x[:, :3].flatten(2))
    return torch.cat([colours.unflatten(2, x.shape[2:]), x[:, 3:]], dim=1)
