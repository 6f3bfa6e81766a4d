"""Noticing that the robot does not move as told."""

import math
from collections import deque
from itertools import pairwise

import numpy as np

from gvf_nexting.planning.driving.geometry import Pose, wrap
from gvf_nexting.planning.driving.perception.motion import HISTORY, Motion, Sample
from gvf_nexting.planning.driving.scan import Scan

PUSH_TIME = 0.7  # seconds of pushing in vain that make a stall
TURN_TIME = 1.5  # and of turning in vain
STALLED = 0.1  # the share of the commanded motion below which it was in vain
SCAN_GAP = 0.55  # seconds between the scans that are compared
SCAN_DISTANCE = 0.08  # metres of wheel travel that stand out from a lidar's noise
WITNESSES = 15  # lidar points needed to contradict the odometry
SPIN_DISTANCE = 0.15  # metres of wheel travel between localisations that can show a spin
JITTERS = 36  # commanded travel, in jitters, of which the STALLED share stands out from them
HEADING_ERRORS = np.linspace(-0.06, 0.06, 9).tolist()  # radians, of a jittery pose


class StallDetector:
    """Compares the commanded motion with the measured one."""

    def __init__(self, motion: Motion) -> None:
        self._motion = motion
        self._pushing_since = self._turning_since = math.inf
        self._last_localised: Sample | None = None
        self._turn_rate = 0.0
        self._scans: deque[tuple[Sample, Scan]] = deque()
        self._view_is_still = False
        self._correction = None if motion.latest is None else motion.latest.correction

    def reset(self) -> None:
        self._pushing_since = self._turning_since = math.inf
        self._last_localised, self._view_is_still = None, False

    def see(self, sample: Sample, scan: Scan) -> None:
        """Odometry counts a spinning wheel as motion, but the view then stays the same."""
        scans = self._scans
        scans.append((sample, scan))
        while len(scans) > 1 and not 0 <= sample.time - scans[1][0].time < SCAN_GAP:
            scans.popleft()
        (start, before), self._view_is_still = scans[0], False
        if start.time < self._pushing_since or start.jumps != sample.jumps:
            return
        moved = start.odometry.inverse().compose(sample.odometry)
        asked = abs(sample.asked - start.asked)
        guesses, wheels_agree = [moved], False
        if asked < JITTERS * self._motion.jitter:  # odometry alone cannot tell yet
            guesses = [Pose(asked, 0.0, moved.yaw + error) for error in HEADING_ERRORS]
            wheels_agree = moved.x < asked / 2
        if sample.time - start.time >= SCAN_GAP and guesses[0].x > SCAN_DISTANCE:
            _, progress = min(_progress_seen(before, scan, guess) for guess in guesses)
            still = abs(progress) < STALLED
            self._view_is_still = still and (wheels_agree or _is_live(before, scan))

    def stalled(self, now: float, sample: Sample) -> bool:
        speed, turn_rate = self._motion.command
        self._pushing_since = min(self._pushing_since, now) if speed > 0 else math.inf
        turning = speed == 0 and turn_rate * self._turn_rate > 0
        self._turn_rate = turn_rate
        self._turning_since = min(self._turning_since, now) if turning else math.inf
        return (
            self._view_is_still
            or self._wheels_spin(sample)
            or self._pushes_in_vain(sample)
            or self._cannot_turn(sample)
        )

    def _pushes_in_vain(self, sample: Sample) -> bool:
        needed = JITTERS * self._motion.jitter / max(self._motion.command.speed, 0.01)
        window = min(max(PUSH_TIME, needed), HISTORY - 0.5)
        start = self._start(sample, window, self._pushing_since)
        if start is None:
            return False
        asked = abs(sample.asked - start.asked)
        moved = start.odometry.inverse().compose(sample.odometry)
        backwards = moved.x < -asked / 2
        if asked < 0.01 or not (backwards or math.hypot(moved.x, moved.y) < STALLED * asked):
            return False
        # One small step back in the pose can cancel a slow crawl, but not in most of the window.
        thirds = [self._motion.before(sample.time - window * n / 3) or start for n in (3, 2, 1)]
        crawling = sum(
            a.odometry.inverse().compose(b.odometry).x > STALLED * abs(b.asked - a.asked)
            for a, b in pairwise([*thirds, sample])
        )
        return crawling < 2

    def _cannot_turn(self, sample: Sample) -> bool:
        start = self._start(sample, TURN_TIME, self._turning_since)
        if start is None:
            return False
        asked = abs(sample.asked_turn - start.asked_turn)
        turned = abs(wrap(sample.odometry.yaw - start.odometry.yaw))
        return 0.2 < asked < math.pi * 1.5 and turned < STALLED * asked

    def _wheels_spin(self, sample: Sample) -> bool:
        """Where the lidar cannot tell, as in a bare corridor, localisation still shows a spin."""
        localised, self._correction = sample.correction != self._correction, sample.correction
        start = self._last_localised
        if start and (start.jumps != sample.jumps or start.time < self._pushing_since):
            start = None
        if not localised:
            return False
        if start is None:
            self._last_localised = sample
            return False
        asked = sample.asked - start.asked
        if min(abs(asked), start.odometry.distance(sample.odometry)) < SPIN_DISTANCE:
            return False
        self._last_localised = sample
        made = (sample.position - start.position) / asked
        return made.real < STALLED and abs(made) < 2 * STALLED

    def _start(self, sample: Sample, window: float, since: float) -> Sample | None:
        """The sample that opens the window, if the command has held for all of it."""
        if sample.time - window < since - 0.06:  # `since` is noticed one control step late
            return None
        start = self._motion.before(sample.time - window)
        return start if start and start.jumps == sample.jumps else None


def _progress_seen(before: Scan, after: Scan, odometry: Pose) -> tuple[float, float]:
    """How much the beams disagree, and the share of the travel that they bear out, or NaN."""
    points = before.returns[:: 1 + len(before.returns) // 120]
    misses = []
    for pose in odometry, Pose(0.0, 0.0, odometry.yaw):
        distances, beams = after.beside(points, pose)
        misses.append(np.where(np.isfinite(beams), beams, np.nan).sum(axis=1) / 2 - distances)
    if_moved, if_still = misses
    # Walls alongside look the same either way, and edges differ by far more than the travel.
    contrast = np.abs(if_still - if_moved) / math.hypot(odometry.x, odometry.y)
    telling = (contrast > 0.5) & (contrast < 1.5)
    if np.count_nonzero(telling) < WITNESSES:
        return math.inf, math.nan
    shares = if_still[telling] / (if_still - if_moved)[telling]
    low, progress, high = np.percentile(shares, [25, 50, 75]).tolist()
    return high - low, progress


def _is_live(before: Scan, after: Scan) -> bool:
    """A repeated scan, or one that is the same all round, shows nothing about motion."""
    ranges = after.beams[np.isfinite(after.beams)]
    low, high = np.percentile(ranges, [25, 75])
    return bool(high > 1.1 * low) and not np.array_equal(before.beams, after.beams, equal_nan=True)
