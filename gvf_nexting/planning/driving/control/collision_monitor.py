"""The last word on every command: no faster than can be stopped, whatever the plan says.

It works in the odometry frame, so a wrong map or a wrong localisation cannot mislead it, and
on the lidar's points as they are, with no forecast and nothing learned.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Points
from gvf_nexting.common.jit import kernel
from gvf_nexting.planning.driving.control.coverage import Coverage
from gvf_nexting.planning.driving.footprint import Footprint, gap_to, gaps
from gvf_nexting.planning.driving.geometry import Pose, as_complex
from gvf_nexting.planning.driving.scan import Scan
from gvf_nexting.planning.driving.settings import PlannerSettings

SIDE_MARGIN = 0.015  # metres kept beside the robot
STOP_MARGIN = 0.04  # and in addition ahead of it
MOTOR_DELAY = 0.2  # seconds from sending a command to the wheels following it
CRAWL = 0.02  # m/s; slower than this, wheels stick
DOUBT = 0.2  # seconds of drift that are kept as an extra margin, as its course is never exact
FINE = 0.01  # metres: the least step in following a point past the robot
RECALL = 1.0  # seconds for which a point outlives its beam
UNSEEN_RECALL = 10.0  # and where no beam can tell whether it is still there


class Limit(NamedTuple):
    speed: float
    by_blindness: bool = False  # whether unseen space sets it, and not an obstacle


class CollisionMonitor:
    """Holds the nearby lidar points, and says how fast the robot may go among them."""

    def __init__(self, settings: PlannerSettings) -> None:
        self._body, self._braking = settings.body, float(settings.max_acceleration)
        self._turn_braking = float(settings.max_turn_acceleration)
        self.delay = MOTOR_DELAY + 1 / settings.control_rate
        speed = settings.max_speed
        unseen = speed * (self.delay + 2 * settings.odometry_timeout + settings.scan_timeout)
        self._reach = self._body.radius + 0.5 + unseen + speed**2 / (2 * self._braking)
        self._memory = settings.scan_timeout if settings.use_lidar else None
        self.forget()

    @property
    def still_points(self) -> Points:
        """The points, as x + iy, that are not on anything that moves."""
        return as_complex(self._points[~self._moving])

    def forget(self) -> None:
        self._points, self._seen, self._moving = np.empty((0, 2)), np.empty(0), np.empty(0, bool)
        self._coverage = Coverage(self._body, self._memory) if self._memory else None

    def see(
        self, now: float, scan: Scan, odometry: Pose, moving: NDArray[np.bool_] | None = None
    ) -> None:
        """Take in a scan. Earlier points stay where it is blind, as it is right by the lidar."""
        earlier, moved = self._points[: len(self._seen)], self._moving[: len(self._seen)]
        distances, beams = scan.beside(earlier, odometry)
        in_blind_zone = distances < scan.range_min + STOP_MARGIN
        if in_blind_zone.any():  # nothing can be hiding within the robot itself
            local = odometry.local(as_complex(earlier))
            in_blind_zone &= gaps(self._body.corners, self._body.padding, local) > -STOP_MARGIN
        moved = moved & ~in_blind_zone  # it is out of sight, and may have stopped there
        recall = np.where(np.isnan(beams).all(axis=1), UNSEEN_RECALL, RECALL)
        recall[moved] = RECALL / 4 * np.isnan(beams[moved]).any(axis=1)  # or it would leave a trail
        kept = ~np.isfinite(beams).all(axis=1) & (in_blind_zone | (abs(now - self._seen) < recall))
        near = np.hypot(*scan.returns.T) < self._reach
        moving = np.zeros(len(near), bool) if moving is None else moving[np.isfinite(scan.beams)]
        # What is too close to measure has no known place, so it counts for this scan alone.
        fresh, touching = odometry.apply(scan.returns[near]), odometry.apply(scan.too_close())
        self._points = np.concatenate([fresh, earlier[kept], touching])
        self._moving = np.concatenate([moving[near], moved[kept], np.zeros(len(touching), bool)])
        self._seen = np.concatenate([np.full(len(fresh), now), self._seen[kept]])
        if self._coverage:
            self._coverage.see(now, scan, odometry)

    def speed_limit(
        self, odometry: Pose, course: float, curvature: float, age: float, margin: float = 0.0
    ) -> Limit:
        """The speed from which it can still stop, setting off at `course` from its heading.

        `age` is the odometry's, since the robot has moved on in that time.
        """
        reach = min(self._reach, math.pi / abs(curvature or 1e-9))
        room = self._room(odometry, cmath.rect(1.0, course), curvature, margin, reach)
        room = room - STOP_MARGIN if room < reach else self._reach
        seen = self._coverage.room(odometry, course, curvature, room) if self._coverage else room
        speed = stoppable(seen, self._braking, self.delay + age)
        return Limit(speed if speed >= CRAWL else 0.0, seen < room)

    def turn_limit(self, odometry: Pose, speed: float, turn_rate: float, age: float) -> float:
        """The turn rate from which it can still stop before a corner swings into something."""
        if self._body.is_round or turn_rate == 0:
            return math.inf
        rate = abs(turn_rate)
        angle = self._room(odometry, complex(speed / rate), turn_rate / rate, 0.0, math.pi)
        limit = stoppable(angle, self._turn_braking, self.delay + age)
        return limit if limit * self._body.radius >= CRAWL else 0.0

    def _room(
        self, odometry: Pose, velocity: complex, turn: float, margin: float, reach: float
    ) -> float:
        points = odometry.local(as_complex(self._points))
        return _room(points, self._body, velocity, float(turn), SIDE_MARGIN + margin, reach)


@kernel
def stoppable(room: float, braking: float, delay: float) -> float:
    """The speed v at which v·delay + v²/(2·braking) uses up the room."""
    return math.sqrt((braking * delay) ** 2 + 2 * braking * max(room, 0.0)) - braking * delay


@kernel
def _room(
    points: Points, body: Footprint, velocity: complex, turn: float, margin: float, reach: float
) -> float:
    """For how long the body can move like this before it closes on a point within the margin.

    Seen from the robot, each point moves at a steady speed, so it can be advanced by its gap.
    """
    for start in points:
        speed = abs(velocity + 1j * turn * start) + 1e-9
        time, point, last = 0.0, start, np.inf
        while time < reach:
            gap = gap_to(body.corners, point) - body.padding
            if gap < 0 and time == 0:  # it may be the robot's own, and only turning can tell
                reach *= (velocity.conjugate() * point).real <= 0
                break
            if gap < min(margin, last - 1e-5) and time > 0:
                reach = max(time - FINE / speed, 0.0)
                break
            time, last = time + max(gap - margin, FINE) / speed, gap
            back = cmath.rect(1.0, -turn * time)
            moved = velocity * (time if abs(turn) < 1e-6 else (1 / back - 1) / (1j * turn))
            point = (start - moved) * back
    return reach
