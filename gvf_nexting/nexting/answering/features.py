"""Raw rows as a question's learner needs them: bounded features, whatever the units."""

from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import inner_kernel
from gvf_nexting.nexting.readings import LARGEST_READING, in_units
from gvf_nexting.nexting.td.gain import new_covariances
from gvf_nexting.nexting.td.simd import whole_lines

SHORTEST_MEMORY = 2000.0  # steps; higher is more exact, and slower to adapt
_DEPTH = 4  # features of a signal: its level, and three trends
_BUDGET = 256  # features for the signals that no question names; the cost grows with its square
_CLIP = 5.0  # on standardised features; higher lets outliers pull harder
# A lone reading this many times the range so far outside it is a glitch; higher lets more through.
# The Forecaster's gate would not do here: it holds back one-step pulses, which a question counts.
_OUTLIER = 1000.0

# The columns of QuestionFeatures.signals, with an average and a mean square for each feature.
READING, HELD, COUNT, LOW, HIGH, _SUSPECT, AVERAGES = range(7)
SQUARES = AVERAGES + _DEPTH


class QuestionFeatures(NamedTuple):
    """The features are a bias, those of the signals, and then those that the caller fills in."""

    firsts: Array  # (columns,): the first feature that each column adds to,
    depths: Array  # to how many,
    shares: Array  # and with what factor
    windows: Array  # of the running averages, in steps; the first is how long anything is kept
    signals: Array  # (columns, statistics)
    covariance: Array  # of least squares; empty for tiles
    turn: Array  # one element: the steps that the covariance has taken in
    ridge: float
    n_features: int


def new_features(is_own: Array, horizon: float, n_extra: int, dense: bool) -> QuestionFeatures:
    """For answers that look `horizon` steps ahead and are about the columns where `is_own`."""
    n_own, n_others = is_own.sum(), (~is_own).sum()
    # Many signals go without trends; past the budget, their levels are added onto each other.
    depth, n_slots = np.clip(_BUDGET // max(1, n_others), 1, _DEPTH), min(n_others, _BUDGET)
    firsts = np.empty(is_own.size, np.int64)
    firsts[is_own] = 1 + _DEPTH * np.arange(n_own)
    firsts[~is_own] = 1 + _DEPTH * n_own + depth * (np.arange(n_others) % _BUDGET)
    shares = np.bincount(firsts)[firsts] ** -0.5
    n_features = int(1 + _DEPTH * n_own + depth * n_slots + n_extra)
    if dense:  # all other signals together are expected to matter as much as one of its own
        shares[~is_own] /= max(1, n_slots) ** 0.5
        n_features = whole_lines(n_features, np.float64)
    horizon = max(8.0, horizon)
    ridge = horizon**0.5  # long returns overlap, so each step says less about them
    return QuestionFeatures(
        firsts=firsts,
        depths=np.where(is_own, _DEPTH, depth),
        shares=shares,
        windows=np.array([max(SHORTEST_MEMORY, 20 * horizon), horizon**0.5, 2.0, horizon / 2]),
        signals=np.zeros((is_own.size, SQUARES + _DEPTH)),
        covariance=new_covariances(1, n_features if dense else 0, ridge, np.float64)[0],
        turn=np.zeros(1, np.int64),
        ridge=ridge,
        n_features=n_features,
    )


@inner_kernel
def update_features(state: QuestionFeatures, row: Array, learning: bool, features: Array) -> None:
    """Add to zeroed `features` each signal's deviations from its averages, in usual sizes."""
    features[0], windows = 1.0, state.windows
    for i in range(row.size):
        signal = state.signals[i]
        if abs(row[i]) < LARGEST_READING:
            _hold(signal, row[i])
        elif signal[COUNT] == 0:
            continue
        signal[COUNT] += 1
        for k in range(state.depths[i]):
            if learning or k > 0:  # frozen weights need the mean and the units that they know
                change = signal[HELD] - signal[AVERAGES + k]
                signal[AVERAGES + k] += change / min(signal[COUNT], windows[k])
            deviation = signal[HELD] - signal[AVERAGES + k]
            if learning:
                change = deviation * deviation - signal[SQUARES + k]
                signal[SQUARES + k] += change / min(signal[COUNT], windows[0])
            feature = state.shares[i] * in_units(deviation, signal[SQUARES + k], _CLIP)
            features[state.firsts[i] + k] += feature


@inner_kernel
def fix_levels(state: QuestionFeatures, lifelong: Array, learning: bool, features: Array) -> None:
    """Measure the levels in `features` from lifelong means instead, which hardly drift.

    `lifelong` has a count, a mean and a mean square for each column.
    """
    for first in state.firsts:
        features[first] = 0.0
    for i, sums in enumerate(lifelong):
        value = state.signals[i, HELD]
        if learning and state.signals[i, COUNT] > 0:
            sums[0] = min(sums[0] + 1, 100 * state.windows[0])
            sums[1] += (value - sums[1]) / sums[0]
            sums[2] += ((value - sums[1]) ** 2 - sums[2]) / sums[0]
        features[state.firsts[i]] += state.shares[i] * in_units(value - sums[1], sums[2], _CLIP)


@inner_kernel
def as_level(signal: Array, value: float) -> float:
    """The level feature that the signal would have at this value."""
    return in_units(value - signal[AVERAGES], signal[SQUARES], _CLIP)


@inner_kernel
def _hold(signal: Array, reading: float) -> None:
    """Keep the latest reading, and the latest that is no glitch."""
    if signal[COUNT] == 0:
        signal[LOW] = signal[HIGH] = signal[AVERAGES] = reading
    margin = _OUTLIER * (signal[HIGH] - signal[LOW])
    is_outlier = margin > 0 and not signal[LOW] - margin <= reading <= signal[HIGH] + margin
    signal[READING], signal[_SUSPECT] = reading, is_outlier and not signal[_SUSPECT]
    if not signal[_SUSPECT]:
        signal[HELD] = reading
        signal[LOW], signal[HIGH] = min(signal[LOW], reading), max(signal[HIGH], reading)
