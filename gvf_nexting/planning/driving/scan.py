"""A laser scan, and what it says about points around it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gvf_nexting.common.arrays import Array, Floats
from gvf_nexting.common.jit import kernel
from gvf_nexting.planning.driving.geometry import IDENTITY, Pose
from gvf_nexting.planning.grid.rays import cast_rays
from gvf_nexting.planning.maps import OCCUPIED, OccupancyMap

DEGREES = 360
MAX_SEAM = 75  # degrees short of a circle that count as lost beams; a TurtleBot3's seam is ahead


@dataclass(frozen=True, eq=False)
class Scan:
    """The fields of a LaserScan, and how the lidar sits on the robot."""

    ranges: ArrayLike
    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float
    mount: Pose = IDENTITY
    upside_down: bool = False

    @cached_property
    def beams(self) -> Floats:
        """The ranges as REP 117 has them: +inf is no return, −inf too close, NaN no reading."""
        beams = np.array(self.ranges, dtype=np.float64).ravel()
        geometry = self.angle_min + self.angle_increment + self.range_min
        if not (math.isfinite(geometry) and self.angle_increment and self.mount.is_finite()):
            return beams[:0]
        _clean(beams, float(self.range_min), self.reach)
        seam = DEGREES - len(beams) * self.beam_width
        missing = round(seam / self.beam_width) if 0 < seam < MAX_SEAM else 0
        return np.append(beams, np.full(missing, np.nan))

    @property
    def reach(self) -> float:
        """`range_max`, which some drivers leave at zero."""
        return float(self.range_max) if self.range_max > self.range_min else math.inf

    @property
    def beam_width(self) -> float:
        """In degrees."""
        return abs(math.degrees(self.angle_increment))

    @cached_property
    def bearings(self) -> Floats:
        """Each beam's direction from the robot's heading."""
        _, _, first, step = self.fan(IDENTITY)
        return first + step * np.arange(len(self.beams), dtype=np.float64)

    @cached_property
    def degrees(self) -> NDArray[np.intp]:
        """The same in whole degrees, which stay put when the number of beams changes."""
        return np.rint(np.degrees(self.bearings)).astype(np.intp) % DEGREES

    @cached_property
    def returns(self) -> Floats:
        """Where the beams ended (n, 2), in the robot's frame."""
        return self.ends(self.beams)

    def too_close(self) -> Floats:
        """Points (n, 2), in the robot's frame, for whatever is too close to measure."""
        return self.ends(np.where(self.beams == -np.inf, min(self.range_min / 2, 0.1), np.nan))

    def beside(self, points: Floats, robot: Pose = IDENTITY) -> tuple[Floats, Floats]:
        """Each point's distance from the lidar (n,), and the beams on either side of it (n, 2).

        `robot` is the robot's pose in the points' frame. Outside the field of view, beams are NaN.
        """
        return _beside(np.ascontiguousarray(points), self.beams, *self.fan(robot))

    def nearest(self, points: Floats, robot: Pose) -> tuple[Floats, NDArray[np.intp]]:
        """Each point's distance from the lidar, and the beam that points at it, or −1."""
        x, y, first, step = self.fan(robot)
        dx, dy = (points - (x, y)).T
        beams = ((np.arctan2(dy, dx) - first) / step + 0.5) % (math.tau / abs(step))
        return np.hypot(dx, dy), np.where(beams < len(self.beams), beams, -1).astype(np.intp)

    def expected(
        self, occupancy: OccupancyMap, robot: Pose, reach: float, beams: Array | slice = slice(None)
    ) -> Floats:
        """What these beams would read if there were nothing but the map."""
        col, row = occupancy.to_grid(robot.compose(self.mount)[:2]) + 0.5
        bearings, cell = (
            self.bearings[beams] + robot.yaw - occupancy.origin[2],
            occupancy.resolution,
        )
        return cell * cast_rays(occupancy.cells, OCCUPIED, col, row, bearings, reach / cell, False)

    def faces_forward(self) -> bool:
        """Whether the field of view takes in the way ahead."""
        _, _, first, step = self.fan(IDENTITY)
        return _beam_index(0.0, first, step) <= len(self.beams) + 0.5

    def ends(self, ranges: Floats) -> Floats:
        """Points (n, 2) in the robot's frame, one for each beam whose given range is finite."""
        return _ends(ranges, *self.fan(IDENTITY))

    def fan(self, robot: Pose) -> tuple[float, float, float, float]:
        """The lidar's position, its first beam's direction and the angle from beam to beam."""
        lidar, sign = robot.compose(self.mount), -1.0 if self.upside_down else 1.0
        first, step = lidar.yaw + sign * self.angle_min, sign * self.angle_increment
        return float(lidar.x), float(lidar.y), float(first), float(step)


@kernel
def _clean(beams: Floats, range_min: float, range_max: float) -> None:
    for i in range(len(beams)):
        if beams[i] >= range_max:
            beams[i] = np.inf
        elif -np.inf < beams[i] < max(range_min, 1e-3):  # many drivers write zero for no reading
            beams[i] = np.nan


@kernel
def _ends(ranges: Floats, x: float, y: float, first: float, step: float) -> Floats:
    points = np.empty((len(ranges), 2))
    count = 0
    for i in range(len(ranges)):
        if math.isfinite(ranges[i]):
            points[count, 0] = x + ranges[i] * math.cos(first + i * step)
            points[count, 1] = y + ranges[i] * math.sin(first + i * step)
            count += 1
    return points[:count]


@kernel
def _beam_index(bearing: float, first: float, step: float) -> float:
    return ((bearing - first) / step) % (2 * math.pi / abs(step))


@kernel
def _beside(
    points: Floats, beams: Floats, x: float, y: float, first: float, step: float
) -> tuple[Floats, Floats]:
    count = len(beams)
    full_circle = (count + 1) * abs(step) > 2 * math.pi
    distances, sides = np.empty(len(points)), np.empty((len(points), 2))
    for i in range(len(points)):
        dx, dy = points[i, 0] - x, points[i, 1] - y
        distances[i] = math.sqrt(dx * dx + dy * dy)
        index = _beam_index(math.atan2(dy, dx), first, step)
        if index < count - 1:
            sides[i, 0], sides[i, 1] = beams[int(index)], beams[int(index) + 1]
        elif full_circle and count > 0:
            sides[i, 0], sides[i, 1] = beams[-1], beams[0]
        else:
            sides[i, 0] = sides[i, 1] = np.nan
    return distances, sides
