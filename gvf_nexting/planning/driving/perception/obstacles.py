"""Things that the lidar has seen and the map does not show."""

import math

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.jit import kernel
from gvf_nexting.planning.driving.geometry import keys_of
from gvf_nexting.planning.driving.perception.senses import Sighting
from gvf_nexting.planning.maps import OCCUPIED, OccupancyMap

GRAIN = 0.05  # metres: one point is kept in each square of this size
MAX_RANGE = 5.0  # farther off, a small error in heading misplaces a return too much
DEPTH = 0.03  # points are put just inside a surface, or noise would add a cell all round it
MAP_TOLERANCE = 0.1  # a return this near a mapped wall is that wall, and must not thicken it
SEEN_THROUGH = 0.01  # how far past a point the beams must reach to show that it has gone


class Obstacles:
    """Lidar returns in map coordinates, each kept until beams are seen to pass through it."""

    def __init__(self, robot_radius: float) -> None:
        self.points, self.last_seen = np.empty((0, 2)), np.empty(0)
        self._radius, self._keys = robot_radius, np.empty(0, np.int64)  # sorted

    def see(self, sighting: Sighting, known: OccupancyMap | None) -> Floats:
        """Take in a scan, and return the points that are new."""
        scan, pose = sighting.scan, sighting.pose
        if len(self.points):
            distances, beams = scan.beside(self.points, pose)
            reached = np.minimum(np.minimum(beams[:, 0], beams[:, 1]), scan.reach)
            self.forget((reached > distances + SEEN_THROUGH) & (distances > scan.range_min))
        lasting = (scan.beams < MAX_RANGE) & ~sighting.moving
        points = scan.ends(np.where(lasting, scan.beams + DEPTH, np.nan))
        points = pose.apply(points[np.hypot(*points.T) > self._radius])
        if known is not None:
            slack = math.ceil(MAP_TOLERANCE / known.resolution - 1e-6)
            points = points[_unmapped(known.cells, known.to_grid(points), slack)]
        if not len(points):
            return points
        keys, which = np.unique(keys_of(np.floor(points / GRAIN)), return_index=True)
        places = np.searchsorted(self._keys, keys)
        new = np.searchsorted(self._keys, keys, side="right") == places
        self.last_seen[places[~new]] = sighting.time
        if new.any():
            self._keys = np.insert(self._keys, places[new], keys[new])
            self.points = np.insert(self.points, places[new], points[which[new]], axis=0)
            self.last_seen = np.insert(self.last_seen, places[new], sighting.time)
        return np.asarray(points[which[new]])

    def forget(self, gone: NDArray[np.bool_]) -> bool:
        """Drop these points, and say whether there were any."""
        if not gone.any():
            return False
        self._keys, self.points = self._keys[~gone], self.points[~gone]
        self.last_seen = self.last_seen[~gone]
        return True


@kernel
def _unmapped(cells: NDArray[np.int8], grid_points: Floats, slack: int) -> NDArray[np.bool_]:
    """Which points are on the map, with no occupied cell within `slack` cells."""
    height, width = cells.shape
    unmapped = np.zeros(len(grid_points), np.bool_)
    for i in range(len(grid_points)):
        col, row = math.floor(grid_points[i, 0] + 0.5), math.floor(grid_points[i, 1] + 0.5)
        if 0 <= row < height and 0 <= col < width and cells[row, col] != OCCUPIED:
            walls = 0
            for r in range(max(row - slack, 0), min(row + slack + 1, height)):
                for c in range(max(col - slack, 0), min(col + slack + 1, width)):
                    walls += cells[r, c] == OCCUPIED
            unmapped[i] = walls == 0
    return unmapped
