"""The median of the waits that followed the most similar moments.

Waits are skewed: a robot that mostly meets a wall in half a second now and then slips past it, and
the mean then promises seconds that it seldom has. Moments are alike if their estimated times of
arrival are, in proportion.
"""

from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array, Record
from gvf_nexting.common.jit import inner_kernel, lean_kernel

_CAPACITY = 4096  # moments; higher is more exact, and costs in proportion
_PER_WAIT = 12.0  # moments kept of a usual wait; higher remembers fewer waits
_NEIGHBOURS = 2.0  # times the root of the number of moments; higher is smoother
_SCALES = (0.4, 0.6, 0.3, 2.0, 0.5)  # how much each arrival counts, and then the mean wait
_GIVE_UP = 4.0  # time scales after which a wait counts as endless; higher learns that later


class Moments(NamedTuple):
    places: Array  # (coordinates, moments)
    waits: Array  # in steps, as the discount counts them; NaN while open, or unused
    began: Array  # the step of each open moment, or NaN
    counts: Array  # steps, moments ever kept, and the step at which the next is due


def new_moments() -> Moments:
    places = np.zeros((len(_SCALES), _CAPACITY), np.float32)
    unused = np.full(_CAPACITY, np.nan)
    return Moments(places, unused.astype(np.float32), unused, np.zeros(3, int))


def drop_open(state: Moments) -> None:
    state.began[:] = np.nan


def run(state: Moments, terms: Array, learning: bool, steps: Array) -> None:
    """Fill in `steps["median"]`. `terms` has one element."""
    _run(state, terms, learning, steps, np.empty((2, _CAPACITY), np.float32))


@lean_kernel
def _run(state: Moments, terms: Array, learning: bool, steps: Array, scratch: Array) -> None:
    counts, horizon, seconds = state.counts, 1 / (1 - terms[0].gamma), terms[0].step_length
    for step in steps:
        counts[0] += 1
        if np.isnan(step.lstd[0]):
            continue
        n, distances, slot = min(counts[1], _CAPACITY), scratch[0], counts[1] % _CAPACITY
        is_due = learning and counts[0] >= counts[2]
        if step.ended or is_due:
            _close(state, n, terms[0], step.ended)
        for i in range(n):
            distances[i] = state.waits[i] * np.float32(0)  # NaN while the wait is not known
        for k, scale in enumerate(_SCALES):
            wait = step.lstd[0] / seconds
            if k < step.arrivals.shape[1]:
                wait = -horizon * np.expm1(-step.arrivals[0, k] / horizon)
            # What follows an ending is quite unlike what comes just before one.
            here = np.float32(scale * np.log(wait + 4) + 2 * step.ended)
            for i in range(n):
                distances[i] += (state.places[k, i] - here) ** 2
            if is_due:
                state.places[k, slot] = here
        step.median = seconds * _median_of_nearest(state.waits[:n], distances[:n], scratch[1])
        if is_due:
            state.waits[slot], state.began[slot] = np.nan, counts[0]
            counts[1] += 1
            counts[2] = counts[0] + round(step.duration / _PER_WAIT)


@inner_kernel
def _close(state: Moments, n: int, terms: Record, ended: bool) -> None:
    horizon = 1 / (1 - terms.gamma)
    for i in range(n):
        age = state.counts[0] - state.began[i]
        if age > (0 if ended else _GIVE_UP * horizon):
            state.waits[i] = horizon * (1 - terms.gamma**age if ended else 1)
            state.began[i] = np.nan


@inner_kernel
def _median_of_nearest(waits: Array, distances: Array, near: Array) -> float:
    n_known = _count(distances, np.inf)
    if n_known < 5 * _PER_WAIT:
        return np.nan
    radius, n = _kth(distances, _NEIGHBOURS * n_known**0.5, 1e-6, 1e4, 8), 0
    for i in range(waits.size):
        if distances[i] <= np.float32(radius):
            near[n] = waits[i]
            n += 1
    return _kth(near[:n], n / 2, 1.0, 1e9, 14)


@inner_kernel
def _kth(values: Array, k: float, low: float, high: float, halvings: int) -> float:
    """A little above the kth smallest value. Counting vectorises, as sorting would not."""
    for _ in range(halvings):
        middle = np.sqrt(low * high)
        low, high = (middle, high) if _count(values, middle) < k else (low, middle)
    return high


@inner_kernel
def _count(values: Array, limit: float) -> int:
    count, bound = np.int32(0), np.float32(limit)
    for i in range(values.size):
        count = np.int32(count + (values[i] <= bound))
    return int(count)
