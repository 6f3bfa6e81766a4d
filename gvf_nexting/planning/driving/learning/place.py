"""Telling whether two maps show the same place."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats
from gvf_nexting.planning.driving.geometry import keys_of
from gvf_nexting.planning.maps import FREE, OCCUPIED, OccupancyMap

SQUARE = 0.1  # metres
TOO_FEW = 20  # squares of wall, below which a map could be of anywhere

_AROUND = keys_of(np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)]))


class Place(NamedTuple):
    """Where the faces of walls are in map coordinates, whatever the map's extent or resolution."""

    walls: NDArray[np.int64]

    @classmethod
    def of_points(cls, points: Floats) -> "Place":
        return cls(np.unique(keys_of(np.floor(points / SQUARE))))

    @classmethod
    def of_map(cls, occupancy: OccupancyMap) -> "Place":
        free = np.pad(occupancy.cells == FREE, 1)
        by_free = free[:-2, 1:-1] | free[2:, 1:-1] | free[1:-1, :-2] | free[1:-1, 2:]
        rows, cols = np.nonzero(by_free & (occupancy.cells == OCCUPIED))
        return cls.of_points(occupancy.centre_of(rows, cols))

    @property
    def is_blank(self) -> bool:
        return len(self.walls) < TOO_FEW

    def overlap(self, other: "Place") -> float:
        """The larger share of one's walls that the other has, so that extent does not matter."""
        if self.is_blank or other.is_blank:
            return 0.0
        return max(self._share_in(other), other._share_in(self))

    def _share_in(self, other: "Place") -> float:
        return float(np.isin(self.walls[:, None] + _AROUND, other.walls).any(axis=1).mean())
