"""What the robot was lately told to do, and where that should have taken it."""

import bisect
import math
from collections import deque
from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Floats
from gvf_nexting.planning.driving.geometry import IDENTITY, Pose
from gvf_nexting.planning.driving.status import STOP, Command

DURATION = 4.0  # seconds
MOTOR_LAG = 0.1  # seconds that the wheels usually take to follow a command
ROLLING = 0.1  # m/s; slower wheels are taken to bring a share of any drift


class _Entry(NamedTuple):
    """A command, and the totals up to the time at which it was sent."""

    time: float
    distance: float
    turn: float
    rolled: float
    pose: Pose
    command: Command


_START = _Entry(-1e9, 0.0, 0.0, 0.0, IDENTITY, STOP)


class CommandLog:
    def __init__(self, braking: float) -> None:
        self._entries, self._braking = deque([_START]), braking
        self.braking_until = -math.inf  # after a sudden stop, the robot may roll on until then

    def add(self, now: float, command: Command) -> None:
        if now < self._entries[-1].time:  # the clock has jumped back
            self._entries, self.braking_until = deque([_START]), -math.inf
        last = self._entries[-1]
        excess = (last.command.speed - command.speed) / self._braking - (now - last.time)
        if excess > MOTOR_LAG:
            self.braking_until = max(self.braking_until, now) + excess
        self._entries.append(self._at(now)._replace(command=command))
        while now - self._entries[1].time > DURATION:
            self._entries.popleft()

    def carry(self, pose: Pose, start: float, end: float) -> Pose:
        """Where a robot at this pose at one time is at another, if it does as it is told."""
        if abs(end - start) < 1e-3:
            return pose
        first, last = self._at(start - MOTOR_LAG).pose, self._at(end - MOTOR_LAG).pose
        return pose.compose(first.inverse().compose(last))

    def rolled(self, start: float, end: float) -> float:
        """For how many of these seconds the wheels were driving the robot along."""
        return self._at(end - MOTOR_LAG).rolled - self._at(start - MOTOR_LAG).rolled

    def asked(self, starts: Floats, ends: Floats) -> Floats:
        """The distance and the turn (2, n) that were commanded in each of these intervals."""
        entries = *self._entries, self._at(ends.max() + DURATION)
        times, *totals = np.array([entry[:3] for entry in entries]).T
        return np.array([np.interp(ends, times, t) - np.interp(starts, times, t) for t in totals])

    def _at(self, time: float) -> _Entry:
        index = bisect.bisect_right(self._entries, time, key=lambda entry: entry.time)
        since, distance, turn, rolled, pose, command = self._entries[max(index - 1, 0)]
        ahead, turned = command.speed * (time - since), command.turn_rate * (time - since)
        rolled += min(abs(command.speed) / ROLLING, 1.0) * (time - since)
        step = Pose(ahead * math.cos(turned / 2), ahead * math.sin(turned / 2), turned)
        return _Entry(time, distance + ahead, turn + turned, rolled, pose.compose(step), command)
