"""Earlier times at which a signal looked as it does now, and what it did next.

A basis of discounts follows an oscillation for a few cycles. Analogues carry a pattern that
repeats, such as steady vibration or a gait, for as far ahead as it keeps repeating.
"""

from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import inline_kernel
from gvf_nexting.nexting.readings import clip
from gvf_nexting.nexting.td.simd import aligned_zeros, load, repeat, store, width

_PAST = 1024  # ticks that are searched, a power of two; more find longer patterns, and cost time
_COUNT = 16  # analogues, one from each equal stretch of that past; more average out more noise
_MEMORY = 30.0  # ticks that are compared; higher matches more surely, and follows a change later
_SHARPNESS = 7  # weights fall with this power of the distance; higher gives the nearest all
_LARGEST = 1e30  # position that is kept, so that float32 holds it
_FLOOR = 1e-30  # of a distance, which keeps it a normal number


class Analogues(NamedTuple):
    """Every table is by signal first."""

    past: Array  # positions from `newest` back, twice over, so that every lag follows in one run
    newest: Array
    distances: Array  # by lag: the recent mean absolute difference from the position so long before
    lags: Array  # of the analogues
    nearness: Array  # which weighs them


def new_analogues(n_signals: int) -> Analogues:
    return Analogues(
        aligned_zeros((n_signals, 2 * _PAST), np.float32),
        np.zeros(n_signals, np.int64),
        aligned_zeros((n_signals, _PAST), np.float32),
        np.ones((n_signals, _COUNT), np.int64),
        np.zeros((n_signals, _COUNT)),
    )


@inline_kernel
def update(analogues: Analogues, s: int, position: float, count: int) -> None:
    """Take in signal s's tick number `count`, and look again in one of the stretches."""
    past, distances, lags = analogues.past, analogues.distances, analogues.lags[s]
    if count == 1:  # the signal is new, or has new units
        for lag in range(_PAST):
            past[s, lag] = past[s, lag + _PAST] = distances[s, lag] = 0.0
    now = analogues.newest[s] = (analogues.newest[s] - 1) % _PAST
    past[s, now] = past[s, now + _PAST] = clip(position, _LARGEST)
    present, floor = repeat(past, past[s, now]), repeat(past, _FLOOR)
    for lag in range(0, _PAST, width(past)):
        difference, distance = present - load(past, s, now + lag), load(distances, s, lag)
        distance = distance + (abs(difference) + floor - distance) * (1 / _MEMORY)
        store(distances, s, lag, distance)
    k, best, least = count % _COUNT, 1, np.float32(np.inf)
    for lag in range(max(k * _PAST // _COUNT, 2), min((k + 1) * _PAST // _COUNT, count)):
        if distances[s, np.uint64(lag)] < least:
            best, least = lag, distances[s, np.uint64(lag)]
    lags[k] = best
    for k in range(_COUNT):
        nearness = (lags[k] > 1) / np.float64(distances[s, np.uint64(lags[k])])
        analogues.nearness[s, k] = nearness**_SHARPNESS


@inline_kernel
def change(analogues: Analogues, s: int, ticks: float) -> float:
    """From the present to where the analogues were so many ticks later."""
    past, now, whole = analogues.past[s], analogues.newest[s], int(ticks)
    total = end = 0.0
    for k in range(whole * _COUNT // _PAST, _COUNT):
        lag = analogues.lags[s, k]
        weight, then = analogues.nearness[s, k] * (lag > whole), now + max(lag - whole, 1)
        before, after = past[np.uint64(then)], past[np.uint64(then - 1)]
        total, end = total + weight, end + weight * (before + (ticks - whole) * (after - before))
    return end / total - past[now] if total else 0.0
