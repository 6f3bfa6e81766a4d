"""One step of the Forecaster, compiled as a whole.

readings -> intake -> joint -> features -> learners -> readout -> blend -> forecasts
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, cast

import numba
import numpy as np

from gvf_nexting.nexting import td
from gvf_nexting.nexting.forecasting.blend import (
    N_LEARNERS,
    PERSISTENCE,
    abandon,
    keep,
    ladder,
    new_rungs,
    score,
)
from gvf_nexting.nexting.forecasting.features import HISTORY, N_FEATURES, describe, rescale, skip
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
    basis_of,
    cut_traces,
    learn,
    new_learners,
)
from gvf_nexting.nexting.forecasting.parts import part
from gvf_nexting.nexting.forecasting.readout import STARTS, read, row_of, tabulate
from gvf_nexting.nexting.forecasting.surprise import WATCH, notice
from gvf_nexting.nexting.lanes import Array, aligned_zeros
from gvf_nexting.nexting.td import lean_kernel, set_step_size


class Beliefs(NamedTuple):
    """All that is needed to answer a question."""

    table: Array
    places: Array
    columns: Array
    values: Array  # (signals, GVFs)
    units: Array  # (signals, learners)
    rungs: Array  # (signals, rungs)


class Engine(NamedTuple):
    beliefs: Beliefs
    joint: Joint
    learners: tuple[Learners, ...]
    features: Array  # (signals, features)
    histories: Array
    watches: Array
    ticks: Array
    work: Array


def new_engine(n_signals: int, wraps: Array, reach: float) -> Engine:
    """`wraps` marks the angles among all columns; `reach` is the longest horizon in steps."""
    rungs = ladder(reach)
    bases = [basis_of(tempo, rungs[-1]) for tempo in TEMPOS]
    beliefs = Beliefs(
        *tabulate(bases, rungs),
        new_columns(wraps),
        aligned_zeros((n_signals, STARTS[-1]), np.float32),
        np.zeros((n_signals, N_LEARNERS)),
        new_rungs(n_signals, reach),
    )
    return Engine(
        beliefs,
        new_joint(n_signals, len(wraps)),
        tuple(new_learners(*pair, n_signals) for pair in zip(TEMPOS, bases, strict=True)),
        np.zeros((n_signals, N_FEATURES)),
        np.zeros(n_signals, HISTORY),
        np.zeros(n_signals, WATCH),
        np.zeros(len(wraps), np.int64),
        aligned_zeros((2, N_FEATURES), np.float32),
    )


def bind(engine: Engine) -> tuple[Callable[..., None], Callable[..., None]]:
    """`run` and `answer` for this engine. Their arrays must be contiguous and of float64.

    They skip Numba's check of argument types, which takes longer than a step.
    """
    run_compiled, answer_compiled = _compiled(numba.typeof(engine))
    return partial(run_compiled, engine), partial(answer_compiled, engine.beliefs)


@cache
def _compiled(engine: Any) -> tuple[Callable[..., None], Callable[..., None]]:
    vector, matrix, stack = (numba.types.Array(numba.float64, n, "C") for n in (1, 2, 3))
    return (
        cast(Any, run).compile((engine, matrix, numba.int64, vector, stack, stack, matrix)),
        cast(Any, answer).compile((engine[0], vector, matrix, matrix)),
    )


def set_learning(engine: Engine, learning: bool) -> None:
    for each in (engine.joint, *engine.learners):
        set_step_size(each.bank, float(learning))


def interrupt(engine: Engine) -> None:
    engine.beliefs.columns["broken"] = True
    td.interrupt(engine.joint.bank)


def skill(beliefs: Beliefs, ahead: Array) -> Array:
    """(horizons, signals): the blend's loss over persistence's; NaN until it has been scored."""
    columns, rungs = beliefs.columns[: len(beliefs.rungs)], beliefs.rungs
    ticks = np.outer(ahead, columns["ticks"] / columns["interval"])
    place = np.interp(np.log(ticks), np.log(rungs["ticks"][0]), np.arange(rungs.shape[1]))
    nearest = rungs[["blended_loss", "loss"]][np.arange(len(rungs)), np.rint(place).astype(int)]
    with np.errstate(invalid="ignore"):
        return np.asarray(nearest["blended_loss"] / nearest["loss"][..., PERSISTENCE])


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
    for t in range(len(rows)):
        for c in range(len(columns)):
            column = columns[c]
            engine.ticks[c] = admit(column, rows[t, c])
            observe(engine.joint, c, column.change, engine.ticks[c] == RESTART, column.rescaled)
        hint(engine.joint, first_step + t, engine.features)
        for s in range(n_signals):
            column, ticks, watch = columns[s], engine.ticks[s], engine.watches[s]
            history, features, rungs = engine.histories[s], engine.features[s], beliefs.rungs[s]
            if ticks == HELD:
                if column.suspect and np.isfinite(rows[t, s]):
                    notice(
                        watch,
                        offset(column, column.reading, column.level),
                        ticks + 1,
                        not column.suspect,
                    )
                continue
            if ticks == RESTART or column.rescaled:
                skip(features, column.change)
                if column.rescaled:
                    rescale(history, features)
                    watch.count = 0.0
                for e in range(N_LEARNERS):
                    cut_traces(engine.learners[e].bank, s)
                for r in range(len(rungs)):
                    abandon(rungs[r], column.rescaled)
                ticks, change = 1, 0.0
            else:
                notice(watch, column.change, ticks, not column.suspect)
                change = column.change / ticks
            for to_go in range(ticks - 1, -1, -1):
                describe(history, features, change)
                for e in range(N_LEARNERS):
                    values = beliefs.values[s, STARTS[e] :]
                    beliefs.units[s, e] = learn(
                        engine.learners[e], s, features, history.count, engine.work, values
                    )
                expected = _review(
                    beliefs, s, history.position, to_go == 0, engine.joint.bank.step_size[0] > 0
                )
                watch.expected_change = expected
        answer(beliefs, ahead, forecasts[t], errors[t] if len(errors) else forecasts[t, :0])
        if len(surprise):
            for s in range(n_signals):
                surprise[t, s] = engine.watches[s].surprise


@part
def _review(beliefs: Beliefs, s: int, position: float, is_read: bool, learning: bool) -> float:
    """Score the forecasts that are due and keep new ones. Returns the next tick's change."""
    rungs, next_change = beliefs.rungs[s], 0.0
    for r in range(len(rungs)):
        rung = rungs[r]
        if r and not rung.scored:  # until there is evidence, errors spread like a random walk
            rung.error = rungs[r - 1].error * np.sqrt(rung.ticks / rungs[r - 1].ticks)
        rung.wait -= 1
        if rung.wait <= 0:
            if is_read:
                score(rung, position, learning)
            changes = read(
                beliefs.table, row_of(float(rung.ticks)), beliefs.values, beliefs.units, s
            )
            blended = keep(rung, position, changes)
            if r == 0:
                next_change = blended
    return next_change


@lean_kernel
def answer(beliefs: Beliefs, ahead: Array, forecasts: Array, errors: Array) -> None:
    """Forecasts at these numbers of steps ahead; their expected errors too, if there is room."""
    for s in range(len(beliefs.values)):
        column, rungs = beliefs.columns[s], beliefs.rungs[s]
        level, per_step = present_level(column), column.ticks / column.interval
        for h in range(len(ahead)):
            row = row_of(min((ahead[h] + column.age) * per_step, rungs[-1].ticks))
            place = beliefs.places[int(row + 0.5)]
            r = min(int(place), len(rungs) - 2)
            below, above, share = rungs[r], rungs[r + 1], place - r
            changes, forecast = read(beliefs.table, row, beliefs.values, beliefs.units, s), level
            for e in range(N_LEARNERS):
                forecast += changes[e] * ((1 - share) * below.weights[e] + share * above.weights[e])
            forecasts[h, s] = offset(column, forecast, 0.0)
            if h < len(errors):
                low, high = below.calibration * below.error, above.calibration * above.error
                errors[h, s] = low ** (1 - share) * high**share + 0 * level
