"""The space that the lidar has lately looked into, outside which the robot does not drive."""

import math

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.jit import kernel
from gvf_nexting.planning.driving.footprint import Footprint
from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.driving.scan import DEGREES, Scan

GAP = 0.1  # metres between working beams that count as seen; something narrower could hide there
OUT_OF_VIEW = -1.0
NEAR = 0.25  # metres beyond the radius that a lidar with a narrow view is not asked to cover
STEP = 0.05  # metres between the places that are checked
SCANS = 8  # the most that are kept


class Coverage:
    """How far each recent scan could see in each direction, in the odometry frame."""

    def __init__(self, body: Footprint, duration: float) -> None:
        self._body, self._duration = body, duration
        self._times, self._lidars = np.empty(0), np.empty((0, 3))
        self._sight = np.empty((0, DEGREES))

    def see(self, now: float, scan: Scan, odometry: Pose) -> None:
        kept = np.flatnonzero(abs(now - self._times) < self._duration)[: SCANS - 1]
        x, y, _ = odometry.compose(scan.mount)
        sight = _sight(scan.beams, scan.degrees, scan.beam_width, scan.reach)
        self._times = np.append(now, self._times[kept])
        self._lidars = np.vstack([(x, y, odometry.yaw), self._lidars[kept]])
        self._sight = np.vstack([sight, self._sight[kept]])

    def room(self, odometry: Pose, course: float, curvature: float, reach: float) -> float:
        """How far the robot can go along an arc before its front leaves what was seen."""
        x, y, yaw = odometry
        body, arc = self._body, (x, y, yaw + course, curvature)
        near = body.radius + NEAR if math.cos(course) > -0.3 else 0.0  # never to reverse
        corners = body.corners * complex(math.cos(course), -math.sin(course))
        front, side = corners.real.max() + body.padding, abs(corners.imag).max() + body.padding
        return _room(self._lidars, self._sight, *arc, front, side, near, reach)


@kernel
def _sight(beams: Floats, degrees: NDArray[np.intp], width: float, reach: float) -> Floats:
    """Metres, for each degree from the robot's heading."""
    sight, count = np.full(DEGREES, OUT_OF_VIEW), len(beams)
    spread, full_circle = math.ceil((width - 1) / 2 + 0.01), (count + 1) * width > DEGREES
    for i in range(count):
        lost = 0  # beams in the silent stretch that this one belongs to
        for way in (-1, 1):
            k = i + max(way, 0)
            while np.isnan(beams[i]) and (full_circle or 0 <= k < count) and lost * width < 90:
                if not np.isnan(beams[k % count]):
                    break
                lost, k = lost + 1, k + way
        seen = min(GAP / math.radians(lost * width), reach) if lost else reach
        for degree in range(degrees[i] - spread, degrees[i] + spread + 1):
            sight[degree % DEGREES] = max(sight[degree % DEGREES], seen)
    return sight


@kernel
def _room(
    lidars: Floats,
    sight: Floats,
    x: float,
    y: float,
    heading: float,
    curvature: float,
    front: float,
    side: float,
    near: float,
    reach: float,
) -> float:
    travelled = 0.0
    while travelled < reach and abs(travelled * curvature) < math.pi / 2:
        cos, sin = math.cos(heading), math.sin(heading)
        for share in (-1.0, -0.5, 0.0, 0.5, 1.0):  # across the robot's front
            px, py = x + front * cos - share * side * sin, y + front * sin + share * side * cos
            seen = False
            for k in range(len(lidars)):
                dx, dy = px - lidars[k, 0], py - lidars[k, 1]
                limit = sight[k, round(math.degrees(math.atan2(dy, dx) - lidars[k, 2])) % DEGREES]
                if math.hypot(dx, dy) < (near if limit == OUT_OF_VIEW else limit):
                    seen = True
                    break
            if not seen:
                return max(travelled - STEP, 0.0)
        x, y, heading = x + STEP * cos, y + STEP * sin, heading + STEP * curvature
        travelled += STEP
    return reach
