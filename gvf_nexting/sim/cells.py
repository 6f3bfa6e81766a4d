"""Geometry on a grid of solid cells. Lengths are in cells; `[row, col]` spans one unit square."""

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Points
from gvf_nexting.common.jit import kernel

HIDDEN, VISIBLE = 1, 2


@kernel
def touched(solid: NDArray[np.uint8], centres: Points, radius: float) -> int:
    """The highest kind of cell that any of the discs overlaps. Beyond the grid, all is VISIBLE."""
    rows, cols = solid.shape
    worst = 0
    for centre in centres:
        x, y = centre.real, centre.imag
        if not (radius <= x < cols - radius and radius <= y < rows - radius):
            return VISIBLE
        for row in range(int(y - radius), int(y + radius) + 1):
            for col in range(int(x - radius), int(x + radius) + 1):
                if solid[row, col] > worst:
                    dx, dy = max(col - x, x - col - 1, 0.0), max(row - y, y - row - 1, 0.0)
                    if dx * dx + dy * dy <= radius * radius:
                        worst = int(solid[row, col])
    return worst
