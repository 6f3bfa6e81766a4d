"""From GVFs to forecasts at any horizon, through a table of the basis's weights."""

import functools
import math
from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import inline_kernel, kernel, lean_kernel
from gvf_nexting.nexting.basis import DiscountBasis
from gvf_nexting.nexting.forecasting import analogues, blend, intake, joint
from gvf_nexting.nexting.forecasting.features import (
    FROM_MEAN,
    N_FEATURES,
    SHORT_TREND,
    SHORT_WINDOW,
)
from gvf_nexting.nexting.forecasting.learners import CONFIGS, N_LEARNERS, discounts_of
from gvf_nexting.nexting.td.simd import aligned_zeros, load, packed, repeat, summed, width

_EVERY_TICK = 256  # the table has a row per tick up to here; higher is finer, and takes memory
# Where each learner's GVFs start, as real and imaginary parts side by side. The joint learner's
# follow, and last is where they end.
_PAIRS = (*(config.pairs for config in CONFIGS), joint.PAIRS)
STARTS = tuple(2 * int(start) for start in np.cumsum([0, *_PAIRS]))


class ReadoutState(NamedTuple):
    """All that is needed to make a forecast."""

    table: Array  # the basis's weights, by horizon
    places: Array  # of the table's rows among the horizon bins
    columns: Array
    values: Array  # (signals, GVFs)
    units: Array  # (signals, learners and the joint one)
    features: Array  # (signals, features)
    analogues: analogues.Analogues
    novelty: Array  # the largest of each of `novelty.follow_command`'s results in this step
    horizon_bins: Array  # (signals, bins)


def new_readout(n_signals: int, wraps: Array, bins: tuple[int, ...]) -> ReadoutState:
    return ReadoutState(
        *_tabulate(bins),
        intake.new_columns(wraps),
        aligned_zeros((n_signals, STARTS[-1]), np.float32),
        np.zeros((n_signals, N_LEARNERS + 1)),
        np.zeros((n_signals, N_FEATURES)),
        analogues.new_analogues(n_signals),
        np.zeros(2),
        blend.new_bins(n_signals, bins),
    )


def skill(state: ReadoutState, ahead: Array) -> Array:
    """(horizons, signals): the blend's loss over persistence's; NaN until it has been scored."""
    columns, bins = state.columns[: len(state.values)], state.horizon_bins
    ticks = np.outer(ahead, columns["ticks"] / columns["interval"])
    place = np.interp(np.log(ticks), np.log(bins["ticks"][0]), np.arange(bins.shape[1]))
    with np.errstate(invalid="ignore"):
        ratios = bins["blended_loss"] / bins["loss"][..., blend.PERSISTENCE]
    return np.asarray(ratios[np.arange(len(bins)), np.rint(place).astype(int)])


@lean_kernel
def answer(
    state: ReadoutState, first: int, last: int, ahead: Array, forecasts: Array, errors: Array
) -> None:
    """Forecasts at these numbers of steps ahead, and the expected errors that there is room for."""
    for s in range(first, last):
        column, bins = state.columns[s], state.horizon_bins[s]
        level, ticks_per_step = intake.present_level(column), column.ticks / column.interval
        for h in range(len(ahead)):
            ticks = min((ahead[h] + column.age) * ticks_per_step, bins[-1].ticks)
            place = state.places[int(_row_of(ticks) + 0.5)]
            b = min(int(place), len(bins) - 2)
            change, doubt = blend.blended(bins, b, place - b, changes(state, s, ticks))
            forecasts[h, s] = intake.in_range(column, level + change) if ticks else level
            if h < len(errors):
                error = blend.expected_error(bins, b, place - b)
                error = max(
                    error, doubt, state.novelty[0] * bins[b].largest, 0.5 * state.novelty[1]
                )
                errors[h, s] = np.nan if np.isnan(level) else error


