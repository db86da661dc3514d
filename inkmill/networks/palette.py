"""The quick recipe's first colours: the photo's, moved to the mean and covariance of the art's."""

import torch
import torch.nn.functional as F
from torch import Tensor

NUMBERS = 12
_ROUNDS = 20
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


def standard(photo: Tensor) -> Tensor:
    """N×pixels×3: the grey and the two hues of a photo of even exposure, each of about unit deviation."""
    return 2 * (photo.permute(0, 2, 3, 1).flatten(1, 2) @ _axes(photo).T * photo.new_tensor(_PHOTO_GAINS) / 2).tanh()


def moved(colours: Tensor, palette: Tensor) -> Tensor:
    """Standard colours as RGB. A blue sky stays the bluest thing in the picture, as blue as the art allows."""
    matrix, mean = palette.view(-1, 3, 4).mT.split(3, dim=1)
    return (mean + colours @ matrix).clamp(-1, 1)


def typical(colours: Tensor, count: int) -> Tensor:
    """k-means of standard colours, from evenly spaced ones."""
    centres = colours[torch.linspace(0, len(colours) - 1, count).long()]
    for _ in range(_ROUNDS):
        members = F.one_hot(torch.cdist(colours, centres).argmin(1), count).to(colours)
        centres = (members.T @ colours + centres) / (members.sum(0)[:, None] + 1)
    return centres
