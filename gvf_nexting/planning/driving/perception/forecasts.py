"""Where each moving thing will be: constant velocity, plus a correction that is learned online.

The GVFs' cumulants are the two things that constant velocity says are zero: the change in a
track's velocity, and the part of its step that its velocity does not explain. The basis turns them
into sums up to any horizon. Every feature is a vector, and x and y share their weights, so what is
learned from one person holds for all, on every heading.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array, Floats, Indices, Points
from gvf_nexting.nexting.basis import DiscountBasis
from gvf_nexting.nexting.horde import Horde

STEP, STEPS = 0.2, 25  # seconds between horizons, and how many there are
HORIZONS = STEP * np.arange(STEPS + 1)
DISCOUNTS = 0.0, 0.5, 0.75, 0.88, 0.94
FEATURES = 5
STEP_SIZE = 0.002  # more learns sooner, and is noisier
LESSON = 10  # steps that are learned from at once
MEMORY = 5000  # forecasts over which a score fades
PRIOR = 50  # forecasts that the Kalman filter's own opinion of its error is worth
PROOF = 1.5  # standard errors by which the correction must have helped, before any of it is used

_ROW = np.dtype(
    [
        ("id", np.int64),
        ("step", np.int64),
        ("position", complex),
        ("velocity", complex),
        ("features", complex, FEATURES),
        ("correction", complex, STEPS + 1),
        ("variance", float, STEPS + 1),
    ]
)


class TrackForecasts(NamedTuple):
    time: float  # from which the horizons count
    ids: Indices
    radii: Floats
    places: Points  # (tracks, horizons), as x + iy
    errors: Floats  # the same shape: the expected distance from the truth, as a root mean square


class TrackForecaster:
    def __init__(self) -> None:
        self._horde = Horde(FEATURES, 2, DISCOUNTS, 0.9, STEP_SIZE, dtype=np.float64)
        sums = DiscountBasis(DISCOUNTS, ridge=1e-3).sum_weights(np.arange(STEPS + 1))
        self._basis = np.stack([STEP * (sums.cumsum(axis=0) - sums), sums])
        self._readout = np.zeros((FEATURES, STEPS + 1))
        self._log: deque[Array] = deque(maxlen=STEPS + LESSON)
        self._step, self._unlearned = 0, 0
        self._scores = np.zeros((5, STEPS + 1))
        self.trust = np.zeros(STEPS + 1)  # the share of the correction that is used
        self._calibration = np.ones(STEPS + 1)

    def see(self, time: float, tracks: Array) -> TrackForecasts:
        rows = np.zeros(len(tracks), _ROW)
        features, velocity = _features(tracks), tracks["velocity"]
        correction = features @ self._readout
        variance = _variance(tracks)
        step = math.floor(time / STEP + 0.25)
        if step != self._step and len(tracks):
            rows["id"], rows["step"], rows["velocity"] = tracks["id"], step, velocity
            rows["position"] = tracks["position"] + velocity * (step * STEP - time)
            rows["features"], rows["correction"], rows["variance"] = features, correction, variance
            self._record(step, rows[tracks["unseen"] == 0])
        places = tracks["position"][:, None] + velocity[:, None] * HORIZONS
        places += self.trust * correction
        errors = np.sqrt(self._calibration * variance)
        return TrackForecasts(time, tracks["id"], tracks["radius"], places, errors)

    def warm_up(self) -> None:
        """Compile the kernel that it learns with."""
        self._horde.run(np.zeros((2, FEATURES)), np.zeros((2, 2)), ratios=np.zeros(2))

    def _record(self, step: int, rows: Array) -> None:
        self._log.append(rows)
        self._step, self._unlearned = step, self._unlearned + 1
        if self._unlearned == LESSON:
            rows = np.concatenate(self._log)
            is_new = np.arange(len(rows)) >= sum(map(len, list(self._log)[:-LESSON]))
            order = rows["id"].argsort(kind="stable")
            self._score(rows[order], is_new[order])
            self._learn(rows[order], is_new[order])
            self._unlearned = 0

    def _score(self, rows: Array, is_new: Array) -> None:
        """Judge the forecasts, as they were made, whose time has come since the last lesson."""
        for lag in range(1, STEPS + 1):
            made = np.flatnonzero(_follows(rows, lag) & is_new[lag:])
            miss = rows["position"][made + lag] - rows["position"][made]
            miss -= rows["velocity"][made] * HORIZONS[lag]
            correction = rows["correction"][made, lag]
            helped = np.vdot(correction, miss).real
            misses = abs(miss - self.trust[lag] * correction) ** 2
            variances = rows["variance"][made, lag]
            size = np.vdot(correction, correction).real
            self._scores[:, lag] *= math.exp(-len(made) / MEMORY)
            self._scores[:, lag] += helped, helped**2, size, (misses / variances).sum(), len(made)
        helped, spread, size, misses, count = self._scores
        self.trust = np.clip((helped - PROOF * np.sqrt(spread)) / (size + 1e-9), 0.0, 1.0)
        self._calibration = (misses + PRIOR) / (count + PRIOR)

    def _learn(self, rows: Array, is_new: Array) -> None:
        """Each track's x is an episode, and so is its y. A ratio of zero parts the episodes."""
        linked = np.append(False, _follows(rows, 1) & is_new[1:])
        used, before = linked | np.roll(linked, -1), np.roll(rows, 1)
        surplus = rows["position"] - before["position"] - STEP * before["velocity"]
        cumulants = np.column_stack([rows["velocity"] - before["velocity"], surplus])
        cumulants *= linked[:, None]
        for axis in (np.real, np.imag) if used.any() else ():
            self._horde.run(
                axis(rows["features"][used]), axis(cumulants[used]), ratios=1.0 * linked[used]
            )
        self._readout = np.einsum("cdf,chd->fh", self._horde.weights, self._basis)


def _variance(tracks: Array) -> Floats:
    """The Kalman filter's, but more for the quick, who veer further, and for any who pause."""
    pp, pv, vv, speed = (abs(tracks[name][:, None]) for name in ("pp", "pv", "vv", "velocity"))
    filtered = 2 * (pp + HORIZONS * (2 * pv + HORIZONS * vv))
    setting_off = 0.35 * HORIZONS * np.exp(-((speed / 0.3) ** 2))
    return np.asarray(filtered * (0.55 + 0.4 * speed) ** 2 + setting_off**2)


def _features(tracks: Array) -> Points:
    velocity = tracks["velocity"]
    features = (
        0.5 * velocity,
        3 * velocity * np.exp(-((abs(velocity) / 0.5) ** 2)),  # of a dawdler
        velocity * np.exp(-tracks["age"]),  # of a newcomer
        4 * (tracks["recent"] - velocity),
        3 * (tracks["usual"] - velocity),
    )
    stacked = np.column_stack(features)
    return np.asarray(
        stacked / np.maximum(abs(stacked), 1.0)
    )  # so no wild track upsets the weights


def _follows(rows: Array, lag: int) -> Array:
    """Whether the row that is `lag` further on is the same track, that many steps later."""
    ids, steps = rows["id"], rows["step"]
    return np.asarray((ids[lag:] == ids[:-lag]) & (steps[lag:] - steps[:-lag] == lag))
