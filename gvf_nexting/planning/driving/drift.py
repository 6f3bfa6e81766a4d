"""How the ground is pushing the robot right now, for steering and for the guard."""

import cmath
import math

ROLLING = 0.1  # m/s; slower wheels are taken to bring a share of the drift
PARKED_LAG = 10.0  # seconds


class DriftFilter:
    """A running mean of the velocity that commands do not explain, as x + iy in the map."""

    def __init__(self, lag: float, noise: float) -> None:
        self._lag, self._noise = lag, noise
        self._mean = self._sideways = 0j

    @property
    def velocity(self) -> complex:
        """Zero unless some of it is sideways, since merely being slow is not a push."""
        return self._mean if abs(self._sideways) > self._noise else 0j

    def update(self, unexplained: complex, elapsed: float, speed: float, yaw: float) -> None:
        if speed <= 0:
            kept = math.exp(-elapsed / PARKED_LAG)
            self._mean, self._sideways = kept * self._mean, kept * self._sideways
            return
        left = cmath.rect(1.0, yaw + math.pi / 2)
        exposure, span = elapsed * min(speed / ROLLING, 1.0), self._lag + elapsed
        self._mean += (unexplained - self._mean * exposure) / span
        self._sideways += ((unexplained / left).real * left - self._sideways * exposure) / span
