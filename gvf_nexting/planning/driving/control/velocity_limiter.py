"""Every command passes through here on its way to the wheels."""

import cmath
import math

from gvf_nexting.planning.driving.control.collision_monitor import CRAWL, CollisionMonitor
from gvf_nexting.planning.driving.perception.drift import ROLLING
from gvf_nexting.planning.driving.perception.motion import Motion, Sample
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.driving.status import Command

SLIDING = 0.03  # m/s in a direction that was not commanded
STRAIGHT = 0.05  # rad/s


class VelocityLimiter:
    """Keeps within the acceleration limits, unless only breaking them stops the robot in time."""

    def __init__(
        self, settings: PlannerSettings, motion: Motion, monitor: CollisionMonitor
    ) -> None:
        self.blocked = False  # whether the last command was held to no speed at all
        self._settings, self._motion, self._monitor = settings, motion, monitor

    def limit(self, wanted: Command, elapsed: float, sample: Sample, age: float) -> Command:
        """`elapsed` is the time since the last command, and `age` is the sample's."""
        last, settings = self._motion.command, self._settings
        speed = _towards(last.speed, wanted.speed, settings.max_acceleration * elapsed)
        turn_rate = _towards(
            last.turn_rate, wanted.turn_rate, settings.max_turn_acceleration * elapsed
        )
        if speed == 0:
            self.blocked = False
            return Command(0.0, turn_rate)
        limit = self._ahead(speed, turn_rate, sample, age) if speed > 0 else self._back(sample, age)
        self.blocked = limit == 0 or self._slides_into_something(
            min(wanted.speed, limit), sample, age
        )
        return Command(0.0 if self.blocked else min(max(speed, -limit), limit), turn_rate)

    def may_reverse(self, sample: Sample) -> bool:
        return not self._motion.drift and self._back(sample, age=0.5) >= 2 * CRAWL

    def _ahead(self, speed: float, turn_rate: float, sample: Sample, age: float) -> float:
        limit = self._monitor.speed_limit(sample.odometry, 0.0, 0.0, age)
        if abs(turn_rate) < STRAIGHT:
            return limit
        curvature = turn_rate / max(speed, self._settings.max_speed / 2)
        return min(limit, self._monitor.speed_limit(sample.odometry, 0.0, curvature, age))

    def _back(self, sample: Sample, age: float) -> float:
        if not self._monitor.sees_behind():
            return 0.0
        return self._monitor.speed_limit(sample.odometry, math.pi, 0.0, age)

    def _slides_into_something(self, speed: float, sample: Sample, age: float) -> bool:
        """A robot need not go where its wheels point: check where it is going, and will go."""
        measured = self._motion.velocity(sample)
        astray = abs(measured.imag) > SLIDING or (speed > 0 and measured.real < -SLIDING)
        velocities = [measured] if astray else []
        if drift := self._motion.drift / cmath.rect(1.0, sample.pose.yaw):
            velocities.append(speed + drift)
            if self._motion.command.speed < ROLLING:  # it loses ground while it gathers speed
                velocities.append(min(speed, ROLLING) + drift)
        return any(
            abs(each) > self._monitor.speed_limit(sample.odometry, cmath.phase(each), 0.0, age)
            for each in velocities
        )


def _towards(value: float, target: float, step: float) -> float:
    return min(max(target, value - step), value + step)
