"""Lateness that no stamp shows, from how long a sensor takes to echo the commands."""

import math

import numpy as np

from gvf_nexting.planning.driving.perception.commands import MOTOR_LAG, CommandLog
from gvf_nexting.planning.driving.settings import PlannerSettings

LAGS = np.linspace(0.0, 1.5, 31)  # seconds from a command to its reading, of which one is chosen
USUAL_LAG = 0.2  # up to here a lag is all the motors'; the collision monitor allows for it
INTERVAL = 0.15  # seconds, at least, over which motion is measured
MEMORY = 0.8  # the weight that each manoeuvre leaves to earlier ones; more is steadier, and slower
# A new lag must leave under this share of the old one's error, and of the motion's own changes.
# More finds a lag sooner, and takes a drift or a joystick for one.
BETTER = 0.2
NOISE = 0.01  # an error too small to tell lags apart by


class LagEstimator:
    def __init__(self, commands: CommandLog, settings: PlannerSettings) -> None:
        self._commands = commands
        self._scale = np.array([[min(settings.max_speed, 0.5)], [settings.max_turn_rate]])
        self._timeout = settings.odometry_timeout
        self.reset()

    @property
    def lateness(self) -> float:
        lag = float(LAGS[self._chosen])
        return lag - MOTOR_LAG if lag > USUAL_LAG + 1e-6 else 0.0

    def reset(self, lateness: float = 0.0) -> None:
        self._chosen = int(np.abs(LAGS - lateness - MOTOR_LAG).argmin())
        self._errors, self._mean, self._variation = np.zeros(len(LAGS)), np.zeros((2, 1)), 0.0

    def resume(self, start: float, end: float, distance: float, turn: float) -> None:
        """A sensor that falls silent, and then goes on from where it was, has become late.

        Or else the wheels stopped too, so this alone is never reason enough to stop the robot.
        """
        asked = self._commands.asked(np.array([start]), np.array([end])) / self._scale
        measured = np.abs([[distance], [turn]] / self._scale).sum()
        if 2 * measured + NOISE < np.abs(asked).sum():
            self.reset(max(self.lateness, min(self.lateness + end - start, 0.9 * self._timeout)))

    def update(self, start: float, end: float, distance: float, turn: float) -> None:
        """Take the motion that the sensor shows between two stamps. `distance` may be NaN."""
        if not 0 < end - start < 3 * INTERVAL:
            return
        if start - LAGS[-1] < self._commands.braking_until:  # brakes would pass for a lag
            distance = math.nan
        scale, known = self._scale * (end - start), slice(math.isnan(distance), 2)
        asked = (self._commands.asked(start - LAGS, end - LAGS) / scale)[known]
        measured = ([[distance], [turn]] / scale)[known]
        if np.ptp(asked, axis=1).max() < 0.1 or np.abs(measured).max() > 2 + np.abs(asked).max():
            return  # steady commands look the same at every lag, and a jump is no motion
        self._errors = MEMORY * self._errors + np.square(asked - measured).sum(axis=0)
        self._variation = MEMORY * self._variation + np.square(measured - self._mean[known]).sum()
        self._mean[known] += (measured - self._mean[known]) / 2
        best, present = self._errors.min() + NOISE, self._errors[self._chosen]
        if best < BETTER * min(present, self._variation):
            self._chosen = int(self._errors.argmin())
