"""From GVFs to the change at any horizon: the basis's weights, tabulated once."""

import functools
import math

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import inline_kernel, kernel
from gvf_nexting.nexting.basis import DiscountBasis
from gvf_nexting.nexting.forecasting.learners import TEMPOS, discounts_of
from gvf_nexting.nexting.forecasting.parts import Changes
from gvf_nexting.nexting.td.simd import aligned_zeros, load, repeat, summed, width

_EVERY_TICK = 256  # the table has a row for every tick up to here, and then spreads out
# Where each learner's GVFs start, as real and imaginary parts side by side, and where they end.
STARTS = tuple(int(start) for start in np.cumsum([0, *(2 * tempo.pairs for tempo in TEMPOS)]))


@functools.lru_cache(maxsize=8)
def tabulate(ladder: tuple[int, ...]) -> tuple[Array, Array]:
    """For each row of the table: the weights over all GVFs, and its place on the ladder."""
    rows = np.arange(math.floor(row_of(float(ladder[-1]))) + 2)
    ticks = np.where(rows > _EVERY_TICK, _EVERY_TICK * np.exp(rows / _EVERY_TICK - 1), rows)
    parts = []
    for tempo in TEMPOS:
        learned = discounts_of(tempo, ladder[-1])
        basis = DiscountBasis(np.concatenate([learned, learned.conj()]))
        # A conjugate discount has the conjugate weight and value, so it doubles the real part.
        weights = basis.sum_weights(np.minimum(ticks, tempo.reach))[:, : tempo.pairs]
        parts.append((2 * weights.conj()).astype(np.complex64, order="C").view(np.float32))
    places = np.interp(np.log(np.maximum(ticks, 1)), np.log(ladder), np.arange(len(ladder)))
    table = aligned_zeros((len(rows), STARTS[-1]), np.float32)
    return np.concatenate(parts, axis=1, out=table), places


def sum_rule(discounts: Array, reach: float) -> tuple[Array, Array]:
    """Horizons in steps, and weights over their forecasts that give each discounted sum.

    Forecasts are taken as straight between those horizons, and level beyond the last.
    """
    last = max(1, math.floor(min(reach + 1e-6, 10 / (1 - discounts.max(initial=0)))))
    horizons = [1] if discounts.size else []
    while horizons and horizons[-1] < last:
        horizons.append(min(last, math.ceil(1.05 * horizons[-1])))
    ahead, gamma = np.array(horizons, float), discounts[:, None]
    # Summing by parts: each rise between two horizons counts for all that is left to come.
    spans = np.diff(ahead)
    to_come = gamma ** ahead[:-1] * (1 - gamma**spans) / (spans * (1 - gamma) ** 2)
    shares = np.hstack([1 / (1 - gamma), to_come, np.zeros_like(gamma)])
    return ahead, -np.diff(shares, axis=1)[:, : len(ahead)]


@kernel(_nrt=False)
def row_of(ticks: float) -> float:
    return ticks if ticks <= _EVERY_TICK else _EVERY_TICK * (1 + math.log(ticks / _EVERY_TICK))


@inline_kernel
def read(table: Array, row: float, values: Array, units: Array, s: int) -> Changes:
    """Each learner's forecast of signal s's change, at a row of the table or between two."""
    return (
        units[s, 0] * _weighted(table, row, values, s, STARTS[0], STARTS[1]),
        units[s, 1] * _weighted(table, row, values, s, STARTS[1], STARTS[2]),
        units[s, 2] * _weighted(table, row, values, s, STARTS[2], STARTS[3]),
    )


@kernel(_nrt=False, inline="always")
def _weighted(table: Array, row: float, values: Array, s: int, start: int, end: int) -> float:
    below, total = int(row), repeat(table, 0.0)
    for k in range(start, end, width(table)):
        weights = load(table, below, k)
        weights = weights + (load(table, below + 1, k) - weights) * (row - below)
        total = total + weights * load(values, s, k)
    return float(summed(total))
