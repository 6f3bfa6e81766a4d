"""How the ground is pushing the robot right now, for steering and for the collision monitor."""

import cmath
import math

LOCAL = 0.5  # metres that the robot must be moved by others for an estimate to lapse


class DriftFilter:
    """A running mean of the velocity that commands do not explain, as x + iy.

    It is a mean over the time for which the wheels rolled. Standing still shows nothing, and the
    drift will be there on setting off.
    """

    def __init__(self, lag: float, noise: float) -> None:
        self._lag, self._noise = lag, noise
        self.reset()

    def reset(self) -> None:
        self._mean = self._sideways = 0j
        self._pushed = False

    @property
    def velocity(self) -> complex:
        """Zero until some of it is sideways, since merely being slow is not a push."""
        return self._mean if self._pushed else 0j

    def update(
        self,
        unexplained: complex,
        rolled: float,
        yaw: float,
        doubt: float = 0.0,
        braking: bool = False,
    ) -> None:
        """`doubt` is how far off a position may be, which takes a longer mean to even out."""
        if rolled <= 0:
            kept = math.exp(-max(abs(unexplained) - doubt - 0.02, 0.0) / LOCAL)
            self._mean, self._sideways = kept * self._mean, kept * self._sideways
            return
        left = cmath.rect(1.0, yaw + math.pi / 2)
        if braking:  # there is no telling how far ahead the robot should have got
            known = self._mean * rolled
            unexplained = known + ((unexplained - known) / left).real * left
        span = max(self._lag, doubt / self._noise) + rolled
        self._mean += (unexplained - self._mean * rolled) / span
        self._sideways += ((unexplained / left).real * left - self._sideways * rolled) / span
        # Heading straight into a drift hides its sideways part, so it lasts while any is left.
        self._pushed = abs(self._mean if self._pushed else self._sideways) > self._noise
