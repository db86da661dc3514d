"""Pictures to tensors and back."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from inkmill import images

_HAZE = 0.1


def from_pictures(pictures: Sequence[Image.Image], device: torch.device, channels: int = 3) -> Tensor:
    """Pictures of one size, on white, as N×3×H×W in −1 to 1, channels last. A fourth channel is their alpha."""
    pages = [images.on_white(picture) for picture in pictures]
    if channels == 4:
        for page, picture in zip(pages, pictures, strict=True):
            page.putalpha(picture.getchannel("A"))
    pixels = torch.from_numpy(np.stack([*map(np.asarray, pages)])).to(device)
    return pixels.permute(0, 3, 1, 2).float().div_(127.5).sub_(1)


def to_pictures(batch: Tensor) -> list[Image.Image]:
    values = (batch.float() + 1) / 2
    if batch.shape[1] == 4:
        # A network never draws exactly 0 or 1, and the difference would show as a haze.
        alpha = ((values[:, 3:] - _HAZE) / (1 - 2 * _HAZE)).clamp(0, 1)
        colours = 1 - (1 - values[:, :3]) / torch.maximum(alpha, values[:, 3:].clamp(_HAZE, 1))
        values = torch.cat([colours.where(255 * alpha > 0.5, 1), alpha], dim=1)
    pixels = (255 * values).round().clamp(0, 255).byte().permute(0, 2, 3, 1).cpu().numpy()
    return [Image.fromarray(picture) for picture in pixels]
