"""Every command passes through here on its way to the wheels."""

import cmath
import math

from gvf_nexting.planning.driving.control.collision_monitor import (
    CRAWL,
    DOUBT,
    CollisionMonitor,
    Limit,
)
from gvf_nexting.planning.driving.perception.commands import ROLLING
from gvf_nexting.planning.driving.perception.motion import Sample
from gvf_nexting.planning.driving.perception.senses import Senses
from gvf_nexting.planning.driving.perception.slip import MAX_SLIP
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.driving.status import BLIND, BLOCKED, DRIFTING, Command, Status

SLIDING = 0.03  # m/s in a direction that was not commanded
STRAIGHT = 0.05  # rad/s


class VelocityLimiter:
    """Keeps within the acceleration limits, unless only breaking them avoids a collision."""

    def __init__(
        self, settings: PlannerSettings, senses: Senses, monitor: CollisionMonitor
    ) -> None:
        self.blocked: Status | None = None  # why the last command was held to no speed at all
        self._settings, self._senses, self._monitor = settings, senses, monitor

    def limit(self, wanted: Command, elapsed: float, sample: Sample, age: float) -> Command:
        """`elapsed` is the time since the last command, and `age` is the sample's."""
        last, settings = self._senses.motion.command, self._settings
        top = self._senses.speed_limit
        wanted = wanted._replace(speed=min(max(wanted.speed, -top), top))
        speed = _towards(last.speed, wanted.speed, settings.max_acceleration * elapsed)
        turn_rate = _towards(
            last.turn_rate, wanted.turn_rate, settings.max_turn_acceleration * elapsed
        )
        if sample.time < self._senses.motion.commands.braking_until:
            turn_rate = self._evasion(turn_rate, sample, age)
        self.blocked = None
        if speed:
            speed = self._safe_speed(speed, turn_rate, wanted, sample, age)
        most = self._monitor.turn_limit(sample.odometry, speed, turn_rate, age)
        if most == speed == 0:
            self.blocked = self.blocked or BLOCKED
        return Command(speed, min(max(turn_rate, -most), most))

    def may_reverse(self, sample: Sample) -> bool:
        return not self._senses.drift and self._along(-1, 0.0, sample, age=0.5).speed >= 2 * CRAWL

    def _safe_speed(
        self, speed: float, turn_rate: float, wanted: Command, sample: Sample, age: float
    ) -> float:
        limit = self._along(speed, turn_rate, sample, age)
        if limit.speed == 0:
            self.blocked = BLIND if limit.by_blindness else BLOCKED
        else:
            self.blocked = self._slide(min(wanted.speed, limit.speed), sample, age)
        return 0.0 if self.blocked else min(max(speed, -limit.speed), limit.speed)

    def _evasion(self, wanted: float, sample: Sample, age: float) -> float:
        """After a sudden stop the robot rolls on, and steering may be all that can save it."""
        speed, top = self._senses.motion.velocity(sample).real, self._settings.max_turn_rate
        if speed < ROLLING:
            return wanted
        drift = self._drift(sample)
        course = cmath.phase(speed / 2 + drift)  # on average, until it has stopped

        def safety(turn_rate: float) -> float:
            limit = self._monitor.speed_limit(sample.odometry, course, turn_rate / speed, age)
            return min(limit.speed, speed)

        turn_rates = wanted, 0.0, top / 3, -top / 3, top, -top
        return max((rate for rate in turn_rates if rate * drift.imag <= 0), key=safety)

    def _drift(self, sample: Sample) -> complex:
        return self._senses.drift / cmath.rect(1.0, sample.pose.yaw)

    def _along(self, speed: float, turn_rate: float, sample: Sample, age: float) -> Limit:
        """Both straight on and along the arc, since the turn may not last."""
        if speed < 0 and not self._settings.use_lidar:
            return Limit(0.0, by_blindness=True)
        course = math.pi if speed < 0 else 0.0
        limit = self._monitor.speed_limit(sample.odometry, course, 0.0, age)
        if abs(turn_rate) < STRAIGHT:
            return limit
        curvature = turn_rate / max(abs(speed), self._settings.max_speed / 2)
        return min(limit, self._monitor.speed_limit(sample.odometry, course, curvature, age))

    def _slide(self, speed: float, sample: Sample, age: float) -> Status | None:
        """A robot need not go where its wheels point: check where it is going, and will go."""
        motion = self._senses.motion
        measured = motion.velocity(sample)
        astray = abs(measured.imag) > SLIDING or (speed > 0 and measured.real < -SLIDING)
        fastest = self._settings.max_speed + MAX_SLIP  # anything more is noise in the pose
        velocities = [measured] if astray and abs(measured) < fastest else []
        if drift := self._drift(sample):
            velocities.append(speed + drift)
            if motion.command.speed < ROLLING:  # it loses ground while it gathers speed
                velocities.append(min(speed, ROLLING) + drift)
            age += self._senses.lateness
        for velocity in velocities:
            course, margin = cmath.phase(velocity), DOUBT * abs(drift)
            limit = self._monitor.speed_limit(sample.odometry, course, 0.0, age, margin)
            if abs(velocity) > limit.speed:
                return BLIND if limit.by_blindness else DRIFTING if drift else BLOCKED
        return None


def _towards(value: float, target: float, step: float) -> float:
    return min(max(target, value - step), value + step)
