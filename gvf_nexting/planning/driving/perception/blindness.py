"""What a silent beam means. Many lidars write NaN or zero for open space, and so does a blind one.

Silence counts as open space only in a direction in which the lidar has shown that it works, and
has not since missed what the last scan or the map says is there.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.jit import kernel
from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.driving.scan import DEGREES, Scan
from gvf_nexting.planning.maps import OccupancyMap

UNTESTED, WORKS, REPORTS_INFINITY, SUSPECT = range(4)  # what is known of each degree
NEIGHBOURS = np.arange(-3, 4)  # degrees for which a return vouches
AHEAD = np.arange(-50, 51)  # degrees that the robot must see to set off
LOST_BEAMS = 3  # this many silent beams in a row say nothing; any lidar loses a few
MISSED = 6.0  # degrees of things unseen that show blindness; fewer raises false alarms
ENOUGH = 10.0  # degrees of returns with which a turn on the spot can test every beam
DEAD = 40.0  # degrees of things unseen that discredit even a scan of nothing but +inf
SURE_RANGE = 0.8  # the share of its range within which a lidar is expected to see a wall
MAP_PAUSE = 30.0  # seconds for which the map is not asked again, as it may be out of date
STRIDE = 0.5  # metres that something may move between two scans

Beams = NDArray[np.bool_]


class BlindnessDetector:
    def __init__(self) -> None:
        self._known = np.full(DEGREES, UNTESTED)
        self._returns = np.empty((0, 2))  # of the last scan, in the odometry frame
        self._reach = 0.0  # what the lidar has shown that it can do; drivers may claim 100 m
        self._dead = False
        self._contradicted = -math.inf

    @property
    def tested_ahead(self) -> bool:
        return bool(np.isin(self._known[AHEAD], (WORKS, REPORTS_INFINITY)).all())

    @property
    def has_doubts(self) -> bool:
        return bool((self._known == SUSPECT).any())

    def expect(self, returns: Floats) -> None:
        """Miss only these returns of the last scan if they go. The others may just walk away."""
        self._returns = returns

    def interpret(
        self, now: float, scan: Scan, odometry: Pose, pose: Pose, occupancy: OccupancyMap | None
    ) -> Scan:
        """The scan with +inf wherever space is open, and NaN wherever there is no telling."""
        beams, degrees, known = scan.beams, scan.degrees, self._known
        width, hits, infinite = scan.beam_width, np.isfinite(beams), beams == np.inf
        testable = np.count_nonzero(hits) * width >= ENOUGH
        earlier, self._returns = self._returns, odometry.apply(scan.returns)
        self._dead &= not hits.any()
        known[degrees[infinite]] = REPORTS_INFINITY
        known[(degrees[hits, None] + NEIGHBOURS) % DEGREES] = WORKS
        silences = _Runs(np.isnan(beams) if hits.any() else np.isnan(beams) | infinite)
        wide = silences.count(silences.member) > LOST_BEAMS
        if testable:
            self._reach = max(self._reach, np.sort(beams[hits])[-1 - hits.sum() // 20])
        if not wide.any():
            return scan

        sure = SURE_RANGE * (self._reach or min(scan.reach, 100.0))
        seen, vanished = _compare(
            earlier, self._returns, *scan.nearest(earlier, odometry), wide, sure
        )
        mapped = np.zeros_like(wide)
        if occupancy and not (testable and abs(now - self._contradicted) < MAP_PAUSE):
            mapped[wide] = scan.expected(occupancy, pose, sure, wide) < sure
        if not hits.any() and 2 * infinite.sum() > len(beams):
            self._dead |= vanished.sum() * width >= DEAD
            dead = self._dead or mapped.sum() * width >= DEAD
            return replace(scan, ranges=np.full(len(beams), np.nan)) if dead else scan

        missed, unmapped = (silences.count(each) * width >= MISSED for each in (vanished, mapped))
        if testable and unmapped.any():
            self._contradicted, missed = now, missed | unmapped
        known[degrees[missed | (wide & (known[degrees] == REPORTS_INFINITY))]] = SUSPECT
        if infinite.mean() > 0.03:  # this lidar has a way to say that space is open
            return scan
        # With nothing in sight to test the beams on, the map's word has to do.
        trusted = (WORKS, UNTESTED) if occupancy and not testable else WORKS
        too_close = beams < scan.range_min + 0.05  # which many lidars also report by silence
        is_open = wide & np.isin(known[degrees], trusted) & ~unmapped
        is_open &= 3 * silences.count(seen) < silences.count(wide)
        is_open &= silences.count(np.roll(too_close, 1) | np.roll(too_close, -1)) == 0
        return replace(scan, ranges=np.where(is_open, np.inf, beams))


class _Runs:
    """The stretches of neighbouring beams that are members, around the circle."""

    def __init__(self, member: Beams) -> None:
        self.member, self._labels = member, np.cumsum(~member)
        self._labels[self._labels == self._labels[-1]] = 0

    def count(self, which: Beams) -> Floats:
        """For each member, how many of these beams its stretch has."""
        return np.asarray(
            np.bincount(self._labels, which & self.member)[self._labels] * self.member
        )


@kernel
def _compare(
    earlier: Floats,
    returns: Floats,
    distances: Floats,
    beams: NDArray[np.intp],
    silent: Beams,
    sure: float,
) -> tuple[Beams, Beams]:
    """Which silent beams point at an earlier return, and which at one that has not just moved."""
    seen, vanished = np.zeros_like(silent), np.zeros_like(silent)
    for i in range(len(earlier)):
        if beams[i] >= 0 and silent[beams[i]] and distances[i] < sure:
            seen[beams[i]] = True
            vanished[beams[i]] = 2 * _around(returns, earlier[i]) < _around(earlier, earlier[i])
    return seen, vanished


@kernel
def _around(points: Floats, centre: Floats) -> int:
    count = 0
    for i in range(len(points)):
        count += int((points[i, 0] - centre[0]) ** 2 + (points[i, 1] - centre[1]) ** 2 < STRIDE**2)
    return count