@inline_kernel
def score_forecasts(
    state: ReadoutState, s: int, position: float, is_read: bool, learning: bool
) -> float:
    """Score the forecasts that are due and store new ones. Returns the next tick's change."""
    bins, next_change = state.horizon_bins[s], 0.0
    for b in range(len(bins)):
        horizon, shorter = bins[b], bins[max(b - 1, 0)]
        has_outcome, wants_forecast = blend.count_tick(horizon, shorter)
        if has_outcome and is_read:
            blend.score(horizon, shorter, position, learning)
        if wants_forecast:
            change = blend.add_pending(horizon, position, changes(state, s, float(horizon.ticks)))
            next_change = change if b == 0 else next_change
    return next_change


@functools.lru_cache(maxsize=8)
def _tabulate(bins: tuple[int, ...]) -> tuple[Array, Array]:
    """For each row of the table: the weights over all GVFs, and its place among the bins."""
    rows = np.arange(math.floor(_row_of(float(bins[-1]))) + 2)
    ticks = np.where(rows > _EVERY_TICK, _EVERY_TICK * np.exp(rows / _EVERY_TICK - 1), rows)
    parts = []
    learners = [(discounts_of(config, bins[-1]), config.max_ticks) for config in CONFIGS]
    for learned, max_ticks in [*learners, (joint.basis_discounts(bins[-1]), joint.MAX_TICKS)]:
        basis = DiscountBasis(np.concatenate([learned, learned.conj()]))
        # A conjugate discount has the conjugate weight and value, so it doubles the real part.
        weights = basis.sum_weights(np.minimum(ticks, max_ticks))[:, : len(learned)]
        parts.append((2 * weights.conj()).astype(np.complex64, order="C").view(np.float32))
    places = np.interp(np.log(np.maximum(ticks, 1)), np.log(bins), np.arange(len(bins)))
    table = aligned_zeros((len(rows), STARTS[-1]), np.float32)
    return np.concatenate(parts, axis=1, out=table), places


def sum_rule(discounts: Array, max_steps: float) -> tuple[Array, Array]:
    """Horizons in steps, and weights over their forecasts that give each discounted sum.

    Forecasts are taken as straight between those horizons, and level beyond the last.
    """
    last = max(1, math.floor(min(max_steps + 1e-6, 10 / (1 - discounts.max(initial=0)))))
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
def _row_of(ticks: float) -> float:
    return ticks if ticks <= _EVERY_TICK else _EVERY_TICK * (1 + math.log(ticks / _EVERY_TICK))


@inline_kernel
def changes(state: ReadoutState, s: int, ticks: float) -> blend.Changes:
    """Each candidate's forecast of signal s's change over so many of its ticks."""
    table, values, units, column = state.table, state.values, state.units, state.columns[s]
    row, whole, part = _row_of(ticks), max(ticks, 1.0), min(ticks, 1.0)  # straight up to one tick
    joint_row = min(_row_of(whole * column.interval / column.ticks), len(table) - 2.0)  # of steps
    each = (
        units[s, 0] * _weighted(table, row, values, s, STARTS[0], STARTS[1]),
        units[s, 1] * _weighted(table, row, values, s, STARTS[1], STARTS[2]),
        units[s, 2] * _weighted(table, row, values, s, STARTS[2], STARTS[3]),
        part * units[s, 3] * _weighted(table, joint_row, values, s, STARTS[3], STARTS[4]),
        part * analogues.change(state.analogues, s, whole),
        part * -state.features[s, FROM_MEAN],  # back to its mean
        ticks * state.features[s, SHORT_TREND] / SHORT_WINDOW,  # straight on
    )
    return packed(each)  # and persistence, in the last lane


@kernel(_nrt=False, inline="always")
def _weighted(table: Array, row: float, values: Array, s: int, start: int, end: int) -> float:
    below, total = int(row), repeat(table, 0.0)
    for k in range(start, end, width(table)):
        weights = load(table, below, k)
        if row != below:
            weights = weights + (load(table, below + 1, k) - weights) * (row - below)
        total = total + weights * load(values, s, k)
    return float(summed(total))
