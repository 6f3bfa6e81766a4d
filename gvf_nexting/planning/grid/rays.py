"""Rays across a grid. Lengths are in cells; `[row, col]` spans one unit square."""

import math

import numpy as np

from gvf_nexting.common.arrays import Array, Floats
from gvf_nexting.common.jit import kernel


@kernel
def cast_rays(
    cells: Array, solid: int, x: float, y: float, bearings: Floats, reach: float, walled: bool
) -> Floats:
    """The exact distance to the first solid cell on each ray, or infinity past `reach`.

    Visits every cell that a ray crosses (Amanatides and Woo), so it never passes a thin wall.
    The grid's edge stops rays only if it is `walled`.
    """
    rows, cols = cells.shape
    ranges = np.full(len(bearings), np.inf)
    for beam in range(len(bearings)):
        dx, dy = math.cos(bearings[beam]), math.sin(bearings[beam])
        col, row = math.floor(x), math.floor(y)
        col_step, row_step = (1 if dx >= 0 else -1), (1 if dy >= 0 else -1)
        col_length, row_length = 1 / max(abs(dx), 1e-12), 1 / max(abs(dy), 1e-12)
        next_col = (col + 1 - x if dx >= 0 else x - col) * col_length
        next_row = (row + 1 - y if dy >= 0 else y - row) * row_length
        distance = 0.0
        while distance <= reach:
            if cells[row, col] == solid if 0 <= row < rows and 0 <= col < cols else walled:
                ranges[beam] = distance
                break
            if next_col < next_row:
                distance, next_col, col = next_col, next_col + col_length, col + col_step
            else:
                distance, next_row, row = next_row, next_row + row_length, row + row_step
    return ranges
