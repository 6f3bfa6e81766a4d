"""What the other signals and the inputs say of each signal's future.

GVFs of each signal are learned on the features of a whole group of neighbouring signals and of
every input. A few, at real discounts, become features of the signal's own learners. The others
are a basis, whose forecast joins the blend.
Groups have a bounded size, so the cost grows in step with the number of signals.
"""

from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array, Record
from gvf_nexting.common.jit import inline_kernel
from gvf_nexting.nexting.basis import spread_discounts
from gvf_nexting.nexting.forecasting.features import N_CROSS_SIGNAL
from gvf_nexting.nexting.forecasting.learners import familiarity
from gvf_nexting.nexting.readings import NEGLIGIBLE, in_units
from gvf_nexting.nexting.td import dense
from gvf_nexting.nexting.td.dense import Bank, forget, predictions, step
from gvf_nexting.nexting.td.gain import new_covariances, update_gain
from gvf_nexting.nexting.td.simd import whole_lines

_GROUP_SIZE = 32  # signals that inform each other; a signal's cost grows in step with it
DISCOUNTS = (0.0, 0.7, 0.92, 0.98)  # higher ones tell of a later future, and are noisier
PAIRS, MAX_TICKS = 8, 200.0  # of the basis, as in LearnerConfig
UNIT = N_CROSS_SIGNAL + 2 * PAIRS  # a signal is told its predictions, its GVFs, and last their unit
_WINDOWS = np.array([1.0, 4.0, 16.0, 64.0, 10_000.0])  # of each column's moving averages, in steps
_PER_COLUMN = len(_WINDOWS)
_MEMORY, _SCALE_MEMORY, _RIDGE, _LIMIT = 4000.0, 20_000.0, 30.0, 8.0  # as in LearnerConfig
_DIVERGED = 1e9  # predictions past this restart their group; no sum of clipped changes is near it


class JointLearner(NamedTuple):
    bank: Bank  # one learner for each group
    basis: Bank  # likewise
    covariances: Array
    trends: Array  # (columns, 3, windows): deviations from moving averages, mean squares, count
    standardised: Array  # (columns, windows)
    work: Array


def basis_discounts(max_steps: float) -> Array:
    return spread_discounts(min(max_steps, MAX_TICKS), PAIRS).astype(np.complex64)


def new_joint(
    n_signals: int, n_columns: int, max_steps: float, n_groups: int | None
) -> JointLearner:
    """A stored learner keeps its `n_groups`; a new one has as few as will do."""
    n_groups = n_groups or -(-n_signals // _GROUP_SIZE)
    size = -(-n_signals // n_groups)
    n_features = 1 + _PER_COLUMN * (size + n_columns - n_signals)
    padded = whole_lines(n_features, np.float32)
    return JointLearner(
        dense.allocate(n_features, size, DISCOUNTS, 1.0, count=n_groups),
        dense.allocate(
            n_features, size, basis_discounts(max_steps), 1.0, count=n_groups, bootstrap=0.8
        ),
        new_covariances(n_groups, padded, _RIDGE, np.float32),
        np.zeros((n_columns, 3, _PER_COLUMN)),
        np.zeros((n_columns, _PER_COLUMN), np.float32),
        np.zeros((3, padded), np.float32),
    )


@inline_kernel
def update_trends(joint: JointLearner, c: int, column: Record, restart: bool) -> None:
    """Bring column c's features up to date, on the clock of the rows."""
    trends, squares, count = joint.trends[c, 0], joint.trends[c, 1], joint.trends[c, 2]
    count[0] = 1.0 if column.rescaled else min(count[0] + 1, _SCALE_MEMORY)
    rate = joint.bank.step_size[0] / count[0]
    for k in range(_PER_COLUMN):
        trend = trends[k] * (1 - 1 / min(_WINDOWS[k], count[0])) + column.change
        is_lost = column.rescaled or (restart and k < _PER_COLUMN - 1)
        trends[k] = 0.0 if is_lost or abs(trend) < NEGLIGIBLE else trend
        squares[k] += rate * (trends[k] ** 2 + NEGLIGIBLE**2 - squares[k])
        joint.standardised[c, k] = in_units(trends[k], squares[k], _LIMIT)


@inline_kernel
def learn_groups(joint: JointLearner, turn: int, out: Array) -> None:
    """Learn from this row, and write what each signal is told to `out`."""
    bank, n_signals, n_columns = joint.bank, len(out), len(joint.trends)
    shared, gain, changes = joint.work[0], joint.work[1], joint.work[2]
    size, n = bank.n_cumulants, bank.gain.shape[1]
    shared[0] = 1.0
    for group in range(len(bank.gain)):
        first = min(group * size, n_signals - size)  # the last group may overlap the one before
        for member in range(size + n_columns - n_signals):
            c = first + member if member < size else n_signals + member - size
            changes[member] = joint.standardised[c, 0]
            for k in range(_PER_COLUMN):
                shared[1 + _PER_COLUMN * member + k] = joint.standardised[c, k]
        covariance, leverage = joint.covariances[group], 0.0
        if bank.step_size[0]:
            # The first rows were standardised by rough guesses, so they are forgotten sooner.
            memory = min(100 + joint.trends[first, 2, 0] / 2, _MEMORY)
            leverage = update_gain(covariance, shared, gain, 1.0, memory, _RIDGE, turn)
        else:
            for i in range(n):
                gain[i] = 0.0
        step(bank, group, shared[:n], gain[:n], changes[:size])
        step(joint.basis, group, shared[:n], gain[:n], changes[:size])
        values, gvfs, total = predictions(bank, group), predictions(joint.basis, group), 0.0
        confidence = familiarity(leverage)
        for member in range(size):
            told, unit = out[first + member], np.sqrt(joint.trends[first + member, 1, 0])
            for k in range(N_CROSS_SIGNAL):
                told[k] = unit * values[N_CROSS_SIGNAL * member + k]
                total += abs(values[N_CROSS_SIGNAL * member + k])
            for k in range(PAIRS):
                gvf = gvfs[PAIRS * member + k]
                told[N_CROSS_SIGNAL + 2 * k], told[N_CROSS_SIGNAL + 2 * k + 1] = gvf.real, gvf.imag
                total += abs(gvf.real) + abs(gvf.imag)
            told[UNIT] = unit * confidence
        if not total < _DIVERGED:
            forget(bank, group)
            forget(joint.basis, group)
            for member in range(size):
                for k in range(UNIT + 1):
                    out[first + member, k] = 0.0
