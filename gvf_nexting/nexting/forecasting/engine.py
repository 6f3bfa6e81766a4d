"""One step of the Forecaster, compiled as a whole.

readings -> intake -> joint -> features -> learners -> readout -> blend -> forecasts
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, cast

import numba
import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import inline_kernel, lean_kernel
from gvf_nexting.nexting.forecasting.blend import (
    N_LEARNERS,
    PERSISTENCE,
    abandon,
    blended,
    expected_error,
    is_due,
    keep,
    ladder,
    new_rungs,
    score,
)
from gvf_nexting.nexting.forecasting.features import (
    HINTS,
    HISTORY,
    N_FEATURES,
    N_HINTS,
    describe,
    skip,
)
from gvf_nexting.nexting.forecasting.intake import (
    HELD,
    RESTART,
    admit,
    new_columns,
    offset,
    present_level,
)
from gvf_nexting.nexting.forecasting.joint import Joint, hint, new_joint, observe
from gvf_nexting.nexting.forecasting.learners import (
    TEMPOS,
    Learners,
    cut_traces,
    learn,
    new_learners,
)
from gvf_nexting.nexting.forecasting.readout import STARTS, read, row_of, tabulate
from gvf_nexting.nexting.forecasting.surprise import WATCH, notice, notice_restart
from gvf_nexting.nexting.td import dense
from gvf_nexting.nexting.td.simd import aligned_zeros

_entry_points: list[Callable[..., None]] = []  # `run` and `answer`, once compiled


class Beliefs(NamedTuple):
    """All that is needed to answer a question."""

    table: Array  # the basis's weights, by horizon
    places: Array  # of the table's rows on the ladder of rungs
    columns: Array
    values: Array  # (signals, GVFs)
    units: Array  # (signals, learners)
    rungs: Array  # (signals, rungs)


class Share(NamedTuple):
    """The part of each step that one thread takes."""

    joint: bool
    first: int  # of the signals whose own learners it runs
    last: int


class Engine(NamedTuple):
    share: Share
    beliefs: Beliefs
    joint: Joint
    learners: tuple[Learners, ...]
    features: Array  # (signals, features)
    histories: Array
    watches: Array
    ticks: Array  # of each column in this step
    hints: Array  # (steps, signals, hints), in a ring
    work: Array


def new_engine(n_signals: int, wraps: Array, reach: float) -> Engine:
    """`wraps` marks the angles among all columns; `reach` is the longest horizon in steps."""
    rungs = ladder(reach)
    beliefs = Beliefs(
        *tabulate(rungs),
        new_columns(wraps),
        aligned_zeros((n_signals, STARTS[-1]), np.float32),
        np.zeros((n_signals, N_LEARNERS)),
        new_rungs(n_signals, rungs),
    )
    return Engine(
        Share(True, 0, n_signals),
        beliefs,
        new_joint(n_signals, len(wraps)),
        tuple(new_learners(tempo, rungs[-1], n_signals) for tempo in TEMPOS),
        np.zeros((n_signals, N_FEATURES)),
        np.zeros(n_signals, HISTORY),
        np.zeros(n_signals, WATCH),
        np.zeros(len(wraps), np.int64),
        np.zeros((1, n_signals, N_HINTS)),
        aligned_zeros((2, N_FEATURES), np.float32),
    )


def bind(engine: Engine) -> tuple[Callable[..., None], Callable[..., None]]:
    """`run` and `answer` for this engine. Their arrays must be contiguous and of float64.

    They skip Numba's check of argument types, which takes longer than a step.
    """
    if not _entry_points:
        kind = numba.typeof(engine)
        vector, matrix, stack = (numba.types.Array(numba.float64, n, "C") for n in (1, 2, 3))
        _entry_points[:] = (
            cast(Any, run).compile((kind, matrix, numba.int64, vector, stack, stack, matrix)),
            cast(Any, answer).compile((kind[1], numba.int64, numba.int64, vector, matrix, matrix)),
        )
    ask = partial(_entry_points[1], engine.beliefs, 0, len(engine.features))
    return partial(_entry_points[0], engine), ask


def set_learning(engine: Engine, learning: bool) -> None:
    for bank in (engine.joint.bank, *(learners.bank for learners in engine.learners)):
        dense.set_step_size(bank, float(learning))


def interrupt(engine: Engine) -> None:
    engine.beliefs.columns["broken"] = True
    dense.interrupt(engine.joint.bank)


def skill(beliefs: Beliefs, ahead: Array) -> Array:
    """(horizons, signals): the blend's loss over persistence's; NaN until it has been scored."""
    columns, rungs = beliefs.columns[: len(beliefs.rungs)], beliefs.rungs
    ticks = np.outer(ahead, columns["ticks"] / columns["interval"])
    place = np.interp(np.log(ticks), np.log(rungs["ticks"][0]), np.arange(rungs.shape[1]))
    with np.errstate(invalid="ignore"):
        ratios = rungs["blended_loss"] / rungs["loss"][..., PERSISTENCE]
    return np.asarray(ratios[np.arange(len(rungs)), np.rint(place).astype(int)])


@lean_kernel
def run(
    engine: Engine,
    rows: Array,
    first_step: int,
    ahead: Array,
    forecasts: Array,
    errors: Array,
    surprise: Array,
) -> None:
    """Learn from each row and answer after it. `errors` and `surprise` may have no steps."""
    beliefs, columns, n_signals = engine.beliefs, engine.beliefs.columns, len(engine.features)
    learning = engine.joint.bank.step_size[0] > 0
    runs_joint, first, last = engine.share
    for t in range(len(rows)):
        hints = engine.hints[(first_step + t) % len(engine.hints)]
        for c in range(len(columns)) if runs_joint else range(first, last):
            engine.ticks[c] = admit(columns[c], rows[t, c])
        if runs_joint:
            for c in range(len(columns)):
                # A silent input still holds, so its next reading is news like any other.
                observe(engine.joint, c, columns[c], engine.ticks[c] == RESTART and c < n_signals)
            hint(engine.joint, first_step + t, hints)

        for s in range(first, last):
            column, ticks, watch = columns[s], engine.ticks[s], engine.watches[s]
            history, features, change = engine.histories[s], engine.features[s], column.change
            for k in range(N_HINTS):
                features[HINTS + k] = hints[s, k]
            if ticks == RESTART:
                skip(history, features, change, column.rescaled)
                _start_over(engine.learners, beliefs.rungs[s], s, column.rescaled and learning)
                notice_restart(watch, column.rescaled)
                ticks, change = 1, 0.0
            elif ticks != HELD:
                notice(watch, change, float(ticks), column.suspect)
            elif column.suspect and np.isfinite(rows[t, s]):
                notice(watch, offset(column, column.reading, column.level), 1.0, column.suspect)
            for tick in range(ticks if column.gate else 0):  # a constant has nothing to teach
                describe(history, features, change / ticks)
                for e in range(N_LEARNERS):
                    values = beliefs.values[s, STARTS[e] :]
                    beliefs.units[s, e] = learn(
                        engine.learners[e],
                        s,
                        features,
                        history.count,
                        watch.doubt,
                        engine.work,
                        values,
                    )
                is_read = tick == ticks - 1
                watch.expected_change = _review(beliefs, s, history.position, is_read, learning)
            if len(surprise):
                surprise[t, s] = watch.surprise

        expected = errors[t] if len(errors) else forecasts[t, :0]
        answer(beliefs, first, last, ahead, forecasts[t], expected)


@lean_kernel
def answer(
    beliefs: Beliefs, first: int, last: int, ahead: Array, forecasts: Array, errors: Array
) -> None:
    """Forecasts at these numbers of steps ahead, and the expected errors that there is room for."""
    for s in range(first, last):
        column, rungs = beliefs.columns[s], beliefs.rungs[s]
        level, ticks_per_step = present_level(column), column.ticks / column.interval
        for h in range(len(ahead)):
            row = row_of(min((ahead[h] + column.age) * ticks_per_step, rungs[-1].ticks))
            place = beliefs.places[int(row + 0.5)]
            r = min(int(place), len(rungs) - 2)
            changes = read(beliefs.table, row, beliefs.values, beliefs.units, s)
            change = blended(rungs[r], rungs[r + 1], place - r, changes)
            forecasts[h, s] = offset(column, level + change, 0.0)
            if h < len(errors):
                error = expected_error(rungs[r], rungs[r + 1], place - r)
                errors[h, s] = np.nan if np.isnan(level) else error


@inline_kernel
def _review(beliefs: Beliefs, s: int, position: float, is_read: bool, learning: bool) -> float:
    """Score the forecasts that are due and keep new ones. Returns the next tick's change."""
    rungs, next_change = beliefs.rungs[s], 0.0
    for r in range(len(rungs)):
        rung, lower = rungs[r], rungs[max(r - 1, 0)]
        if is_due(rung, lower):
            if is_read:
                score(rung, lower, position, learning)
            row = row_of(float(rung.ticks))
            change = keep(
                rung, position, read(beliefs.table, row, beliefs.values, beliefs.units, s)
            )
            next_change = change if r == 0 else next_change
    return next_change


@inline_kernel
def _start_over(learners: tuple[Learners, ...], rungs: Array, s: int, rescaled: bool) -> None:
    """Signal s's next tick does not follow from its last."""
    for e in range(N_LEARNERS):
        cut_traces(learners[e].bank, s)
    for r in range(len(rungs)):
        abandon(rungs[r], rescaled)
