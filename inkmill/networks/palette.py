"""The wash that the quick recipe draws over: the photo's colours, moved to the mean and covariance of the art's."""

import torch
import torch.nn.functional as F
from torch import Tensor

NUMBERS = 12
_PHOTO_GAINS = (0.65, 6, 3)  # Take the grey and the two hues of a photo of even exposure to about unit deviation.


def _axes(like: Tensor) -> Tensor:
    """Grey, red to green, and yellow to blue."""
    return F.normalize(like.new_tensor([[1, 1, 1], [1, -1, 0], [1, 1, -2]]))


def of(picture: Tensor) -> Tensor:
    """N×`NUMBERS`: a 3×4 map from standard colours to the picture's.

    The Cholesky factor takes grey first, so art that is all in shades of one ink gives only shades of that ink.
    """
    colours = _axes(picture) @ picture.flatten(2)
    mean = colours.mean(2, keepdim=True)
    covariance = (colours - mean) @ (colours - mean).mT / colours.shape[2] + 1e-4 * torch.eye(3, device=picture.device)
    return (_axes(picture).T @ torch.cat([torch.linalg.cholesky_ex(covariance).L, mean], dim=2)).flatten(1)


def wash(photo: Tensor, palette: Tensor) -> Tensor:
    """A blue sky stays the bluest thing in the picture, as blue as the art allows."""
    with torch.autocast(photo.device.type, enabled=False):
        standard = photo.permute(0, 2, 3, 1).flatten(1, 2) @ _axes(photo).T * photo.new_tensor(_PHOTO_GAINS)
        matrix, mean = palette.view(-1, 3, 4).mT.split(3, dim=1)
        colours = torch.baddbmm(mean, 2 * (standard / 2).tanh(), matrix)
    return colours.unflatten(1, photo.shape[2:]).permute(0, 3, 1, 2).clamp(-1, 1)
