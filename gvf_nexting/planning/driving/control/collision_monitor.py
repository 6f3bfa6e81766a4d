"""The last word on every command: no faster than can be stopped, whatever the plan says.

It works in the odometry frame, so a wrong map or a wrong localisation cannot mislead it.
"""

import math
from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.jit import kernel
from gvf_nexting.planning.driving.control.coverage import Coverage
from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.driving.scan import Scan
from gvf_nexting.planning.driving.settings import PlannerSettings

SIDE_MARGIN = 0.015  # metres kept beside the robot
STOP_MARGIN = 0.04  # and in addition ahead of it
MOTOR_DELAY = 0.2  # seconds from sending a command to the wheels following it
CRAWL = 0.02  # m/s; slower than this, wheels stick
COMFORT = 0.09  # metres beside the robot that are worth a swerve
LEEWAY = 0.28  # and that are worth a small one, as a sudden drift takes this much to counter
RECALL = 1.0  # seconds for which a point outlives its beam
UNSEEN_RECALL = 10.0  # and where no beam can tell whether it is still there


class Limit(NamedTuple):
    speed: float
    by_blindness: bool = False  # whether unseen space sets it, and not an obstacle


class CollisionMonitor:
    """Holds the nearby lidar points, and says how fast the robot may go among them."""

    def __init__(self, settings: PlannerSettings) -> None:
        self._radius, self._braking = settings.robot_radius, settings.max_acceleration
        self._delay = MOTOR_DELAY + 1 / settings.control_rate
        speed = settings.max_speed
        unseen = speed * (self._delay + 2 * settings.odometry_timeout + settings.scan_timeout)
        self._reach = self._radius + 0.5 + unseen + speed**2 / (2 * self._braking)
        self._memory = settings.scan_timeout if settings.use_lidar else None
        self.forget()

    def forget(self) -> None:
        self._points, self._seen = np.empty((0, 2)), np.empty(0)
        self._coverage = Coverage(self._radius, self._memory) if self._memory else None

    def see(self, now: float, scan: Scan, odometry: Pose) -> None:
        """Take in a scan. Earlier points stay where it is blind, as it is right by the lidar."""
        earlier = self._points[: len(self._seen)]
        distances, beams = scan.beside(earlier, odometry)
        in_blind_zone = distances < scan.range_min + STOP_MARGIN
        recall = np.where(np.isnan(beams).all(axis=1), UNSEEN_RECALL, RECALL)
        kept = ~np.isfinite(beams).all(axis=1) & (in_blind_zone | (abs(now - self._seen) < recall))
        fresh = _within(scan.returns, self._reach, *odometry)
        # What is too close to measure has no known place, so it counts for this scan alone.
        touching = _within(scan.too_close(), self._reach, *odometry)
        self._points = np.concatenate([fresh, earlier[kept], touching])
        self._seen = np.concatenate([np.full(len(fresh), now), self._seen[kept]])
        if self._coverage:
            self._coverage.see(now, scan, odometry)

    def speed_limit(
        self, odometry: Pose, course: float, curvature: float, age: float, margin: float = 0.0
    ) -> Limit:
        """The speed from which it can still stop, setting off at `course` from its heading.

        `age` is the odometry's, since the robot has moved on in that time.
        """
        x, y, yaw = odometry
        radius = self._radius + SIDE_MARGIN + margin
        room = _room(self._points, x, y, yaw + course, curvature, radius, self._reach) - STOP_MARGIN
        seen = self._coverage.room(odometry, course, curvature, room) if self._coverage else room
        # The speed v at which v·delay + v²/(2·braking) uses up the room.
        lost = self._braking * (self._delay + age)
        speed = math.sqrt(lost**2 + 2 * self._braking * max(seen, 0.0)) - lost
        return Limit(speed if speed >= CRAWL else 0.0, seen < room)

    def swerve(self, odometry: Pose, bearing: float, distance: float) -> float:
        """The bearing near this one along which the robot passes things most comfortably."""
        x, y, yaw = odometry
        return bearing + _swerve(self._points, x, y, yaw + bearing, distance, self._radius)


@kernel
def _within(points: Floats, reach: float, x: float, y: float, yaw: float) -> Floats:
    """The points within reach of the robot, moved from its own frame to that of its pose."""
    near = np.empty_like(points)
    cos, sin, count = math.cos(yaw), math.sin(yaw), 0
    for i in range(len(points)):
        px, py = points[i, 0], points[i, 1]
        if px * px + py * py < reach * reach:
            near[count, 0], near[count, 1] = x + cos * px - sin * py, y + sin * px + cos * py
            count += 1
    return near[:count]


@kernel
def _room(
    points: Floats,
    x: float,
    y: float,
    heading: float,
    curvature: float,
    radius: float,
    reach: float,
) -> float:
    """How far a disc can go along an arc before it meets a point that it is moving towards."""
    chord = reach if curvature == 0 else min(reach, 0.1 / abs(curvature))
    travelled, heading = 0.0, heading + chord * curvature / 2
    while travelled < reach and abs(travelled * curvature) < math.pi:
        cos, sin = math.cos(heading), math.sin(heading)
        room = np.inf
        for i in range(len(points)):
            dx, dy = points[i, 0] - x, points[i, 1] - y
            ahead, aside = cos * dx + sin * dy, cos * dy - sin * dx
            if ahead > 0 and abs(aside) < radius:
                room = min(room, ahead - math.sqrt(radius * radius - aside * aside))
        if room < chord:
            return travelled + max(room, 0.0)
        x, y, heading = x + chord * cos, y + chord * sin, heading + chord * curvature
        travelled += chord
    return reach


@kernel
def _swerve(
    points: Floats, x: float, y: float, heading: float, distance: float, radius: float
) -> float:
    """The turn away from `heading` that best trades its own size against the gap it leaves."""
    best, best_cost = 0.0, np.inf
    for candidate in range(61):
        turn = 0.05 * ((candidate + 1) // 2) * (1 if candidate % 2 else -1)
        if abs(turn) >= best_cost:
            break
        cos, sin = math.cos(heading + turn), math.sin(heading + turn)
        nearest = np.inf
        for i in range(len(points)):
            dx, dy = points[i, 0] - x, points[i, 1] - y
            ahead, aside = cos * dx + sin * dy, cos * dy - sin * dx
            if ahead > 0:
                nearest = min(nearest, max(ahead - distance, 0.0) ** 2 + aside**2)
        gap = math.sqrt(nearest) - radius
        cost = abs(turn) + 6 * max(COMFORT - gap, 0.0) + 2 * max(LEEWAY - gap, 0.0)
        cost += 1.0 if gap < SIDE_MARGIN else 0.0
        if cost < best_cost:
            best, best_cost = turn, cost
    return best
