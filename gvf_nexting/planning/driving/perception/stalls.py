"""Noticing that the robot does not move as told."""

import math
from itertools import pairwise

import numpy as np

from gvf_nexting.planning.driving.geometry import IDENTITY, wrap
from gvf_nexting.planning.driving.perception.motion import HISTORY, Motion, Sample
from gvf_nexting.planning.driving.perception.senses import Sighting

PUSH_TIME = 0.7  # seconds of pushing in vain that make a stall
TURN_TIME = 1.5  # and of turning in vain
STALLED = 0.1  # the share of the commanded motion below which it was in vain
STILL_TIME = 0.55  # seconds of an unchanged view that make a stall
STILL_DISTANCE = 0.08  # metres of commanded travel that stand out from a lidar's noise
NOISE = 0.005  # metres, of the travel between two scans
SPIN_DISTANCE = 0.15  # metres of wheel travel between localisations that can show a spin
JITTERS = 36  # commanded travel, in jitters, of which the STALLED share stands out from them


class StallDetector:
    """Compares the commanded motion with the measured one."""

    def __init__(self, motion: Motion) -> None:
        self._motion = motion
        self._pushing_since = self._turning_since = math.inf
        self._last_localised: Sample | None = None
        self._turn_rate = 0.0
        self._unseen = np.zeros(3)  # while the view is still: seconds, metres asked, metres made
        self._correction = None if motion.latest is None else motion.latest.correction

    def reset(self) -> None:
        self._pushing_since = self._turning_since = math.inf
        self._last_localised, self._unseen[:] = None, 0.0

    def see(self, sighting: Sighting) -> None:
        """Odometry counts a spinning wheel as motion, but the view then stays the same."""
        start, match = sighting.time - sighting.elapsed, sighting.match
        if match is None:
            return
        asked = self._motion.commands.carry(IDENTITY, start, sighting.time).x
        still = match.shows_progress and abs(match.moved.position) < STALLED * asked + NOISE
        if still and start >= self._pushing_since:
            self._unseen += (sighting.elapsed, asked, match.moved.x)
        else:
            self._unseen[:] = 0.0

    def stalled(self, now: float, sample: Sample) -> bool:
        speed, turn_rate = self._motion.command
        self._pushing_since = min(self._pushing_since, now) if speed > 0 else math.inf
        turning = speed == 0 and turn_rate * self._turn_rate > 0
        self._turn_rate = turn_rate
        self._turning_since = min(self._turning_since, now) if turning else math.inf
        seconds, asked, made = self._unseen.tolist()
        return (
            (seconds >= STILL_TIME and asked > STILL_DISTANCE and abs(made) < STALLED * asked)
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
