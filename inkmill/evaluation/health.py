"""A quick check of an illustrator while it trains. It works on pixels, so it shares no network with any loss."""

import torch
import torch.nn.functional as F
from torch import Tensor

_PATCH = 5
_DIRECTIONS = 64
_QUANTILES = 128
COLLAPSED_VARIETY = 0.1


def patch_quantiles(pictures: Tensor) -> Tensor:
    """Quantiles of small patches along fixed random directions, at two scales: once with their colour, once without."""
    directions = torch.randn(_DIRECTIONS, 3, _PATCH, _PATCH, generator=torch.Generator().manual_seed(0))
    directions[::2] -= directions[::2].mean((2, 3), keepdim=True)
    directions = F.normalize(directions.flatten(1)).view_as(directions)
    rows = []
    for scale in (1, 2):
        along = F.conv2d(F.avg_pool2d(pictures, scale), directions, stride=3).transpose(0, 1).flatten(1).sort().values
        rows.append(along[:, torch.linspace(0, along.shape[1] - 1, _QUANTILES + 2)[1:-1].long()])
    return torch.cat(rows)


def _layout(pictures: Tensor) -> Tensor:
    grey = F.adaptive_avg_pool2d(pictures.mean(1), 16).flatten(1)
    return grey - grey.mean(1, keepdim=True)


def measure(photos: Tensor, drawn: Tensor, art: list[Tensor]) -> dict[str, float]:
    """`drawn[i]` is `photos[i]` in the style of `art[i % len(art)]`.

    - `style`: how much of the sliced Wasserstein distance between the photos' patches and the art's is closed.
    - `content`: the correlation of each drawing's coarse light and dark with its photo's.
    - `variety`: how much the drawings differ from each other, as a share of how much the photos do.
    """
    with torch.autocast("cpu", enabled=False):
        photos, drawn = photos.float().cpu(), drawn.float().cpu()
        before = after = 1e-6
        for first, pictures in enumerate(art[: len(photos)]):
            wanted = patch_quantiles(pictures.float().cpu())
            before += F.l1_loss(patch_quantiles(photos[first :: len(art)]), wanted).item()
            after += F.l1_loss(patch_quantiles(drawn[first :: len(art)]), wanted).item()
        source, result = _layout(photos), _layout(drawn)
        differences = [layout.std(0, correction=0).mean().item() + 1e-6 for layout in (result, source)]
        return {
            "style": 1 - after / before,
            "content": F.cosine_similarity(source, result).mean().item(),
            "variety": differences[0] / differences[1],
        }


def score(figures: dict[str, float]) -> float:
    """Returning the photo has no style, and returning the art has no content: both score nothing."""
    return max(0, figures["style"]) * max(0, figures["content"])


def alarm(figures: dict[str, float]) -> str | None:
    return None if figures["variety"] >= COLLAPSED_VARIETY else "different photos now give nearly the same picture"
