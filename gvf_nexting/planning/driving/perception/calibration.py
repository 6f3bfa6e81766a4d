"""Odometry's steady errors in heading, as from unequal wheels, measured with the lidar."""

import math

import numpy as np

from gvf_nexting.planning.driving.geometry import IDENTITY, Pose, wrap
from gvf_nexting.planning.driving.perception.motion import JUMP

LIKELY = 0.03  # radians of error for each metre, and for each radian, before any is measured
NOISE = 0.003  # radians by which a match of two scans is taken to be off, until they show it
WILD = 0.06  # radians; a match that is further off is wrong, or the wheels have slipped
PROOF = 3.0  # standard errors that an error must exceed; fewer lets noise spoil good odometry
MEMORY = 1000  # matches


class Calibration:
    """Corrects odometry. The map's frame then follows it, until a localiser says otherwise."""

    def __init__(self) -> None:
        self._moments = np.zeros((3, 3))  # of the distance, the turn and the error in the turn
        self._count = self._per_metre = self._per_radian = 0.0
        self._raw = self._corrected = self._frame = IDENTITY
        self._correction: Pose | None = None

    def anchor(self) -> None:
        """Agree with the reported pose again, as a new goal is given in its terms."""
        self._correction = None

    def correct(self, raw: Pose, correction: Pose) -> tuple[Pose, Pose]:
        """The corrected odometry, and its frame in the map."""
        ahead, aside, turn = self._raw.inverse().compose(raw)
        extra = self._extra(ahead, turn) if math.hypot(ahead, aside) < JUMP else 0.0
        untouched = self._corrected == self._raw and not extra
        step = Pose(ahead, aside, turn + extra)
        self._raw, self._corrected = raw, raw if untouched else self._corrected.compose(step)
        if correction != self._correction:
            self._correction = self._frame = correction
            if not untouched:
                self._frame = correction.compose(raw).compose(self._corrected.inverse())
        return self._corrected, self._frame

    def update(self, corrected: Pose, matched: Pose) -> None:
        """Take one motion, as the corrected odometry has it and as the lidar has it."""
        error = wrap(matched.yaw - corrected.yaw)
        if abs(error) > WILD or abs(corrected.x) + abs(corrected.yaw) < 0.02:
            return
        row = corrected.x, corrected.yaw, error + self._extra(corrected.x, corrected.yaw)
        self._moments += np.outer(row, row) - self._moments / MEMORY
        self._count += 1 - self._count / MEMORY
        inverse = np.linalg.inv(self._moments[:2, :2] + (NOISE / LIKELY) ** 2 * np.eye(2))
        slopes = inverse @ self._moments[:2, 2]
        unexplained = self._moments[2, 2] - slopes @ self._moments[:2, 2]
        variances = inverse.diagonal() * (unexplained + 2 * NOISE**2) / self._count
        proven = slopes**2 > PROOF**2 * variances
        self._per_metre, self._per_radian = (slopes * proven).tolist()

    def _extra(self, distance: float, turn: float) -> float:
        return self._per_metre * distance + self._per_radian * turn
