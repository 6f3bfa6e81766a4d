"""What happens in the demo: its trips, readings and its forecasts."""

import math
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
    # What the planner knew by the end, as RViz shows it: the ends of lines with how red they
    # are, and labels.
    arrows: list[tuple[float, float, float]] = field(default_factory=list)
    labels: list[tuple[float, float, str]] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return self.track[-1][0] - self.track[0][0] if self.track else 0.0

    @property
    def metres(self) -> float:
        times, _, _, speeds = np.reshape(self.track, (-1, 4)).T
        return float(np.abs(speeds[1:]) @ np.diff(times))


class Record:
    def __init__(self) -> None:
        self.status = "starting; the first run also compiles"
        self.trips: list[TripRecord] = []
        self.readings: Floats = np.full(len(SIGNALS), np.nan)
        self.forecasts = np.full((len(HORIZONS), len(SIGNALS)), np.nan)
        self.errors: dict[str, list[float]] = {}  # by topic and horizon, as the node reports them
