"""Motion that the lidar shows and the wheels miss."""

import cmath
import math
from typing import NamedTuple

from gvf_nexting.common.arrays import Floats
from gvf_nexting.planning.driving.geometry import IDENTITY, Pose
from gvf_nexting.planning.driving.perception.latency import INTERVAL
from gvf_nexting.planning.driving.perception.scan_matching import Match, match, patches
from gvf_nexting.planning.driving.scan import Scan

NOISE = 0.05  # m/s of slip that a lidar's noise could account for; more hides a slow drift
TIMING = 0.25  # and this share of the speed along the heading, as scans are never timed exactly
MAX_SLIP = 0.45  # m/s; a view that moves faster than this, and than the wheels, is a passing crowd
HOLD = 0.5  # seconds for which a measured slip is taken to go on


class View(NamedTuple):
    time: float  # when the scan was taken, as its stamp has it
    wheels: Pose
    patches: Floats


class SlipEstimator:
    """Adds up the slip, so that odometry and the pose can be corrected by it."""

    def __init__(self) -> None:
        self.velocity = self._total = self._localised = 0j  # in the odometry frame
        self.guess = IDENTITY  # what the wheels made of the motion that was last matched
        self._view: View | None = None
        self._correction, self._time, self._time_left = IDENTITY, 0.0, 0.0

    def correct(
        self, now: float, wheels: Pose, correction: Pose, unseen: complex
    ) -> tuple[Pose, Pose]:
        """Odometry with the slip added, and its frame in the map. `unseen` is yet to show."""
        elapsed, self._time = min(max(now - self._time, 0.0), self._time_left), now
        self._total += self.velocity * elapsed
        self._time_left -= elapsed
        if correction != self._correction:  # a localiser has accounted for the slip so far
            self._correction, self._localised = correction, self._total
        return (
            wheels.shifted(self._total + unseen),
            correction.compose(IDENTITY.shifted(-self._localised)),
        )

    def forget(self) -> None:
        self._view, self.velocity = None, 0j

    def see(
        self, time: float, scan: Scan, wheels: Pose, doubt: float, drifting: bool
    ) -> tuple[float, Match] | None:
        """The time of an earlier scan, and the motion since. `wheels` may be `doubt` metres off."""
        last = self._view
        if last and 0 <= time - last.time < INTERVAL:
            return None
        self._view = View(time, wheels, patches(scan))
        if last is None or not 0 < time - last.time < 2 * HOLD:
            return None
        elapsed, guess = time - last.time, last.wheels.inverse().compose(wheels)
        self.guess, found = guess, match(last.patches, self._view.patches, guess)
        if found is None:
            return None
        ahead, aside = found.moved.x - guess.x, found.moved.y - guess.y
        if math.hypot(ahead, aside) > MAX_SLIP * elapsed + abs(guess.x) + doubt:
            return None
        noise = NOISE * elapsed + doubt
        slipping = drifting or abs(aside) > noise or abs(ahead) > noise + TIMING * abs(guess.x)
        self.velocity = slipping * complex(ahead, aside) * cmath.rect(1 / elapsed, last.wheels.yaw)
        self._time_left = HOLD * found.is_firm
        return last.time, found
