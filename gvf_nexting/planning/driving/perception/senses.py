"""Odometry and scans, brought up to date and judged: are they good enough to drive on?"""

import cmath
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.driving.perception.blindness import BlindnessDetector
from gvf_nexting.planning.driving.perception.calibration import Calibration
from gvf_nexting.planning.driving.perception.commands import ROLLING
from gvf_nexting.planning.driving.perception.drift import DriftFilter
from gvf_nexting.planning.driving.perception.forecasts import TrackForecaster, TrackForecasts
from gvf_nexting.planning.driving.perception.latency import INTERVAL, LagEstimator
from gvf_nexting.planning.driving.perception.motion import BEYOND_JITTER, JUMP, Motion, Sample
from gvf_nexting.planning.driving.perception.scan_matching import Match
from gvf_nexting.planning.driving.perception.self_filter import SelfFilter
from gvf_nexting.planning.driving.perception.slip import SlipEstimator
from gvf_nexting.planning.driving.perception.tracking import Tracker
from gvf_nexting.planning.driving.scan import Scan
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.driving.status import STOP
from gvf_nexting.planning.maps import OccupancyMap

BLIND_RUN = 0.15  # metres that the robot may cover in the time by which its senses are late
OVERDUE = 0.25  # metres that the robot may drive after a reading was due


class Sighting(NamedTuple):
    """A scan in which +inf is open space and NaN is unseen, and where the robot was."""

    time: float
    scan: Scan
    odometry: Pose
    pose: Pose  # in the map
    match: Match | None  # how the robot has moved since an earlier scan,
    elapsed: float  # which was taken this long before
    moving: NDArray[np.bool_]  # which beams hit something that moves


class Watchdog:
    """Tracks one input: when it last came, how late, and what was wrong with it."""

    def __init__(self, name: str, timeout: float) -> None:
        self._name, self._timeout = name, timeout
        self._time, self._fault = math.nan, ""
        self.lateness, self._period = 0.0, timeout

    def feed(self, time: float, lateness: float, fault: str = "") -> None:
        if time > self._time:  # the longest of the recent gaps, as readings may come in clumps
            self._period = min(max(time - self._time, 0.9 * self._period), self._timeout)
        self._time, self.lateness, self._fault = time, lateness, fault

    def fault(self, now: float, speed: float = 0.0) -> str:
        """Why the input cannot be relied on now; empty if it can."""
        if math.isnan(self._time):
            return f"no {self._name} has arrived"
        if not abs(now - self._time) <= self._timeout:
            return f"the {self._name} is stale (none for {self._timeout:g} s)"
        if (now - self._time - self._period) * speed > OVERDUE:
            return f"the {self._name} is stale: it is overdue, at this speed"
        if not self.lateness <= self._timeout + 1e-6:
            return f"the {self._name} is stale: it comes more than {self._timeout:g} s late"
        return self._fault


