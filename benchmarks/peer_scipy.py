"""Times SciPy's k-d tree at finding each pixel's nearest colour, on all the cores."""

import sys
from pathlib import Path

from scipy.spatial import KDTree

from benchmarks import material
from benchmarks.contestant import Stopwatch

_PIXELS_AT_ONCE = 2**22  # The tree copies its input as float64.

if __name__ == "__main__":
    stopwatch = Stopwatch()
    pixels, palette = material.colour_map_inputs(Path(sys.argv[2]))
    while True:
        stopwatch.lap()
        tree = KDTree(palette)
        for first in range(0, len(pixels), _PIXELS_AT_ONCE):
            tree.query(pixels[first : first + _PIXELS_AT_ONCE], workers=-1)
