"""The rules of time that the node and replay share: rates, and what counts as a break."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

STALE_AFTER = 1.0  # seconds, for a fast topic


def topic_rate(times: ArrayLike) -> float | None:
    """Messages per second, unmoved by pauses, rewinds, repeated stamps and lost messages."""
    intervals = _intervals(times)
    if not len(intervals):
        return None
    if _is_steady(intervals):
        intervals = intervals[intervals < 1.9 * np.median(intervals)]
    return float(1 / intervals.mean())


def is_steady(times: ArrayLike) -> bool:
    """Whether messages come one per period, as opposed to in bursts or at random."""
    intervals = _intervals(times)
    return len(intervals) > 0 and _is_steady(intervals)


def default_rate(rates: Iterable[float | None]) -> float | None:
    """The fastest rate, as the round number that it was probably meant to be."""
    fastest = max(filter(None, rates), default=None)
    if fastest is None:
        return None
    for digits, tolerance in (1, 0.015), (2, 0.006):
        rounded = float(f"{fastest:.{digits}g}")
        if abs(rounded - fastest) <= tolerance * fastest:
            return rounded
    return float(f"{fastest:.3g}")


def longest_pause(rate: float) -> float:
    """The seconds of silence beyond which what follows no longer continues what came before."""
    return max(1.0, 10 / rate)


def patience(period: float) -> float:
    """The seconds of silence after which a signal is stale."""
    return max(5 * period, STALE_AFTER)


def is_break(elapsed: float, rate: float) -> bool:
    return not 0 <= elapsed <= longest_pause(rate)


def _intervals(times: ArrayLike) -> NDArray[np.float64]:
    intervals: NDArray[np.float64] = np.diff(np.asarray(times, np.float64))
    intervals = intervals[intervals > 0]
    if not len(intervals):
        return intervals
    # A high quantile stands for the wait between bursts, which is no pause.
    usual = np.sort(intervals)[int(0.9 * (len(intervals) - 1))]
    return intervals[intervals <= longest_pause(1 / usual)]


def _is_steady(intervals: NDArray[np.float64]) -> bool:
    periods = intervals / np.median(intervals)
    early, late = periods < 0.5, periods > 1.5
    return bool(early.mean() < 0.05 and late.mean() < 0.2 and periods[late].sum() < len(periods))
