"""Telling whether two maps show the same place."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats
from gvf_nexting.planning.driving.geometry import keys_of
from gvf_nexting.planning.maps import FREE, OCCUPIED, OccupancyMap

SQUARE = 0.1  # metres
MATCH = 0.7  # the share of one map's walls that the other must have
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

    def continues_as(self, later: "Place") -> bool:
        """Whether `later` could be this place: extended, cropped or touched up."""
        if self.is_blank or later.is_blank:
            return self.is_blank
        return max(self._share_in(later), later._share_in(self)) >= MATCH

    def _share_in(self, other: "Place") -> float:
        return float(np.isin(self.walls[:, None] + _AROUND, other.walls).any(axis=1).mean())
