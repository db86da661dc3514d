"""Flats: a sketch's areas, each in one colour. Pictures are N×C×H×W in −1 to 1, on white, perhaps with alpha."""

import torch
import torch.nn.functional as F
from torch import Tensor

_REACH = 0.06  # Of a draft's side: how far around a point its colour is taken from.


def ground(pictures: Tensor) -> Tensor:
    """N×C: transparency, or else the colour of the top and bottom rows."""
    if pictures.shape[1] == 4:
        return pictures.new_tensor([1, 1, 1, -1]).expand(len(pictures), -1)
    return pictures[..., [0, -1], :].flatten(2).median(2).values.clamp(-1, 1)


def figure(pictures: Tensor) -> Tensor:
    """N×1×H×W, from 0 on the ground to 1 on the character."""
    if pictures.shape[1] == 4:
        return ((pictures[:, 3:] + 1) / 2).clamp(0, 1)
    return (4 * (pictures - ground(pictures)[..., None, None]).abs().amax(1, keepdim=True)).clamp(max=1)


def _positions(side: int, like: Tensor) -> Tensor:
    steps = (torch.arange(side, device=like.device) + 0.5) / side
    return torch.cartesian_prod(steps, steps)


def _moments(positions: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    mean = weights @ positions / weights.sum()
    return mean, (weights @ (positions - mean).square() / weights.sum() + 1e-4).sqrt()


def means(values: Tensor, areas: Tensor) -> Tensor:
    """From pixels×C values and each pixel's area, areas×C."""
    wide = values.double()  # A GPU adds in any order, which would show in float32.
    sums = wide.new_zeros(int(areas.max()) + 1, values.shape[1]).index_add(0, areas, wide)
    return (sums / areas.bincount().clamp(min=1)[:, None]).to(values.dtype)


def colours_for(areas: Tensor, draft: Tensor, *, stretch: bool = True) -> Tensor:
    """areas×3: the colour of the draft (1×C×h×h) at the middle of each area (H×H).

    With `stretch`, the draft's figure is first laid over the sketch's, so a belly's colour goes to a belly.
    """
    with torch.autocast(draft.device.type, enabled=False):
        ours, theirs = _positions(len(areas), draft), _positions(draft.shape[2], draft)
        # The figure's rim is outline mixed with ground, so its inside counts for far more.
        solid = F.avg_pool2d(figure(draft), 3, 1, 1).flatten().clamp(min=1e-3)
        points = means(ours, areas.flatten())
        if stretch:
            (mean, spread), (to_mean, to_spread) = (
                _moments(ours, (areas.flatten() > 0) + 1e-6),
                _moments(theirs, solid**2),
            )
            points = (points - mean) / spread * to_spread + to_mean
        nearness = 12 * solid.log() - (points[:, None] - theirs).square().sum(2) / (2 * (_REACH / 2) ** 2)
        return (nearness.softmax(1) @ draft[0, :3].flatten(1).T).clamp(-1, 1)


def on_ground(colours: Tensor, draft: Tensor) -> Tensor:
    """From areas×3 to areas×C: area 0 is the draft's ground, and the others are solid."""
    return torch.cat([ground(draft), F.pad(colours, (0, draft.shape[1] - 3), value=1)[1:]])


def fill(areas: Tensor, colours: Tensor) -> Tensor:
    return F.embedding(areas[None], colours).permute(0, 3, 1, 2)
