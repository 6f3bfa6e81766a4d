"""When will a signal reach its threshold, if it goes on as it does? That is a gap over a rate.

A linear learner cannot form such a ratio, so it is given several as features. The rates are the
signal's own trends, and what the best single other signal says of it, as a speed does of a range.
A switch, such as a bumper, has no gap. It borrows that of the signal whose value is most telling
just before the switch closes.
"""

from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array, Record
from gvf_nexting.common.jit import inner_kernel
from gvf_nexting.nexting.answering.features import (
    AVERAGES,
    HELD,
    HIGH,
    LOW,
    READING,
    SQUARES,
)
from gvf_nexting.nexting.readings import LARGEST_READING, NEGLIGIBLE, clip

_WINDOWS = (3.0, 12.0, 48.0)  # of the trends, in readings; higher suits noisier signals
_JUMP = 3.0  # times the usual change; higher lets a door frame passing by look like an approach
_MEMORY = 30_000.0  # readings behind the regressions; higher is steadier, and slower to adapt
_ONSETS = 30.0  # that a switch remembers; higher is slower to choose another signal

_LIMIT = np.dtype(
    [(name, int) for name in ("question", "column", "watched", "driver")]
    + [(name, float) for name in ("sign", "threshold", "watched_sign", "watched_threshold")]
    + [(name, float) for name in ("onsets", "last", "age", "usual_change", "usual_miss")]
    + [("slope", float), ("trends", float, (3,))]
    + [("is_met", bool), ("is_gradual", bool)],
    align=True,
)
# For each limit and column: its regression on the rate, and its values at the limit's onsets.
_SQUARE, _PRODUCT, _ONSET_MEAN, _ONSET_VARIANCE = range(4)


class Limits(NamedTuple):
    """Every threshold of every question."""

    limits: Array
    moments: Array  # (limits, columns, 4)
    before: Array  # (columns,): the values at the last step


def new_limits(limits: list[tuple[int, int, int, float]], n_columns: int) -> Limits:
    """From the question, the column, the sign and the threshold of each."""
    table = np.zeros(len(limits), _LIMIT)
    table[["question", "column", "sign", "threshold"]] = limits or 0
    table[["watched", "watched_sign", "watched_threshold"]] = table[["column", "sign", "threshold"]]
    table["last"] = np.nan
    return Limits(table, np.zeros((len(limits), n_columns, 4)), np.zeros(n_columns))


@inner_kernel
def watch(
    state: Limits, i: int, signals: Array, row: Array, commands: Array, learning: bool, step: Record
) -> None:
    """Enter limit i in its question's `step`: whether it ends the sum, or else how soon it may."""
    limit, moments = state.limits[i], state.moments[i]
    own = signals[limit.column]
    is_met = limit.sign * (own[READING] - limit.threshold) > 0
    limit.is_gradual |= own[LOW] < own[HELD] < own[HIGH]
    if learning and is_met and not (limit.is_met or limit.is_gradual):
        _choose_precursor(limit, moments, signals, state.before)
    limit.is_met = is_met
    step.ended |= is_met

    value = signals[limit.watched, HELD]
    limit.age += 1
    if abs(row[limit.watched]) < LARGEST_READING:
        rate = (value - limit.last) / limit.age
        limit.last, limit.age = value, 0.0
        if not np.isnan(rate):
            _update_trends(limit, rate)
            if learning:
                _regress(limit, moments, signals, commands, rate)

    gap = 0.0 if is_met else max(0.0, limit.watched_sign * (limit.watched_threshold - value))
    step.gap = min(step.gap, gap / np.sqrt(signals[limit.watched, SQUARES] + NEGLIGIBLE))
    for unchanged in range(2):
        is_old = unchanged and commands[limit.driver]
        drive = state.before[limit.driver] if is_old else signals[limit.driver, HELD]
        for k in range(len(_WINDOWS) + 1):
            rate = limit.trends[k] if k < len(_WINDOWS) else limit.slope * drive
            closing = limit.watched_sign * rate
            steps = 0.0 if gap == 0 else max(gap / closing - limit.age, 0.0)
            if gap == 0 or closing > 0:
                step.arrivals[unchanged, k] = min(step.arrivals[unchanged, k], steps)


@inner_kernel
def _update_trends(limit: Record, rate: float) -> None:
    if rate != 0:  # a coarse sensor mostly repeats itself
        rate = clip(rate, _JUMP * limit.usual_change) if limit.usual_change else rate
        limit.usual_change += (abs(rate) - limit.usual_change) / (20 if limit.usual_change else 1)
    for k, window in enumerate(_WINDOWS):
        trend = limit.trends[k] + (rate - limit.trends[k]) / window
        limit.trends[k] = trend if abs(trend) > NEGLIGIBLE else 0.0


@inner_kernel
def _regress(limit: Record, moments: Array, signals: Array, commands: Array, rate: float) -> None:
    """Fit the rate as a multiple of each column, with little weight on jumps, and keep the best.

    An intercept would be misled by what a range does while the robot turns on the spot. A question
    that holds commands chooses among those, so that it answers a new one at once.
    """
    miss = abs(rate - limit.slope * signals[limit.driver, HELD])
    median = limit.usual_miss * (1.01 if miss > limit.usual_miss else 0.99)
    limit.usual_miss = max(median, 0.1 * limit.usual_change, NEGLIGIBLE)
    weight = (1 + min(miss / (_JUMP * limit.usual_miss), 1e6) ** 2) ** -2
    best, holds = 0.0, False
    for is_command in commands:
        holds |= is_command
    for column, sums in enumerate(moments):
        value = signals[column, HELD]
        sums[_SQUARE] += weight * value * value - sums[_SQUARE] / _MEMORY
        sums[_PRODUCT] += weight * value * rate - sums[_PRODUCT] / _MEMORY
        slope = sums[_PRODUCT] / (sums[_SQUARE] + NEGLIGIBLE)
        if slope * sums[_PRODUCT] > best and commands[column] == holds:
            best, limit.driver, limit.slope = slope * sums[_PRODUCT], column, slope


@inner_kernel
def _choose_precursor(limit: Record, moments: Array, signals: Array, before: Array) -> None:
    """Watch the column that is furthest from its mean at onsets, for how much it varies there."""
    limit.onsets = min(limit.onsets + 1, _ONSETS)
    best, share = 0.0, 1 / limit.onsets
    for column, sums in enumerate(moments):
        deviation = before[column] - sums[_ONSET_MEAN]
        sums[_ONSET_MEAN] += share * deviation
        sums[_ONSET_VARIANCE] = (1 - share) * (sums[_ONSET_VARIANCE] + share * deviation**2)
        offset = sums[_ONSET_MEAN] - signals[column, AVERAGES]
        score = offset**2 / (sums[_ONSET_VARIANCE] + share * signals[column, SQUARES] + NEGLIGIBLE)
        is_switch = not signals[column, LOW] < before[column] < signals[column, HIGH]
        if score > best and not is_switch:
            best, limit.watched, limit.last = score, column, np.nan
            limit.watched_sign, limit.watched_threshold = np.sign(offset), sums[_ONSET_MEAN]
