"""Geometry on a grid of solid cells. Lengths are in cells; `[row, col]` spans one unit square."""

import math

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.jit import kernel

HIDDEN, VISIBLE = 1, 2


@kernel
def touched(solid: NDArray[np.uint8], x: float, y: float, radius: float) -> int:
    """The highest kind of cell that the disc overlaps. Beyond the grid, all is VISIBLE."""
    rows, cols = solid.shape
    if not (radius <= x < cols - radius and radius <= y < rows - radius):
        return VISIBLE
    worst = 0
    for row in range(int(y - radius), int(y + radius) + 1):
        for col in range(int(x - radius), int(x + radius) + 1):
            if solid[row, col] > worst:
                dx, dy = max(col - x, x - col - 1, 0.0), max(row - y, y - row - 1, 0.0)
                if dx * dx + dy * dy <= radius * radius:
                    worst = int(solid[row, col])
    return worst


@kernel
def cast_rays(
    solid: NDArray[np.uint8],
    x: float,
    y: float,
    yaw: float,
    directions: NDArray[np.float64],
    reach: float,
) -> NDArray[np.float64]:
    """The exact distance to the first VISIBLE cell on each ray, or infinity past `reach`.

    Visits every cell that a ray crosses (Amanatides and Woo), so it never passes a thin wall.
    """
    rows, cols = solid.shape
    cos, sin = math.cos(yaw), math.sin(yaw)
    ranges = np.empty(len(directions))
    for beam in range(len(directions)):
        dx = cos * directions[beam, 0] - sin * directions[beam, 1]
        dy = sin * directions[beam, 0] + cos * directions[beam, 1]
        col, row = math.floor(x), math.floor(y)
        col_step, row_step = (1 if dx >= 0 else -1), (1 if dy >= 0 else -1)
        col_length, row_length = 1 / max(abs(dx), 1e-12), 1 / max(abs(dy), 1e-12)
        next_col = (col + 1 - x if dx >= 0 else x - col) * col_length
        next_row = (row + 1 - y if dy >= 0 else y - row) * row_length
        distance = 0.0
        while (
            distance <= reach and 0 <= row < rows and 0 <= col < cols and solid[row, col] != VISIBLE
        ):
            if next_col < next_row:
                distance, next_col, col = next_col, next_col + col_length, col + col_step
            else:
                distance, next_row, row = next_row, next_row + row_length, row + row_step
        ranges[beam] = distance if distance <= reach else np.inf
    return ranges
