"""One step of the Forecaster, compiled as a whole. `run` lists its stages.

To add a stage, give its state a field of Engine and a name in tables.py. One that needs every
column goes beside `_learn_across_signals`, which one thread runs ahead of the others, and hands
its results on through the ring of `cross_signal_predictions`. One that needs a single signal goes
into `_learn_signal`. The forecasts that are blended are the entries of `readout.changes`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, cast

import numba
import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import kernel, lean_kernel
from gvf_nexting.nexting.forecasting import (
    analogues,
    blend,
    features,
    intake,
    joint,
    learners,
    novelty,
    readout,
)
from gvf_nexting.nexting.forecasting.features import CROSS_SIGNAL, N_CROSS_SIGNAL, N_FEATURES
from gvf_nexting.nexting.forecasting.intake import HELD, RESTART
from gvf_nexting.nexting.forecasting.surprise import (
    SURPRISE,
    commanded_change,
    mark_restart,
    score_reading,
)
from gvf_nexting.nexting.td import dense
from gvf_nexting.nexting.td.simd import aligned_zeros

_stage = kernel(_nrt=False, no_cfunc_wrapper=True, no_cpython_wrapper=True, forceinline=True)
_entry_points: list[Callable[..., None]] = []  # `run` and `readout.answer`, once compiled


class ThreadShare(NamedTuple):
    """The part of each step that one thread takes."""

    joint: bool
    first: int  # of the signals whose own learners it runs
    last: int


class Engine(NamedTuple):
    share: ThreadShare
    readout: readout.ReadoutState
    joint: joint.JointLearner
    learners: tuple[learners.Learners, ...]
    histories: Array
    surprise: Array
    novelty: Array  # of each input
    ticks: Array  # of each column in this step
    cross_signal_predictions: Array  # (steps, signals, what joint.py tells each), in a ring
    work: Array


def new_engine(n_signals: int, wraps: Array, max_steps: float, n_groups: int | None) -> Engine:
    """`wraps` marks the angles among all columns; `max_steps` is the longest horizon."""
    bins = blend.bin_horizons(max_steps)
    return Engine(
        ThreadShare(True, 0, n_signals),
        readout.new_readout(n_signals, wraps, bins),
        joint.new_joint(n_signals, len(wraps), bins[-1], n_groups),
        tuple(learners.new_learners(config, bins[-1], n_signals) for config in learners.CONFIGS),
        np.zeros(n_signals, features.HISTORY),
        np.zeros(n_signals, SURPRISE),
        novelty.new_novelty(len(wraps) - n_signals),
        np.zeros(len(wraps), np.int64),
        np.zeros((1, n_signals, joint.UNIT + 1)),
        aligned_zeros((2, N_FEATURES), np.float32),
    )


def bind(engine: Engine) -> tuple[Callable[..., None], Callable[..., None]]:
    """`run` and `readout.answer` for this engine. Their arrays must be contiguous float64.

    They skip Numba's check of argument types, which takes longer than a step.
    """
    if not _entry_points:
        kind, whole = numba.typeof(engine), numba.int64
        vector, matrix, stack = (numba.types.Array(numba.float64, n, "C") for n in (1, 2, 3))
        _entry_points[:] = (
            cast(Any, run).compile((kind, matrix, whole, vector, stack, stack, matrix)),
            cast(Any, readout.answer).compile((kind[1], whole, whole, vector, matrix, matrix)),
        )
    ask = partial(_entry_points[1], engine.readout, 0, len(engine.histories))
    return partial(_entry_points[0], engine), ask


def set_learning(engine: Engine, learning: bool) -> None:
    for bank in (engine.joint.bank, engine.joint.basis, *(each.bank for each in engine.learners)):
        bank.step_size[0] = learning


def interrupt(engine: Engine) -> None:
    engine.readout.columns["interrupted"] = True
    dense.interrupt(engine.joint.bank)
    dense.interrupt(engine.joint.basis)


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
    share, ring = engine.share, engine.cross_signal_predictions
    for t in range(len(rows)):
        cross_signal = ring[(first_step + t) % len(ring)]
        _filter_readings(engine, rows[t])
        _weigh_commands(engine)
        if share.joint:
            _learn_across_signals(engine, first_step + t, cross_signal)
        for s in range(share.first, share.last):
            _update_surprise(engine, s, rows[t, s])
            _learn_signal(engine, s, cross_signal[s])
            if len(surprise):
                surprise[t, s] = engine.surprise[s].score
        expected = errors[t] if len(errors) else forecasts[t, :0]
        readout.answer(engine.readout, share.first, share.last, ahead, forecasts[t], expected)


@_stage
def _filter_readings(engine: Engine, row: Array) -> None:
    share = engine.share
    for c in range(len(row)):
        if share.joint or share.first <= c < share.last or c >= len(engine.histories):
            engine.ticks[c] = intake.filter_reading(engine.readout.columns[c], row[c])


@_stage
def _weigh_commands(engine: Engine) -> None:
    relative = first = 0.0
    for i in range(len(engine.novelty)):
        column = engine.readout.columns[len(engine.histories) + i]
        found = novelty.follow_command(engine.novelty[i], column)
        relative, first = max(relative, found[0]), max(first, found[1])
    engine.readout.novelty[0], engine.readout.novelty[1] = relative, first


@_stage
def _learn_across_signals(engine: Engine, step: int, cross_signal: Array) -> None:
    for c in range(len(engine.ticks)):
        # A silent input still holds, so its next reading is news like any other.
        restart = engine.ticks[c] == RESTART and c < len(engine.histories)
        joint.update_trends(engine.joint, c, engine.readout.columns[c], restart)
    joint.learn_groups(engine.joint, step, cross_signal)


@_stage
def _update_surprise(engine: Engine, s: int, reading: float) -> None:
    column, ticks, surprise = engine.readout.columns[s], engine.ticks[s], engine.surprise[s]
    commanded = commanded_change(engine.novelty, column)
    if ticks == RESTART:
        mark_restart(surprise, column.rescaled)
    elif ticks != HELD:
        score_reading(surprise, column.change, float(ticks), column.suspect, commanded)
    elif column.suspect and np.isfinite(reading):
        jump = intake.offset(column, column.reading, column.level)
        score_reading(surprise, jump, 1.0, column.suspect, commanded)


@_stage
def _learn_signal(engine: Engine, s: int, cross_signal: Array) -> None:
    """For each of the signal's ticks: its features, its GVFs, and the weights of their blend."""
    column, history, surprise = engine.readout.columns[s], engine.histories[s], engine.surprise[s]
    ticks, change, learning = engine.ticks[s], column.change, engine.joint.bank.step_size[0] > 0
    for k in range(N_CROSS_SIGNAL):
        engine.readout.features[s, CROSS_SIGNAL + k] = cross_signal[k]
    if ticks != HELD:
        for k in range(2 * joint.PAIRS):
            engine.readout.values[s, readout.STARTS[-2] + k] = cross_signal[N_CROSS_SIGNAL + k]
        engine.readout.units[s, learners.N_LEARNERS] = cross_signal[joint.UNIT]
    if ticks == RESTART:
        _restart_signal(engine, s, learning)
        ticks, change = 1, 0.0
    for tick in range(ticks if column.gate else 0):  # a constant has nothing to teach
        features.update_features(history, engine.readout.features[s], change / ticks)
        _learn_gvfs(engine, s)
        analogues.update(engine.readout.analogues, s, history.position, history.count)
        surprise.expected_change = readout.score_forecasts(
            engine.readout, s, history.position, tick == ticks - 1, learning
        )


@_stage
def _restart_signal(engine: Engine, s: int, learning: bool) -> None:
    """Signal s's next tick does not follow from its last."""
    column, bins = engine.readout.columns[s], engine.readout.horizon_bins[s]
    features.skip_gap(
        engine.histories[s], engine.readout.features[s], column.change, column.rescaled
    )
    for e in range(learners.N_LEARNERS):
        learners.cut_traces(engine.learners[e].bank, s)
    for b in range(len(bins)):
        blend.drop_pending(bins[b], column.rescaled and learning)


@_stage
def _learn_gvfs(engine: Engine, s: int) -> None:
    x, count, fault = (
        engine.readout.features[s],
        engine.histories[s].count,
        engine.surprise[s].fault,
    )
    for e in range(learners.N_LEARNERS):
        values = engine.readout.values[s, readout.STARTS[e] :]
        unit = learners.learn(engine.learners[e], s, x, count, fault, engine.work, values)
        engine.readout.units[s, e] = unit
