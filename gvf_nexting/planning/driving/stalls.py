"""Noticing that the robot does not move as told, and finding out why."""

import math
from enum import Enum, auto

from gvf_nexting.planning.driving.geometry import wrap
from gvf_nexting.planning.driving.motion import Motion, Sample
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.driving.status import STOP, Command

PUSH_TIME = 0.7  # seconds of pushing in vain that make a stall
TURN_TIME = 1.5  # and of turning in vain
STALLED = 0.1  # the share of the commanded motion below which it was in vain
SPIN_DISTANCE = 0.15  # metres of wheel travel between localisations that can show a spin

PAUSE = 1.0  # seconds of standing still after a stall
RETRY_PAUSE = 2.0  # and between tries while something holds the robot
TRY_TIME = 0.7
BACK_OFF_SPEED, BACK_OFF_TIME = 0.1, 1.3
TRY_TURN_RATE = 0.4
MOVED_BY_OTHERS = 0.1  # metres or radians during the pause


class StallDetector:
    """Compares the commanded motion with the measured one."""

    def __init__(self, motion: Motion) -> None:
        self._motion = motion
        self._pushing_since = self._turning_since = math.inf
        self._last_localised: Sample | None = None
        self._correction = None if motion.latest is None else motion.latest.correction

    def reset(self) -> None:
        self._pushing_since = self._turning_since = math.inf
        self._last_localised = None

    def stalled(self, now: float, sample: Sample) -> bool:
        speed, turn_rate = self._motion.command
        self._pushing_since = min(self._pushing_since, now) if speed > 0 else math.inf
        turning = turn_rate != 0 and speed == 0
        self._turning_since = min(self._turning_since, now) if turning else math.inf
        return (
            self._wheels_spin(sample) or self._pushes_in_vain(sample) or self._cannot_turn(sample)
        )

    def _pushes_in_vain(self, sample: Sample) -> bool:
        start = self._start(sample, PUSH_TIME, self._pushing_since)
        if start is None:
            return False
        asked = abs(sample.asked - start.asked)
        moved = start.odometry.inverse().compose(sample.odometry)
        backwards = moved.x < -asked / 2
        return asked > 0.01 and (backwards or math.hypot(moved.x, moved.y) < STALLED * asked)

    def _cannot_turn(self, sample: Sample) -> bool:
        start = self._start(sample, TURN_TIME, self._turning_since)
        if start is None:
            return False
        asked = abs(sample.asked_turn - start.asked_turn)
        turned = abs(wrap(sample.odometry.yaw - start.odometry.yaw))
        return 0.1 < asked < math.pi * 1.5 and turned < STALLED * asked

    def _wheels_spin(self, sample: Sample) -> bool:
        """Odometry counts a spinning wheel as motion; then only localisation shows the stall."""
        localised, self._correction = sample.correction != self._correction, sample.correction
        start = self._last_localised
        if start and (start.jumps != sample.jumps or start.time < self._pushing_since):
            start = None
        if not localised:
            return False
        if start is None:
            self._last_localised = sample
            return False
        asked = abs(sample.asked - start.asked)
        if asked < SPIN_DISTANCE:
            return False
        self._last_localised = sample
        return abs(sample.position - start.position) < STALLED * asked

    def _start(self, sample: Sample, window: float, since: float) -> Sample | None:
        """The sample that opens the window, if the command has held for all of it."""
        if sample.time - window < since - 0.06:  # `since` is noticed one control step late
            return None
        start = self._motion.before(sample.time - window)
        return start if start and start.jumps == sample.jumps else None


class Cause(Enum):
    BARRIER = auto()  # it could not go on, yet could move another way
    OVERRIDE = auto()  # an emergency stop, a person or another program had the robot


class Recovery:
    """After a stall: stand still, then try to move some other way.

    A robot that can move at once had met something. One that cannot, or that moves while told to
    stand still, is in someone else's hands, and that says nothing about the place.
    """

    def __init__(self, stall: Sample, pushed: bool, settings: PlannerSettings) -> None:
        self.stall = stall
        self.cause = Cause.BARRIER if pushed else Cause.OVERRIDE
        self.held = False
        self._back = Command(-min(BACK_OFF_SPEED, settings.max_speed), 0.0)
        self._turn = Command(0.0, min(TRY_TURN_RATE, settings.max_turn_rate))
        self._since, self._trial = stall, STOP

    def interrupt(self) -> None:
        """The robot was stopped for another reason, so what it does next proves nothing."""
        self.cause = Cause.OVERRIDE

    def command(self, sample: Sample, may_reverse: bool) -> Command | None:
        """The velocity to aim for, or None once the robot is known to be free to move."""
        elapsed = sample.time - self._since.time
        moved = self._since.odometry.inverse().compose(sample.odometry)
        if self._trial == STOP:
            if elapsed >= (RETRY_PAUSE if self.held else PAUSE):
                if max(math.hypot(moved.x, moved.y), abs(moved.yaw)) > MOVED_BY_OTHERS:
                    self.cause = Cause.OVERRIDE
                reverse = may_reverse and self.cause is Cause.BARRIER
                self._since, self._trial = sample, self._back if reverse else self._turn
            return self._trial
        if elapsed < TRY_TIME:
            return self._trial
        if self._trial.speed:
            obeyed = -moved.x > STALLED * abs(sample.asked - self._since.asked)
        else:
            obeyed = moved.yaw > STALLED * (sample.asked_turn - self._since.asked_turn)
        if not obeyed:
            self.cause, self.held = Cause.OVERRIDE, True
            self._since, self._trial = sample, STOP
            return STOP
        return self._trial if self._trial.speed and elapsed < BACK_OFF_TIME else None
