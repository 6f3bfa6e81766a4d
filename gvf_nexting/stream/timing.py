"""Measures a topic's rate, for the node and for replay alike."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gvf_nexting.common.arrays import Floats

NO_STAMP = -(2**62)
# A signal is stale after this many seconds of silence, or of its periods if that is longer.
STALE_AFTER, STALE_PERIODS = 1.0, 5
PACE_TOLERANCE = 0.1  # stamps that run faster or slower than receipt by more are not believed


class Pace(NamedTuple):
    """The topic or column that the steps can follow."""

    name: str
    rate: float | None


def sane_stamps(
    stamps: Sequence[int], receipts: Sequence[int], any_pace: bool = False
) -> Floats | None:
    """The stamps in seconds, if they advance, and at about the pace of receipt.

    The pace is judged by the least delay early and late, which no clump or stall can move.
    """
    if len(stamps) < 2 or NO_STAMP in stamps or 0 in stamps[1:]:
        return None
    stamped, received = ((np.array(t, np.int64) - t[0]) / 1e9 for t in (stamps, receipts))
    if (rewinds := np.flatnonzero(np.diff(received) < -0.1)).size:
        stamped, received = stamped[: rewinds[0] + 1], received[: rewinds[0] + 1]
    delays, is_late = received - stamped, received > received.max() / 3
    if not any_pace:
        if not is_late.any():
            return None
        drift = delays[is_late].min() - delays[~is_late].min()
        # A rising delay is least where each part starts, and a falling one where it ends.
        if not -2 <= drift / (PACE_TOLERANCE * received.max() / 3) <= 1:
            return None
    ordered: Floats = np.unique(stamped)
    is_coarse = len(ordered) < 2 or np.median(np.diff(ordered)) > 20 * np.ptp(stamped) / len(
        stamped
    )
    return None if is_coarse else ordered


def topic_rate(times: ArrayLike) -> float | None:
    """Messages per second, unmoved by pauses, rewinds, repeated stamps and lost messages."""
    intervals = _intervals(times)
    if not len(intervals):
        return None
    if (periods := _whole_periods(intervals)) is not None:
        return float(periods.sum() / intervals.sum())
    if _is_steady(intervals):
        intervals = intervals[intervals < 1.9 * np.median(intervals)]
    return float(1 / intervals.mean())


def is_steady(times: ArrayLike) -> bool:
    """Whether messages come one per period, as opposed to in bursts or at random."""
    intervals = _intervals(times)
    return len(intervals) > 0 and (_is_steady(intervals) or _whole_periods(intervals) is not None)


def fastest(rates: Mapping[str, float | None]) -> str:
    """The topic for the steps to follow. Of rates that are alike, the first wins, and not noise."""
    most = max(rate or 0 for rate in rates.values())
    return next(topic for topic, rate in rates.items() if (rate or 0) >= 0.98 * most)


def default_rate(rates: Iterable[float | None]) -> float | None:
    """The fastest rate, as the round number that it was probably meant to be."""
    most = max(filter(None, rates), default=None)
    if most is None:
        return None
    for digits, tolerance in (1, 0.015), (2, 0.006):
        rounded = float(f"{most:.{digits}g}")
        if abs(rounded - most) <= tolerance * most:
            return rounded
    return float(f"{most:.3g}")


def _intervals(times: ArrayLike) -> Floats:
    intervals: Floats = np.diff(np.asarray(times, np.float64))
    intervals = intervals[intervals > 0]
    if not len(intervals):
        return intervals
    # A high quantile stands for the wait between bursts, which is no pause.
    usual = np.sort(intervals)[int(0.9 * (len(intervals) - 1))]
    return intervals[intervals <= max(1.0, 10 * usual)]


def _whole_periods(intervals: Floats) -> Floats | None:
    """The periods that each interval lasts, if the messages keep to a grid and most arrive."""
    lengths = intervals / np.median(intervals)
    if not (single := intervals[abs(lengths - 1) < 0.4]).size:
        return None
    periods: Floats = np.round(intervals / single.mean())
    fits = (abs(intervals / single.mean() - periods) < 0.25) & (periods > 0)
    return periods if fits.mean() > 0.95 and periods.mean() < 2 else None


def _is_steady(intervals: Floats) -> bool:
    periods = intervals / np.median(intervals)
    early, late = periods < 0.5, periods > 1.5
    return bool(early.mean() < 0.05 and late.mean() < 0.2 and periods[late].sum() < len(periods))
