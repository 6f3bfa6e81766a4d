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
_STRETCH, _KEEP = _PAST // _COUNT, 1 - 1 / _MEMORY
_SHARES = (_KEEP ** np.arange(_COUNT) / _MEMORY).astype(np.float32)  # of the last ticks, in a mean
_FLOOR = 1e-30  # of a distance, which keeps it a normal number


class Analogues(NamedTuple):
    """Every table is by signal first."""

    past: Array  # positions from `newest` back, twice over, so that every lag follows in one run
    newest: Array
    distances: Array  # by lag: the recent mean absolute difference from the position so long before
    lags: Array  # of the analogues
    misfits: Array  # their distances, which unlike the others are up to date after every tick
    nearness: Array  # which weighs them


def new_analogues(n_signals: int) -> Analogues:
    return Analogues(
        aligned_zeros((n_signals, 2 * _PAST), np.float32),
        np.zeros(n_signals, np.int64),
        aligned_zeros((n_signals, _PAST), np.float32),
        np.ones((n_signals, _COUNT), np.int64),
        np.full((n_signals, _COUNT), np.inf),
        np.zeros((n_signals, _COUNT)),
    )


@inline_kernel
def update(analogues: Analogues, s: int, position: float, count: int) -> None:
    """Take in signal s's tick number `count`, and look again in one of the stretches."""
    past, distances = analogues.past[s], analogues.distances[s]
    lags, misfits = analogues.lags[s], analogues.misfits[s]
    if count == 1:  # the signal is new, or has new units
        for lag in range(_PAST):
            past[lag] = past[lag + _PAST] = distances[lag] = 0.0
            misfits[lag % _COUNT] = np.inf
    now = analogues.newest[s] = (analogues.newest[s] - 1) % _PAST
    present = past[now] = past[now + _PAST] = np.float32(clip(position, _LARGEST))
    for k in range(_COUNT):
        difference = abs(present - past[np.uint64(now + lags[k])])
        misfits[k] = _KEEP * misfits[k] + (difference + _FLOOR) / _MEMORY

    k = count % _COUNT
    _catch_up(past, now, distances, k * _STRETCH)
    best, least = 1, np.float32(np.inf)
    for lag in range(max(k * _STRETCH, 2), min((k + 1) * _STRETCH, count, _PAST - _COUNT)):
        if distances[np.uint64(lag)] < least:
            best, least = lag, distances[np.uint64(lag)]
    lags[k], misfits[k] = best, least
    for k in range(0, _COUNT, width(misfits)):
        near = nearness = repeat(misfits, 1.0) / load(misfits, k)
        for _ in range(_SHARPNESS - 1):
            nearness = nearness * near
        store(analogues.nearness, s, k, nearness)


@inline_kernel
def change(analogues: Analogues, s: int, ticks: float) -> float:
    """From the present to where the analogues were so many ticks later."""
    past, lags, now, whole = analogues.past[s], analogues.lags[s], analogues.newest[s], int(ticks)
    first, total, before, after = whole // _STRETCH, 0.0, 0.0, 0.0
    if first < _COUNT and lags[first] <= whole:  # too recent to have got that far
        first += 1
    for k in range(np.uint64(first), np.uint64(_COUNT)):
        weight, then = analogues.nearness[s, k], now + max(lags[k] - whole, 1)
        total += weight
        before += weight * past[np.uint64(then)]
        after += weight * past[np.uint64(then - 1)]
    return (before + (ticks - whole) * (after - before)) / total - past[now] if total else 0.0


@inline_kernel
def _catch_up(past: Array, now: int, distances: Array, first: int) -> None:
    """Add to a stretch's distances all the ticks since its last turn."""
    for lag in range(first, first + _STRETCH, 2 * width(past)):
        other = lag + width(past)  # two sums, so that neither waits on itself
        low = load(distances, lag) * _KEEP**_COUNT + repeat(past, _FLOOR)
        high = load(distances, other) * _KEEP**_COUNT + repeat(past, _FLOOR)
        for ago in range(_COUNT):
            then = (now + ago) % _PAST
            position = repeat(past, past[then])
            low = low + abs(position - load(past, then + lag)) * _SHARES[ago]
            high = high + abs(position - load(past, then + other)) * _SHARES[ago]
        store(distances, lag, low)
        store(distances, other, high)
