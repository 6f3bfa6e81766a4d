"""An occupancy grid, and where it lies in the world."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gvf_nexting.common.errors import NextingError

FREE, OCCUPIED, UNKNOWN = 0, 100, -1  # as in nav_msgs/OccupancyGrid
MAX_CELLS = 8192 * 8192


class MapError(NextingError):
    """A map that cannot be used."""


def check_size(height: int, width: int) -> None:
    if not 0 < height * width <= MAX_CELLS:
        advice = "; crop it or lower its resolution" if height * width else ""
        raise MapError(
            f"the map has {width} x {height} cells, and must have from 1 to {MAX_CELLS:,}{advice}"
        )


@dataclass(frozen=True, eq=False)
class OccupancyMap:
    """`cells[row, col]` is FREE, OCCUPIED or UNKNOWN.

    `origin` is the pose (x, y, yaw) of the outer corner of `cells[0, 0]`. Columns run along its
    x axis and rows along its y axis. Grid coordinates are (col, row), whole at a cell's centre.
    """

    cells: NDArray[np.int8]
    resolution: float
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        if self.cells.ndim != 2:
            raise MapError(f"a map is a 2-D array, not one of shape {self.cells.shape}")
        check_size(*self.shape)
        if not 0 < self.resolution < math.inf:
            raise MapError(f"resolution must be above 0 metres per cell, not {self.resolution}")
        if len(self.origin) != 3 or not all(map(math.isfinite, self.origin)):
            raise MapError(f"origin must be three finite numbers (x, y, yaw), not {self.origin}")

    @classmethod
    def from_occupancy(
        cls,
        percent: ArrayLike,
        resolution: float,
        origin: tuple[float, float, float] = (0.0, 0.0, 0.0),
    ) -> "OccupancyMap":
        """From the values of a nav_msgs/OccupancyGrid, with the map saver's thresholds."""
        percent = np.asarray(percent)
        cells = np.full(percent.shape, UNKNOWN, np.int8)
        cells[(percent >= 0) & (percent <= 25)] = FREE
        cells[(percent >= 65) & (percent <= 100)] = OCCUPIED
        return cls(cells, resolution, origin)

    @property
    def shape(self) -> tuple[int, int]:
        return self.cells.shape[0], self.cells.shape[1]

    def to_grid(self, points: ArrayLike) -> NDArray[np.float64]:
        """World points (..., 2) in grid coordinates."""
        offsets = np.asarray(points, np.float64) - self.origin[:2]
        return np.asarray(offsets @ self._rotation() / self.resolution - 0.5)

    def to_world(self, points: ArrayLike) -> NDArray[np.float64]:
        """Grid coordinates (..., 2) as world points."""
        offsets = (np.asarray(points, np.float64) + 0.5) * self.resolution
        return np.asarray(offsets @ self._rotation().T + self.origin[:2])

    def cell_of(self, points: ArrayLike) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The rows and columns that hold world points (..., 2). They may be off the map."""
        cells = np.floor(self.to_grid(points) + 0.5).clip(-MAX_CELLS, MAX_CELLS).astype(np.intp)
        return cells[..., 1], cells[..., 0]

    def centre_of(self, rows: ArrayLike, cols: ArrayLike) -> NDArray[np.float64]:
        return self.to_world(np.stack([np.asarray(cols), np.asarray(rows)], axis=-1))

    def contains(self, rows: ArrayLike, cols: ArrayLike) -> NDArray[np.bool_]:
        row, col = np.asarray(rows), np.asarray(cols)
        return (row >= 0) & (row < self.shape[0]) & (col >= 0) & (col < self.shape[1])

    def corners(self) -> NDArray[np.float64]:
        """The map's four outer corners in the world."""
        height, width = self.shape
        return self.to_world(np.array([(0, 0), (width, 0), (width, height), (0, height)]) - 0.5)

    def _rotation(self) -> NDArray[np.float64]:
        cos, sin = math.cos(self.origin[2]), math.sin(self.origin[2])
        return np.array([[cos, -sin], [sin, cos]])
