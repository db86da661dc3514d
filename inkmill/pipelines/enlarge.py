"""Edge-aware upsampling, from the working size back to the photo's."""

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from inkmill import tensors

_STRIP_PIXELS = 2**18  # A strip's planes stay in the cache, and memory does not grow with the photo.
_STEEPEST = 1.8
_FLAT_VARIANCE = 0.02  # Where the photo varies less than this, its fine detail is grain and not an edge.
_GAIN_LIMIT = 2


def _window_mean(x: Tensor) -> Tensor:
    return F.avg_pool2d(x, 3, stride=1, padding=1, count_include_pad=False)


def enlarge(drawn: Tensor, small_photo: Image.Image, photo: Image.Image) -> Image.Image:
    """Bring `drawn` (1×3×h×w), which was made from `small_photo`, to the size of `photo`. Both photos are RGB.

    Where the drawing follows the photo, the photo's finer detail places the edge (a guided filter, He et al. 2010).
    Every edge is then steepened, the drawing's own lines too. No pixel may leave the range of the drawing around
    it, so flat colour stays flat and nothing rings.
    """
    small_grey = small_photo.convert("L")
    guide = tensors.from_pictures([small_grey.convert("RGB")], drawn.device)[:, :1]
    covariance = _window_mean(guide * drawn) - _window_mean(guide) * _window_mean(drawn)
    gain = covariance / (_window_mean(guide * guide) - _window_mean(guide).square() + _FLAT_VARIANCE)
    darkest, lightest = -F.max_pool2d(-drawn, 3, 1, 1), F.max_pool2d(drawn, 3, 1, 1)
    drawing, *smooth_planes = tensors.to_pictures(torch.cat([drawn, darkest, lightest, gain / _GAIN_LIMIT]))
    steepness = min(_STEEPEST, (photo.width * photo.height / drawing.width / drawing.height) ** 0.25)

    def strip(plane: Image.Image, top: int, bottom: int, resampling: Image.Resampling) -> Tensor:
        box = (0, top * plane.height / photo.height, plane.width, bottom * plane.height / photo.height)
        pixels = np.array(plane.resize((photo.width, bottom - top), resampling, box), np.float32)
        return torch.atleast_3d(torch.from_numpy(pixels))

    result = Image.new("RGB", photo.size)
    rows = max(1, _STRIP_PIXELS // photo.width)
    for top in range(0, photo.height, rows):
        bottom = min(top + rows, photo.height)
        low, high, slope = (strip(plane, top, bottom, Image.Resampling.BILINEAR) for plane in smooth_planes)
        fine = torch.from_numpy(np.array(photo.crop((0, top, photo.width, bottom)).convert("L"), np.float32))
        detail = fine[..., None] - strip(small_grey, top, bottom, Image.Resampling.BICUBIC)
        guided = strip(drawing, top, bottom, Image.Resampling.BICUBIC)
        guided.addcmul_(slope.sub_(127.5), detail, value=_GAIN_LIMIT / 127.5)
        steep = low.lerp(high, 0.5).lerp_(guided, steepness).clamp_(low, high)
        result.paste(Image.fromarray(steep.round_().byte().numpy()), (0, top))
    return result
