"""Things that the lidar has seen and the map does not show."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.jit import kernel
from gvf_nexting.planning.driving.geometry import Pose, keys_of
from gvf_nexting.planning.driving.scan import Scan
from gvf_nexting.planning.maps import OCCUPIED, OccupancyMap

GRAIN = 0.05  # metres: one point is kept in each square of this size
MAX_RANGE = 5.0  # farther off, a small error in heading misplaces a return too much
DEPTH = 0.03  # points are put just inside a surface, or noise would add a cell all round it
MAP_TOLERANCE = 0.1  # a return this near a mapped wall is that wall, and must not thicken it
SEEN_THROUGH = 0.01  # how far past a point the beams must reach to show that it has gone
SILENCE = 1.0  # seconds with no reading, from a beam that works, that mean open space


class Obstacles:
    """Lidar returns in map coordinates, each kept until beams are seen to pass through it."""

    def __init__(self) -> None:
        self.points = np.empty((0, 2))
        self._first_seen = np.empty(0)
        self._keys: set[int] = set()
        self._last_read = np.empty(0)  # by beam; never, for one that is masked or dead

    def see(self, now: float, scan: Scan, pose: Pose, known: OccupancyMap | None) -> Floats:
        """Take in a scan, and return the points that are new."""
        scan = self._silence_as_open(now, scan)
        if len(self.points):
            distances, beams = scan.beside(self.points, pose)
            reached = np.minimum(np.minimum(beams[:, 0], beams[:, 1]), scan.range_max)
            self._drop((reached > distances + SEEN_THROUGH) & (distances > scan.range_min))
        ranges = np.where(scan.beams < MAX_RANGE, scan.beams + DEPTH, np.nan)
        points = pose.apply(scan.ends(ranges))
        if known is not None:
            slack = math.ceil(MAP_TOLERANCE / known.resolution - 1e-6)
            points = points[_unmapped(known.cells, known.to_grid(points), slack)]
        if not len(points):
            return points
        keys = keys_of(np.floor(points / GRAIN)).tolist()
        new = {key: index for index, key in enumerate(keys) if key not in self._keys}
        points = points[list(new.values())]
        self._keys.update(new)
        self.points = np.concatenate([self.points, points])
        self._first_seen = np.concatenate([self._first_seen, np.full(len(points), now)])
        return points

    def forget_before(self, time: float) -> bool:
        """Drop the points first seen before this time, and say whether there were any."""
        old = self._first_seen < time
        self._drop(old)
        return bool(old.any())

    def _silence_as_open(self, now: float, scan: Scan) -> Scan:
        """Many lidars write zero or NaN where nothing is in range."""
        if len(self._last_read) != len(scan.beams):
            self._last_read = np.full(len(scan.beams), np.nan)
        self._last_read[~np.isnan(scan.beams)] = now
        silent = np.abs(now - self._last_read) > SILENCE
        return replace(scan, ranges=np.where(silent, np.inf, scan.beams)) if silent.any() else scan

    def _drop(self, gone: NDArray[np.bool_]) -> None:
        if gone.any():
            self._keys.difference_update(keys_of(np.floor(self.points[gone] / GRAIN)).tolist())
            self.points, self._first_seen = self.points[~gone], self._first_seen[~gone]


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
