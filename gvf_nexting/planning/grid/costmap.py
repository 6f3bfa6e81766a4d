"""What a map costs one robot: where it fits, how near obstacles are, and the pace of each cell."""

import math
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.jit import kernel
from gvf_nexting.planning.grid.moves import PLAIN, PLAIN_STEPS, Cells, Moves
from gvf_nexting.planning.maps import FREE, UNKNOWN

# The extra cost of brushing an obstacle, as a multiple of the travel time. Raising it buys
# clearance with longer detours.
INFLATION_COST = 2.0
MIN_PACE, MAX_PACE = 0.1, 10_000.0
Value = TypeVar("Value", bound=np.generic)
Window = tuple[slice, slice]


class Costmap:
    """Keeps `moves` true to `cells`. Lengths are in cells."""

    def __init__(
        self, cells: NDArray[np.int8], radius: float, clearance: float, allow_unknown: bool
    ) -> None:
        self.cells, self.radius = cells, radius
        self._clearance, self.allow_unknown = clearance, allow_unknown
        self._reach = math.ceil(min(radius + clearance, sum(cells.shape))) + 1
        self.distance, weights = self._inflate(np.s_[:, :])
        self.moves = Moves.on_plain_ground(weights)
        self.weights = self.unflatten(self.moves.weights)
        self._paced: Cells = np.empty(0, np.int64)

    def flatten(self, rows: Cells, cols: Cells) -> Cells:
        return (rows + 1) * self.moves.stride + cols + 1

    def unflatten(self, values: NDArray[Value]) -> NDArray[Value]:
        """A 2-D view, without the border, of an array that has one value for each flat cell."""
        return values.reshape(-1, self.moves.stride)[1:-1, 1:-1]

    def update(self, rows: Cells, cols: Cells, states: NDArray[np.int8]) -> Cells:
        """Set cells, and return the flat cells whose moves changed."""
        before = self.cells[rows, cols]
        self.cells[rows, cols] = states
        differs = np.flatnonzero(self.cells[rows, cols] != before)
        rows, cols = rows[differs], cols[differs]
        if not len(rows):
            return rows
        # Distances change within reach of the cells, and depend on what is within reach of that.
        inner, outer = (around(rows, cols, margin) for margin in (self._reach, 2 * self._reach))
        distance, weights = self._inflate(outer)
        crop = tuple(
            slice(small.start - large.start, small.stop - large.start)
            for small, large in zip(inner, outer, strict=True)
        )
        changed_rows, changed_cols = np.nonzero(weights[crop] != self.weights[inner])
        self.distance[inner], self.weights[inner] = distance[crop], weights[crop]
        return self.flatten(changed_rows + inner[0].start, changed_cols + inner[1].start)

    def set_pace(self, rows: Cells, cols: Cells, pace: NDArray[np.float64]) -> Cells:
        """Replace all paces with `pace` (n, 8), and return the flat cells whose moves changed."""
        ground, old_steps = self.moves.ground, self.moves.steps
        cells = self.flatten(rows, cols)
        paced_steps = np.rint(pace.clip(MIN_PACE, MAX_PACE) * PLAIN_STEPS).astype(np.int32)
        steps = np.concatenate([PLAIN_STEPS, paced_steps])
        touched = np.concatenate([self._paced, cells])
        before = old_steps[ground[touched]]
        ground[self._paced] = 0
        ground[cells] = np.arange(1, len(steps))
        self.moves, self._paced = self.moves._replace(steps=steps), cells
        return np.unique(touched[(steps[ground[touched]] != before).any(axis=1)])

    def _inflate(self, window: Window) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
        cells = self.cells[window]
        obstacles = cells != FREE
        if self.allow_unknown:
            obstacles &= cells != UNKNOWN
        distance = obstacle_distances(obstacles, self._reach)
        return distance, _weights(distance, self.radius, self._clearance)


def around(rows: Cells, cols: Cells, margin: int) -> Window:
    """The box that holds the cells and a margin. It may run past the far edges."""
    return (
        slice(max(int(rows.min()) - margin, 0), int(rows.max()) + margin + 1),
        slice(max(int(cols.min()) - margin, 0), int(cols.max()) + margin + 1),
    )


@kernel
def obstacle_distances(obstacles: NDArray[np.bool_], reach: int) -> NDArray[np.float32]:
    """From each cell's centre to the nearest edge of an obstacle's square, and at most `reach`.

    The square of the distance is the sum of the squared gaps along the two axes, so it is enough
    to find the nearest obstacle in each column, and then the best column.
    """
    height, width = obstacles.shape
    result = np.empty((height, width), np.float32)
    far, zero, half, one = np.float32(reach), np.float32(0), np.float32(0.5), np.float32(1)
    gaps = np.empty(width, np.float32)
    gaps[:] = far
    for row in range(height):
        for col in range(width):
            gaps[col] = -half if obstacles[row, col] else min(gaps[col] + one, far)
            result[row, col] = gaps[col]
    gaps[:] = far
    margin = min(reach, width)
    squares, best = np.empty(width + 2 * margin, np.float32), np.empty(width, np.float32)
    squares[:] = far * far
    for row in range(height - 1, -1, -1):
        for col in range(width):
            gaps[col] = min(gaps[col] + one, result[row, col])
            best[col] = squares[np.uint64(margin + col)] = max(gaps[col], zero) ** 2
        for shift in range(1, margin + 1):
            left, right = squares[margin - shift :], squares[margin + shift :]
            sideways = np.float32((shift - 0.5) ** 2)
            for col in range(width):
                best[col] = min(best[col], min(left[col], right[col]) + sideways)
        for col in range(width):
            result[row, col] = np.sqrt(best[col])
    return result


@kernel
def _weights(distance: NDArray[np.float32], radius: float, clearance: float) -> NDArray[np.uint8]:
    """0 where the robot would touch, then falling as a parabola to PLAIN across the clearance."""
    weights = np.empty(distance.shape, np.uint8)
    fading = 1 / max(clearance, 1e-9)
    for row in range(distance.shape[0]):
        for col in range(distance.shape[1]):
            room = distance[row, col] - radius
            closeness = max(1 - room * fading, 0.0)
            weight = PLAIN * (1 + INFLATION_COST * closeness * closeness) + 0.5
            weights[row, col] = int(weight) if room > 1e-6 else 0
    return weights