class Senses:
    def __init__(self, settings: PlannerSettings) -> None:
        self.motion = Motion(settings.max_acceleration)
        self.blindness, self.body = BlindnessDetector(), SelfFilter(settings.body)
        self.tracker, self.forecaster = Tracker(), TrackForecaster()
        self.forecasts: TrackForecasts | None = None  # in the odometry frame, if anything moves
        self.map: OccupancyMap | None = None  # with any keep-out zones as walls
        self._use_lidar, self._slip = settings.use_lidar, SlipEstimator()
        self._calibration = Calibration()
        self._odometry = Watchdog("odometry", settings.odometry_timeout)
        self._scan = Watchdog("scan", settings.scan_timeout)
        self._odometry_lag = LagEstimator(self.motion.commands, settings)
        self._scan_lag = LagEstimator(self.motion.commands, settings)
        self._reading: tuple[float, Pose] | None = None  # of odometry, a moment ago
        self._localised: Sample | None = None
        # What the wheels show, what the lidar adds, and what only localisation notices. The last
        # corrects seldom and in noisy lumps, so it takes longer to be believed.
        self._wheel_drift, self._lidar_drift = DriftFilter(0.2, 0.025), DriftFilter(0.25, 0.04)
        self._map_drift = DriftFilter(2.0, 0.05)

    @property
    def drift(self) -> complex:
        """How the velocity over the ground differs from the commanded one, in the map (m/s)."""
        sample, local = self.motion.latest, self._wheel_drift.velocity + self._lidar_drift.velocity
        return self._map_drift.velocity + local * cmath.rect(
            1.0, sample.correction.yaw if sample else 0
        )

    @property
    def lateness(self) -> float:
        return max(self._odometry.lateness, self._scan.lateness)

    @property
    def speed_limit(self) -> float:
        return BLIND_RUN / self.lateness if self.lateness else math.inf

    def fault(self, now: float) -> str:
        speed = self.motion.command.speed
        return self._odometry.fault(now, speed) or self._scan.fault(now, speed) * self._use_lidar

    def try_again(self, now: float) -> None:
        """Only motion shows a lag, so one that has stopped the robot must be measured anew."""
        self._calibration.anchor()
        if self.fault(now):
            self._odometry_lag.reset()
            self._scan_lag.reset()

    def take_odometry(self, now: float, pose: Pose, correction: Pose | None, age: float) -> bool:
        """Returns whether the odometry frame has jumped."""
        fault = _odometry_fault(pose, correction)
        if correction is None or fault:
            self._odometry.feed(now, age, fault)
            return False
        pose, correction = self._calibration.correct(pose, correction)
        self._compare_with_commands(now - age, pose)
        self._odometry.feed(now, age + self._odometry_lag.lateness)

        commands, measured = self.motion.commands, now - self._odometry.lateness
        wheels = commands.carry(pose, measured, now)
        wheels = wheels.shifted(self._wheel_drift.velocity * commands.rolled(measured, now))
        scanned = now - self._scan.lateness - INTERVAL
        unseen = self._lidar_drift.velocity * commands.rolled(scanned, now)
        since, corrected = (
            self.motion.odometry_since,
            self._slip.correct(now, wheels, correction, unseen),
        )
        self._follow_localiser(self.motion.measure(now, wheels, *corrected))
        if jumped := since != self.motion.odometry_since:
            self._slip.forget()
            self.tracker.forget()
            self.forecasts = None
            self._scan.feed(now, 0.0, "the odometry jumped; waiting for the next scan")
        return jumped

    def take_scan(
        self, now: float, scan: Scan, age: float, occupancy: OccupancyMap | None
    ) -> Sighting | None:
        lateness = age + self._scan_lag.lateness
        taken, motion = now - lateness, self.motion
        sample = motion.at(taken)
        if sample is None or self._odometry.fault(now):
            return None  # there is no telling where its returns are
        if taken < motion.odometry_since - INTERVAL:
            return None  # it is from before the odometry jumped
        wheels, odometry, pose = (
            motion.commands.carry(each, sample.time, taken)
            for each in (sample.wheels, sample.odometry, sample.pose)
        )
        if len(scan.beams):
            scan = self.blindness.interpret(now, scan, odometry, pose, occupancy)
            scan = self.body.hide(scan, odometry, motion.command != STOP)
        self._scan.feed(now, lateness, _scan_fault(scan))
        if self._scan.fault(now):
            return None
        moving, unsteady = self.tracker.see(taken, scan, odometry)
        movers = self.tracker.movers
        self.forecasts = self.forecaster.see(taken, movers) if len(movers) else None
        if moving.any():
            self.blindness.expect(odometry.apply(scan.ends(np.where(moving, np.nan, scan.beams))))
        steady = (
            replace(scan, ranges=np.where(unsteady, np.nan, scan.beams)) if unsteady.any() else scan
        )
        doubt = BEYOND_JITTER * motion.jitter
        drifting = bool(self._lidar_drift.velocity)
        then, match = self._slip.see(now - age, steady, wheels, doubt, drifting) or (
            now - age,
            None,
        )
        elapsed = now - age - then
        if match:
            shown = match.shows_progress and not self.drift
            if match.is_firm:
                if self.lateness < INTERVAL:
                    self._calibration.update(self._slip.guess, match.moved)
                self._scan_lag.update(
                    then, now - age, match.moved.x if shown else math.nan, match.moved.yaw
                )
            self._note_drift(
                self._lidar_drift,
                self._slip.velocity * elapsed,
                match.moved,
                taken - elapsed,
                taken,
                wheels.yaw,
            )
        return Sighting(taken, scan, odometry, pose, match, elapsed, moving)

    def _compare_with_commands(self, stamp: float, pose: Pose) -> None:
        then, before = self._reading = self._reading or (stamp, pose)
        if 0 <= stamp - then < INTERVAL / 2:
            return
        self._reading, moved = (stamp, pose), before.inverse().compose(pose)
        earlier = self._odometry_lag.lateness
        if stamp - then > 2 * INTERVAL:
            self._odometry_lag.resume(then, stamp, moved.x, moved.yaw)
        self._odometry_lag.update(then, stamp, math.nan if self.drift else moved.x, moved.yaw)
        hidden, commands = self._odometry_lag.lateness, self.motion.commands
        if hidden != earlier:  # most likely the scan is as late, until it shows otherwise
            self._scan_lag.reset(hidden)
        start, end = then - hidden, stamp - hidden
        expected = commands.carry(before, start, end)
        if expected.distance(pose) > JUMP:
            self._wheel_drift.reset()
            self._lidar_drift.reset()
        else:
            self._note_drift(
                self._wheel_drift, pose.position - expected.position, moved, start, end, pose.yaw
            )

    def _note_drift(
        self,
        drift: DriftFilter,
        unexplained: complex,
        moved: Pose,
        start: float,
        end: float,
        yaw: float,
    ) -> None:
        commands = self.motion.commands
        rolled, braking = commands.rolled(start, end), start < commands.braking_until
        if braking:
            rolled = max(rolled, min(moved.x / ROLLING, end - start))
        drift.update(unexplained, rolled, yaw, BEYOND_JITTER * self.motion.jitter, braking)

    def _follow_localiser(self, sample: Sample) -> None:
        last = self._localised or sample
        if last is sample or sample.correction != last.correction:
            self._localised = sample
            if sample.jumps == last.jumps:
                late = self._odometry.lateness
                rolled = self.motion.commands.rolled(last.time - late, sample.time - late)
                shift = sample.position - last.correction.compose(sample.odometry).position
                self._map_drift.update(shift, rolled, sample.pose.yaw)
            else:
                self._map_drift.reset()


def _odometry_fault(pose: Pose, correction: Pose | None) -> str:
    if not pose.is_finite():
        return "the odometry is not finite"
    if correction is None:
        return "the transform from the map to the odometry is missing or stale"
    return "" if correction.is_finite() else "the transform to the odometry is not finite"


def _scan_fault(scan: Scan) -> str:
    if np.isnan(scan.beams).all():
        return "the lidar is blind: the scan has no usable beam"
    return "" if scan.faces_forward() else "the scan does not cover the way ahead"
