"""What happens in the demo: its trips, and how its forecasts turn out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gvf_nexting.common.arrays import Floats

HORIZONS = (0.1, 0.5, 1.0)
SIGNALS = {
    "odom.twist.twist.linear.x": "speed, m/s",
    "imu.angular_velocity.z": "turn rate, rad/s",
    "imu.linear_acceleration.x": "accel. x, m/s2",
    "imu.linear_acceleration.y": "accel. y, m/s2",
    "scan.nearest.front": "range front, m",
    "scan.nearest.left": "range left, m",
    "scan.nearest.right": "range right, m",
    "scan.nearest.rear": "range rear, m",
}


@dataclass
class TripRecord:
    track: list[tuple[float, float, float, float]] = field(default_factory=list)  # t, x, y, speed
    predicted: float = math.nan  # seconds, as the planner said when it set out
    finished: bool = False

    @property
    def seconds(self) -> float:
        return self.track[-1][0] - self.track[0][0] if self.track else 0.0

    @property
    def metres(self) -> float:
        times, _, _, speeds = np.reshape(self.track, (-1, 4)).T
        return float(np.abs(speeds[1:]) @ np.diff(times))


class Scores:
    """Scores each forecast that came before its reading, beside repeating the last reading."""

    def __init__(self) -> None:
        self.readings = np.full(len(SIGNALS), np.nan)
        self.forecasts = np.full((len(HORIZONS), len(SIGNALS)), np.nan)
        self._squares = np.zeros((2, *self.forecasts.shape))  # of forecasts, and of persistence
        self._past: dict[int, Floats] = {}  # these two by the millisecond
        self._expected: dict[tuple[int, int], Floats] = {}

    def has_forecasts(self) -> bool:
        return bool(np.isfinite(self.forecasts).all())

    def expect(self, horizon: int, time: float, forecast: Sequence[float]) -> None:
        self.forecasts[horizon] = self._expected[horizon, round(time * 1e3)] = np.array(forecast)

    def observe(self, time: float, row: Floats, scoring: bool = True) -> None:
        """Take one message's readings; `row` is NaN for the other signals."""
        now = round(time * 1e3)
        self.readings = np.where(np.isnan(row), self.readings, row)
        self._past[now] = np.where(np.isnan(row), self._past.get(now, np.nan), row)
        for horizon, seconds in enumerate(HORIZONS):
            forecast = self._expected.get((horizon, now))
            then = self._past.get(now - round(seconds * 1e3))
            if scoring and forecast is not None and then is not None:
                squares = (np.array([forecast, then]) - row) ** 2
                self._squares[:, horizon] += np.where(np.isfinite(squares).all(0), squares, 0.0)

    def relative_errors(self) -> Floats:
        """Mean squared error over that of persistence (horizons, signals); NaN until scored."""
        with np.errstate(all="ignore"):
            return np.asarray(self._squares[0] / self._squares[1])


@dataclass
class Record:
    trips: list[TripRecord] = field(default_factory=list)
    scores: Scores = field(default_factory=Scores)
    status: str = "starting; the first run also compiles"
