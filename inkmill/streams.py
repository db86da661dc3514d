"""Random numbers that a seed fixes."""

import numpy as np
import torch


def frozen_stream(seed: int) -> np.random.RandomState:
    """NumPy promises that this generator never changes, so a seed keeps its picture across releases and devices."""
    return np.random.RandomState(seed)


def stream_on(device: torch.device, chance: np.random.Generator) -> torch.Generator:
    """For more random numbers than are worth copying to a GPU."""
    return torch.Generator(device).manual_seed(int(chance.integers(2**63)))
