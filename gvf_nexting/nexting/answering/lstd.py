"""Least-squares TD for one question that ends or holds a command, on a few features of its own.

The features are a curve over each estimated time of arrival and over the gap, and some of the
shared features, both as they are and fading as the ending nears. With a command held, a step's
target is the value of the next features had the command not changed, and a change shortens the
trace. The true values leave no expected TD error on any path, so no importance ratios are needed.
"""

from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array, Record
from gvf_nexting.common.jit import inner_kernel, lean_kernel
from gvf_nexting.nexting.answering.features import SHORTEST_MEMORY, QuestionFeatures
from gvf_nexting.nexting.answering.tables import N_ESTIMATES

_PERIOD = 64  # steps between solutions; higher is cheaper, and slower to learn
_SHARED = 32  # the most features taken from other signals; the cost grows with its square
_MEMORY = 500.0  # in sums; higher is more exact, and slower to adapt
_CURVE_RIDGE, _SHARED_RIDGE = 0.1, 3.0  # in sums; higher is safer early, and learns more slowly
_TRACE_DECAY = 0.9  # at a change of command; higher leans less on its own answers, and is noisier
_PIECES = 10  # of the curve over a time of arrival
_GAPS = (0.0, 0.03, 0.1, 0.3, 1.0, 3.0)  # the corners of the curve over the gap
_OWN = 2 + N_ESTIMATES * _PIECES + len(_GAPS) - 1  # with a bias, and whether it has just ended

# The rows of Lstd.vectors
_WEIGHTS, _TARGETS, _TRACE, _LAST, _NOW, _UNCHANGED = range(6)
_CLOCK = np.dtype([("steps", int), ("weight", float), ("is_solved", bool)], align=True)


class Lstd(NamedTuple):
    """The weights solve (matrix + ridge) · weights = targets."""

    matrix: Array
    vectors: Array
    clock: Array  # one element
    picks: Array  # the shared features that it uses,
    scales: Array  # what brings each to unit size,
    is_command: Array  # and whether it is held
    corners: Array  # of the curve over a time of arrival, in steps


def new_lstd(terms: Record, shared: QuestionFeatures, is_own: Array, commands: Array) -> Lstd:
    """It takes the level and trends of its own signals, and as many others as there is room for."""
    columns = np.argsort(~is_own, kind="stable")
    wanted = [(c, k) for c in columns[: is_own.sum()] for k in range(shared.depths[c])]
    others = [(c, k) for k in (0, 1) for c in columns[is_own.sum() :] if k < shared.depths[c]]
    wanted = [(c, k) for c, k in wanted if not (k and commands[c])] + others[:_SHARED]
    column, depth = np.transpose(wanted)
    n = _OWN + 2 * len(wanted) if terms["ends"] else 1 + len(wanted)
    return Lstd(
        matrix=np.zeros((n, n)),
        vectors=np.zeros((_UNCHANGED + 1, n)),
        clock=np.zeros(1, _CLOCK),
        picks=shared.firsts[column] + depth,
        scales=1 / shared.shares[column],
        is_command=commands[column],
        corners=np.append(0, np.geomspace(2, max(4, 1 / (1 - terms["gamma"])), _PIECES)),
    )


def run(state: Lstd, terms: Array, features: Array, learning: bool, steps: Array) -> None:
    """Fill in `steps["lstd"]`. `terms` has one element."""
    done = 0
    while done < len(steps):
        done, is_due = _accumulate(state, terms, features, learning, steps, done)
        if is_due:
            _solve(state, steps[done - 1])


def drop_trace(state: Lstd) -> None:
    state.vectors[_TRACE] = 0.0


def _solve(state: Lstd, step: Record) -> None:
    n, n_shared = len(state.matrix), state.picks.size
    ridge = np.full(n, _CURVE_RIDGE)
    if n > 1 + n_shared:
        ridge[_OWN:] = _SHARED_RIDGE
    ridge[:2] = 0.0, 1e-3  # a free bias makes offsets cancel
    # Short traces shrink the matrix, and the ridge must shrink with it.
    ridge *= step["duration"] * state.matrix[0, 0] / state.clock["weight"][0]
    state.vectors[_WEIGHTS] = np.linalg.solve(
        state.matrix + np.diag(ridge), state.vectors[_TARGETS]
    )
    state.clock["is_solved"] = True


@lean_kernel
def _accumulate(
    state: Lstd, terms: Array, features: Array, learning: bool, steps: Array, start: int
) -> tuple[int, bool]:
    """Returns where it stopped, and whether that is because the weights are due to be solved."""
    clock, vectors, matrix = state.clock[0], state.vectors, state.matrix
    trace, last, now, unchanged = (
        vectors[_TRACE],
        vectors[_LAST],
        vectors[_NOW],
        vectors[_UNCHANGED],
    )
    for t in range(start, len(steps)):
        step = steps[t]
        if np.isnan(step.baseline):
            continue
        for which in range(2):
            x = vectors[_NOW + which]
            _encode(state, terms[0], features[t], step, which, x)
            value = 0.0
            for i in range(x.size):
                value += vectors[_WEIGHTS, i] * x[i]
            if clock.is_solved:
                step.lstd[which] = min(max(value, terms[0].low), terms[0].high)

        # Forgetting goes by the step that a return began at, so it fades the trace too.
        fading = 1 - 1 / max(SHORTEST_MEMORY, _MEMORY * step.duration)
        is_learning = learning and trace[0] > 0
        if is_learning:
            clock.steps += 1
            clock.weight = fading * (clock.weight + 1)
            for j in range(now.size):
                last[j] -= step.discount * unchanged[j]
            for i in range(now.size):
                along = trace[i]
                vectors[_TARGETS, i] = fading * (vectors[_TARGETS, i] + along * step.cumulant)
                for j in range(now.size):
                    matrix[i, j] = fading * (matrix[i, j] + along * last[j])
        carry = fading * step.discount * (_TRACE_DECAY if step.command_changed else 1.0)
        for i in range(now.size):
            trace[i] = now[i] + (carry * trace[i] if abs(trace[i]) > 1e-100 else 0.0)
            last[i] = now[i]
        if is_learning and clock.steps % _PERIOD == 0 and not step.is_untried:
            return t + 1, True
    return len(steps), False


@inner_kernel
def _encode(state: Lstd, terms: Record, shared: Array, step: Record, which: int, x: Array) -> None:
    """The features as they are (`which` is 0), or with the commands of the last step (1)."""
    x[0], n = 1.0, state.picks.size
    for i in range(n):
        is_old = which and state.is_command[i]
        x[-1 - i] = (
            state.vectors[_LAST, -1 - i] if is_old else shared[state.picks[i]] * state.scales[i]
        )
    if not terms.ends:
        return
    x[1], horizon, corners, farness = step.ended, 1 / (1 - terms.gamma), state.corners, 0.0
    for k in range(N_ESTIMATES):
        wait = -horizon * np.expm1(-step.arrivals[which, k] / horizon)  # as a discount counts it
        farness += wait / (wait + step.duration) / N_ESTIMATES
        for piece in range(_PIECES):
            x[2 + k * _PIECES + piece] = _ramp(wait, corners[piece], corners[piece + 1])
    for piece in range(len(_GAPS) - 1):
        x[_OWN - 1 - piece] = _ramp(step.gap, _GAPS[piece], _GAPS[piece + 1])
    for i in range(n):
        x[_OWN + i] = 2 * farness * x[-1 - i]


@inner_kernel
def _ramp(value: float, start: float, end: float) -> float:
    return min(max((value - start) / (end - start), 0.0), 1.0)
