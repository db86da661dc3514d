"""The quick recipe's first colours: the photo's, moved to the mean and covariance of the art's."""

import torch
import torch.nn.functional as F
from torch import Tensor

from inkmill.networks.layers import constant

NUMBERS = 12
_ROUNDS = 8
_PHOTO_GAINS = (0.65, 6, 3)  # Take the grey and the two hues of a photo of even exposure to about unit deviation.


def _axes(like: Tensor) -> Tensor:
    """Grey, red to green, and yellow to blue."""
    return F.normalize(constant(((1, 1, 1), (1, -1, 0), (1, 1, -2)), like))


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
    return 2 * (photo.permute(0, 2, 3, 1).flatten(1, 2) @ _axes(photo).T * constant(_PHOTO_GAINS, photo) / 2).tanh()


def moved(colours: Tensor, palette: Tensor) -> Tensor:
    """Standard colours as RGB. A blue sky stays the bluest thing in the picture, as blue as the art allows."""
    matrix, mean = palette.view(-1, 3, 4).mT.split(3, dim=1)
    return (mean + colours @ matrix).clamp(-1, 1)


def typical(colours: Tensor, weights: Tensor, count: int) -> Tensor:
    """N×`count`×3, the commonest first: k-means of N×pixels×3 colours, from ones that lie far apart."""
    centres = weights[:, None] @ colours / weights.sum(1)[:, None, None]
    gaps = torch.full_like(weights, torch.inf)
    for _ in range(count - 1):
        gaps = gaps.minimum((colours - centres[:, -1:]).norm(dim=2))
        farthest = (weights * gaps).argmax(1)
        centres = torch.cat([centres, colours.take_along_dim(farthest[:, None, None], 1)], dim=1)
    for _ in range(_ROUNDS):
        nearest = torch.baddbmm(centres.square().sum(2)[:, None], colours, centres.mT, alpha=-2).argmin(2, keepdim=True)
        members = colours.new_zeros(*weights.shape, count).scatter_(2, nearest, weights[..., None])
        centres = (members.mT @ colours + 1e-3 * centres) / (members.sum(1)[..., None] + 1e-3)
    return centres.take_along_dim(members.sum(1).argsort(dim=1, descending=True, stable=True)[..., None], 1)
