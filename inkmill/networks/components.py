"""Principal components."""

import torch
from torch import Tensor


def principal(samples: Tensor) -> tuple[Tensor, Tensor]:
    """The deviations of N×C samples along their principal axes, strongest first, and those axes as columns."""
    centred = (samples - samples.mean(0)).cpu().double()
    variances, axes = torch.linalg.eigh(centred.T @ centred / len(samples))
    return variances.flip(0).clamp(min=0).sqrt().to(samples), axes.flip(1).to(samples)


def with_fixed_signs(directions: Tensor) -> Tensor:
    """Each row with its largest entry positive. A solver's signs are arbitrary, and differ between machines."""
    return directions * directions.gather(1, directions.abs().argmax(1, keepdim=True)).sign()
