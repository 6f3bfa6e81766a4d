"""Finding out why the robot stalled, before it drives on."""

import math
from enum import Enum, auto

from gvf_nexting.planning.driving.perception.motion import Sample
from gvf_nexting.planning.driving.perception.stalls import STALLED
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.driving.status import STOP, Command

PAUSE = 1.0  # seconds of standing still after a stall
RETRY_PAUSE = 2.0  # and between tries while something holds the robot
TRY_TIME = 0.7
BACK_OFF_SPEED, BACK_OFF_TIME = 0.1, 1.3
TRY_TURN_RATE = 0.4
MOVED_BY_OTHERS = 0.1  # metres or radians during the pause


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
