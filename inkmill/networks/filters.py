"""Fixed filters that take a photo part of the way to a drawing, so that a few minutes of training go further."""

import torch
import torch.nn.functional as F
from torch import Tensor

from inkmill.networks.layers import channels_last

CUE_WIDTH = 9


def even_exposure(photo: Tensor, whole: Tensor) -> Tensor:
    """The photo, or a part of it, in units of the `whole` picture's deviation: dusk and noon give the same lines."""
    deviation, mean = torch.std_mean(whole, (1, 2, 3), keepdim=True)
    centre = mean.lerp(whole.mean((2, 3), keepdim=True), 0.4)  # Some of a colour cast goes too, so that hues part.
    return (photo - centre) / (deviation + 0.1)


def blur(x: Tensor, sigma: float) -> Tensor:
    radius, width = round(2.5 * sigma), x.shape[1]
    taps = (-0.5 * (torch.arange(-radius, radius + 1, device=x.device) / sigma) ** 2).softmax(0)
    with torch.autocast(x.device.type, enabled=False):  # Callers subtract one blur from another.
        x = F.conv2d(F.pad(x.float(), (radius,) * 4, mode="replicate"), taps.expand(width, 1, 1, -1), groups=width)
        return F.conv2d(x, taps[:, None].expand(width, 1, -1, 1), groups=width)


def flatten(photo: Tensor) -> Tensor:
    """Two passes of a filter guided by the picture itself (He et al. 2010): texture goes and edges stay."""
    return _self_guided(_self_guided(photo))


def _self_guided(x: Tensor) -> Tensor:
    mean, square = blur(torch.cat([x, x.square().mean(1, keepdim=True)], dim=1), 2).split(3, dim=1)
    variance = square - mean.square().mean(1, keepdim=True)
    keep = variance / (variance + 0.06)
    offset, gain = blur(torch.cat([mean * (1 - keep), keep], dim=1), 1).split(3, dim=1)
    return torch.addcmul(offset, gain, x)


def _contours(x: Tensor, sigma: float) -> Tensor:
    """Thin lines along the ridges of the colour gradient, whichever way it points."""
    smooth = F.pad(blur(x, sigma), (1, 1, 1, 1), mode="replicate")
    down, across = smooth[..., 2:, 1:-1] - smooth[..., :-2, 1:-1], smooth[..., 1:-1, 2:] - smooth[..., 1:-1, :-2]
    slope = (down.square() + across.square()).mean(1, keepdim=True).sqrt()
    return (10 * sigma * (slope - blur(slope, 1.5 * sigma)).relu()).tanh()


def cues(photo: Tensor, flat: Tensor) -> Tensor:
    """N×`CUE_WIDTH`×H×W: the photo, its flattened colours, fine and bold contours, and its dark strokes."""
    grey = photo.mean(1, keepdim=True)
    strokes = (8 * (blur(grey, 1.6) - blur(grey, 0.8)).relu()).tanh()
    return channels_last(
        torch.cat([photo / 2, flat, 3 * _contours(flat, 0.8), 3 * _contours(flat, 1.6), 2 * strokes], 1)
    )


def busyness(cues: Tensor) -> Tensor:
    """N×1×H×W: 1 near the lines among these `cues`, and 0 where the photo is plain."""
    return (4 * blur(cues[:, 6:].mean(1, keepdim=True), 1.5)).clamp(max=1)
