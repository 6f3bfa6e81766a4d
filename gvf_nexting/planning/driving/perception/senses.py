"""Whether the robot's senses are good enough to drive on."""

import math

import numpy as np

from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.driving.scan import Scan
from gvf_nexting.planning.maps import FREE, OccupancyMap

SURE_RANGE = 0.8  # the share of its range within which a lidar is expected to see a wall
OPEN_BEAMS = 0.9  # the share of beams that must meet none; the rest allow for errors in the pose


class Watchdog:
    """Tracks one input: when it last came, and what was wrong with it."""

    def __init__(self, name: str, timeout: float) -> None:
        self._name, self._timeout = name, timeout
        self.time, self._fault = math.nan, ""

    def feed(self, time: float, fault: str) -> None:
        self.time, self._fault = time, fault

    def fault(self, now: float) -> str:
        """Why the input cannot be relied on now; empty if it can."""
        if math.isnan(self.time):
            return f"no {self._name} has arrived"
        if not abs(now - self.time) <= self._timeout:
            return f"the {self._name} is stale (older than {self._timeout:g} s)"
        return self._fault


def odometry_fault(pose: Pose, correction: Pose | None) -> str:
    if not pose.is_finite():
        return "the odometry is not finite"
    if correction is None:
        return "the transform from the map to the odometry is missing or stale"
    return "" if correction.is_finite() else "the transform to the odometry is not finite"


def scan_fault(scan: Scan, pose: Pose, occupancy: OccupancyMap | None) -> str:
    if not len(scan.returns) and not (occupancy and _open_floor(scan, pose, occupancy)):
        return "the scan has no usable beam"
    return "" if scan.faces_forward() else "the scan does not cover the way ahead"


def _open_floor(scan: Scan, pose: Pose, occupancy: OccupancyMap) -> bool:
    """A broken lidar also sees nothing, so that is believed only where the map agrees."""
    if 2 * np.count_nonzero(scan.beams == np.inf) <= len(scan.beams):
        return False
    reach = SURE_RANGE * scan.range_max
    if not 0 < reach < max(occupancy.shape) * occupancy.resolution:
        return False
    tips = scan.ends(np.full(len(scan.beams), reach))[:: 1 + len(scan.beams) // 100]
    rays = np.linspace(scan.mount[:2], tips, math.ceil(reach / occupancy.resolution) + 1)
    rows, cols = occupancy.cell_of(pose.apply(rays))
    free = occupancy.contains(rows, cols)
    free[free] = occupancy.cells[rows[free], cols[free]] == FREE
    return bool(free.reshape(len(rays), -1).all(axis=0).mean() >= OPEN_BEAMS)
