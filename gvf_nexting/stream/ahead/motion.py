"""Where a moving body is going to be, and how sure that is.

A pose is no linear function of its past, so it is found by integrating forecasts of the velocity.
But drivers differ: one's twist lags its pose, and another's is noisy, or in the wrong frame, or
zero. So several estimates are mixed, by weights that are fitted to the messages that follow.

A change has twelve numbers, in the body's axes at its start: of position, of orientation, and of
the linear and the angular rate.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Floats
from gvf_nexting.nexting.forecaster import INTERVAL_90
from gvf_nexting.stream.ahead import rotations

FRACTIONS = np.linspace(0, 1, 11)  # of the time ahead, at which the motion is worked out
POSITION, ORIENTATION, LINEAR, ANGULAR = (slice(i, i + 3) for i in range(0, 12, 3))
POSE, RATES = slice(0, 6), slice(6, 12)

# The estimates: the rates change as forecast, or become their forecasts, or stay; the pose goes on
# changing as it just did, or changes as it is itself forecast to.
_FIRST_WEIGHTS = np.array([1.0, 0.0, 0.0, 0.0, 0.0])
_MEMORY = 1000.0  # outcomes in the weights; higher is steadier, and slower to trust new forecasts
_RIDGE = 3.0  # squared errors that the first weights count as; higher leaves them later
_ERROR_MEMORY = 30.0  # outcomes in the recent error; higher follows a change of pace more slowly
_CALIBRATION_RATE = 0.05  # higher mends the intervals' coverage sooner, and jitters
_OUTLIER = 10.0  # times the usual error, from where an outcome counts for less
_GLITCH = 5.0  # times the usual rate, by which one may stand alone; higher believes wilder ones
_SLOW = 0.3  # m/s or rad/s that are added to the usual rate, so that no start from rest is a glitch
_DOUBTED = 10  # messages from a glitch on, whose forecasts it may have spoilt
_LONGEST_GAP = 1.0  # seconds between messages, across which nothing is learned
_TINY = 1e-12


class Motion(NamedTuple):
    time: float  # seconds
    position: Floats
    orientation: Floats  # a unit quaternion
    rates: Floats  # linear, then angular, in the body's axes

    @property
    def axes(self) -> Floats:
        return rotations.matrices(rotations.vector(self.orientation))

    def change_to(self, later: "Motion") -> Floats:
        shift = (later.position - self.position) @ self.axes
        turn = rotations.between(self.orientation, later.orientation)
        return np.concatenate([shift, turn, later.rates - self.rates])

    def changed(self, change: Floats, time: float) -> "Motion":
        orientation = rotations.product(self.orientation, rotations.quaternion(change[ORIENTATION]))
        position = self.position + self.axes @ change[POSITION]
        return Motion(time, position, orientation, self.rates + change[RATES])


class _Trial(NamedTuple):
    due: float
    start: Motion
    estimates: Floats
    change: Floats
    scale: Floats


class MotionPredictor:
    """With `translates` the linear rate is a velocity. An IMU's acceleration moves nothing."""

    def __init__(self, translates: bool) -> None:
        self._moves = np.where(np.arange(6) >= 3, 1.0, float(translates))
        self._last: Motion | None = None
        self._pace = np.zeros(6)  # of the pose, between the last two messages
        self._credible, self._usual_rates, self._doubted = np.zeros(6), np.zeros(6), 0
        self._trials: deque[_Trial] = deque(maxlen=10_000)
        n = len(_FIRST_WEIGHTS)
        self._weights = np.tile(_FIRST_WEIGHTS, (12, 1))
        self._gram, self._moments = np.zeros((12, n, n)), np.zeros((12, n))
        self._recent_error, self._usual_error, self._outcomes = np.zeros((3, 12))
        self._calibration = np.ones(12)

    def predict(
        self, start: Motion, seconds: float, forecasts: Floats, errors: Floats
    ) -> tuple[Floats, Floats]:
        """The changes at each of FRACTIONS of `seconds`, and the last one's standard deviations.

        `forecasts` and `errors` are for those times: position, roll, pitch and yaw, and the rates,
        with NaN for what is not forecast.
        """
        self._observe(start)
        rates = np.nan_to_num(errors[:, RATES])
        scale = np.concatenate([seconds * rates.mean(axis=0), rates[-1]]) + self._recent_error
        if self._doubted:  # hold the rates that won the vote
            held = start._replace(rates=np.where(self._moves, self._credible, start.rates))
            changes: Floats = self._estimates(held, seconds, np.nan * forecasts)[0]
            changes[:, RATES] = held.rates - start.rates
        else:
            estimates = self._estimates(start, seconds, forecasts)
            changes = (estimates * self._weights.T[:, None]).sum(axis=0)
            due = start.time + seconds
            self._trials.append(_Trial(due, start, estimates[:, -1].T, changes[-1], scale))
        return changes, self._calibration * scale

    def _estimates(self, start: Motion, seconds: float, forecasts: Floats) -> Floats:
        """(estimates, FRACTIONS, 12)"""
        future = np.where(np.isnan(forecasts[:, RATES]), start.rates, forecasts[:, RATES])
        rates = np.empty((len(_FIRST_WEIGHTS), len(FRACTIONS), 6))
        rates[0], rates[1], rates[2:] = start.rates + future - future[0], future, start.rates
        rates[3] += (self._pace - start.rates) * self._moves
        moves = np.zeros_like(rates)
        moves[:, 1:] = (rates[:, 1:] + rates[:, :-1]) * (self._moves * seconds * FRACTIONS[1] / 2)
        turns = moves[..., 3:].cumsum(axis=1)
        shifts = rotations.matrices(turns - moves[..., 3:] / 2) @ moves[..., :3, None]
        estimates = np.concatenate([shifts[..., 0].cumsum(axis=1), turns, rates - start.rates], 2)
        own = np.nan_to_num(forecasts[:, POSE] - forecasts[0, POSE])
        estimates[4, :, POSITION] = own[:, POSITION] @ start.axes
        first, last = (rotations.from_angles(*a) for a in np.nan_to_num(forecasts[[0, -1], 3:6]))
        estimates[4, :, ORIENTATION] = FRACTIONS[:, None] * rotations.between(first, last)
        return estimates

    def _observe(self, motion: Motion) -> None:
        last, self._last = self._last, motion
        if last is None or not 0 <= motion.time - last.time <= _LONGEST_GAP:
            self._trials.clear()
            self._pace = self._credible = motion.rates
        elif interval := motion.time - last.time:
            change = last.change_to(motion)
            self._pace = change[POSE] / interval
            self._pace[:3] = self._pace[:3] @ rotations.matrices(change[ORIENTATION] / 2)
            self._vote(last.rates, motion.rates)
            if self._doubted:
                self._trials.clear()
            while self._trials and (due := self._trials[0].due) <= motion.time:
                outcome = last.changed(change * max(due - last.time, 0) / interval, due)
                self._learn(self._trials.popleft(), outcome)

    def _vote(self, before: Floats, rates: Floats) -> None:
        """A spike in the twist, or a jump of the pose, is outvoted by the other and by the past."""
        votes = np.sort([before, rates, self._pace], axis=0)
        self._credible, usual = votes[1], self._usual_rates
        size = np.abs(votes).max(axis=0)
        limit = _GLITCH * (usual + np.abs(votes[1]) + _SLOW)
        is_glitch = (self._moves * (votes[2] - votes[0]) > limit).any()
        self._doubted = _DOUBTED if is_glitch else max(self._doubted - 1, 0)
        usual += (size > _TINY) * (np.minimum(size, limit) - usual) / _ERROR_MEMORY

    def _learn(self, trial: _Trial, outcome: Motion) -> None:
        """Least squares, in which a jump of the odometry or a wild reading counts for little."""
        truth = trial.start.change_to(outcome)
        error = np.abs(truth - trial.change)
        is_news = error > _TINY  # a parked robot teaches nothing, and makes it forget nothing
        missed = error > INTERVAL_90 * self._calibration * trial.scale
        self._calibration *= np.exp(_CALIBRATION_RATE * is_news * (missed - 0.1))
        self._calibration.clip(0.05, 20, self._calibration)
        self._outcomes += is_news
        usual, count = self._usual_error, np.maximum(self._outcomes, 1)
        limit = np.where(usual > 0, _OUTLIER * usual, np.inf)
        tamed = np.minimum(error, limit)
        self._recent_error += (tamed - self._recent_error) / np.minimum(count, _ERROR_MEMORY)
        usual += is_news * (tamed - usual) / np.minimum(count, _MEMORY)
        spread = np.ptp(trial.estimates, axis=1)
        weighted = trial.estimates * (is_news / (1 + ((error + spread / 10) / limit) ** 2))[:, None]
        keep = 1 - is_news / np.minimum(count / 2 + 10, _MEMORY)
        self._gram = (
            keep[:, None, None] * self._gram + weighted[:, :, None] * trial.estimates[:, None]
        )
        self._moments = keep[:, None] * self._moments + weighted * truth[:, None]
        ridge = _RIDGE * usual**2 + 1e-9 * np.trace(self._gram, axis1=1, axis2=2) + _TINY**2
        gram = self._gram + ridge[:, None, None] * np.eye(len(_FIRST_WEIGHTS))
        moments = self._moments + ridge[:, None] * _FIRST_WEIGHTS
        self._weights = np.linalg.solve(gram, moments[..., None])[..., 0]
