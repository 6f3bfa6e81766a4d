"""Transitions inferred from values, by solving the Bellman equations of all goals for p:

    Q(s, g, a) = R(s, a) + Σ_c p(c | s, a) V(c, g)

Every function here is pure: values and rewards in, probabilities out.
"""

import numpy as np

from gvf_nexting.common.arrays import Floats, Indices
from gvf_nexting.common.jit import FAST_MATH, kernel

_EXPLAINED = 1e-12  # a relative error in the equations that rounding alone accounts for
_NEGLIGIBLE = 1e-7  # a probability that rounding alone accounts for
_TIE_BREAK = 1e-5  # the weight of distance beside the equations: small, yet far above rounding


def infer_transition(
    q: Floats, reward: float, values: Floats, nearness: Floats
) -> tuple[Indices, Floats]:
    """The successors of one state-action pair, and their probabilities.

    `q[g]` is the pair's value for goal g and `values[g, c]` is V(c, g), where every state is a
    goal with V(c, c) = 0 and all rewards are negative. Two distributions can give the same value
    to every goal: on an open grid, half north and half east is worth half staying and half
    north-east. The one whose states have the greatest `nearness` is then taken.
    """
    witness = q.argmax()
    if q[witness] == reward:  # nothing is left to pay, so the action always arrives there
        return np.array([witness]), np.ones(1)

    steps_away = np.maximum(nearness, q) / reward
    order = np.argsort(steps_away, kind="stable")
    zeros, size, error = np.zeros(len(q) + 1), 1, np.inf
    while error > _EXPLAINED and size < len(order):
        size += 1 + size // 4
        states = order[:size]
        # Rounding is relative, so dividing by q gives each equation the same noise.
        misfits = np.ascontiguousarray((values.T[states] - (q - reward)) / q)
        p, error = fit_mixture(misfits, zeros[1:])

    if np.count_nonzero(p <= _NEGLIGIBLE) > 1:  # those left out may explain the values as well
        cost = _TIE_BREAK * np.minimum(steps_away[states], 8) ** 2
        near = fit_mixture(np.column_stack([misfits, cost]), zeros)[0] > _NEGLIGIBLE
        if (p[~near] > _NEGLIGIBLE).any():
            near_p, error = fit_mixture(misfits[near], zeros[1:])
            if error <= _EXPLAINED:
                states, p = states[near], near_p
    kept = p > _NEGLIGIBLE
    return states[kept], p[kept] / p[kept].sum()


@kernel
def fit_mixture(values: Floats, target: Floats) -> tuple[Floats, float]:
    """The distribution p that brings Σ_c p[c] values[c, g] closest to target[g], and the RMS error.

    With x ≥ 0 minimising |Σ_c x[c] (values[c] − target)|² + (Σ_c x[c] − 1)², p is x / Σ x.
    """
    n_candidates, n_goals = values.shape
    columns = np.empty((n_candidates, n_goals + 1))
    closest = np.inf
    for c in range(n_candidates):
        for g in range(n_goals):
            columns[c, g] = values[c, g] - target[g]
        columns[c, n_goals] = 0.0
        closest = min(closest, np.sqrt(_dot(columns[c], columns[c])))
    for c in range(n_candidates):  # any weight on the sum gives the same p; this one is in scale
        columns[c, n_goals] = closest if closest > 0 else 1.0
    wanted = np.zeros(n_goals + 1)
    wanted[n_goals] = columns[0, n_goals]

    p = _nonnegative_least_squares(columns, wanted)
    total = 0.0
    for c in range(n_candidates):
        total += p[c]
    for c in range(n_candidates):
        p[c] /= total
        _subtract(wanted, p[c], columns[c])
    return p, np.sqrt(_dot(wanted, wanted) / n_goals)


@kernel
def _nonnegative_least_squares(columns: Floats, wanted: Floats) -> Floats:
    """The x ≥ 0 that minimises |Σ_c x[c] columns[c] − wanted|, by Lawson and Hanson's method."""
    n, length = columns.shape
    most = min(n, length)
    x, trial = np.zeros(n), np.zeros(most)
    active = np.zeros(most, np.int64)
    basis, triangle = np.zeros((most, length)), np.zeros((most, most))  # QR of the active columns
    residual = wanted.copy()
    size = factored = int(np.int64(0))  # Numba would compile the callees again for a literal 0
    for _ in range(4 * n):
        entering = _best_aligned(columns, residual, x)
        if entering < 0 or size == most or _dot(residual, residual) < 1e-28 * _dot(wanted, wanted):
            break
        active[size] = entering
        size += 1
        while True:
            for k in range(factored, size):
                _orthogonalise(columns[active[k]], basis, triangle, k)
            for k in range(size - 1, -1, -1):
                known = _dot(triangle[k, k + 1 : size], trial[k + 1 : size])
                trial[k] = (_dot(basis[k], wanted) - known) / triangle[k, k]
            if x[entering] == 0 and active[size - 1] == entering and not trial[size - 1] > 0:
                return x  # only rounding made it look useful
            factored = _advance(x, trial, active, size)
            if factored == size:
                break
            size -= 1
        for g in range(length):
            residual[g] = wanted[g]
        for _ in range(2):  # twice, because the first pass leaves rounding behind
            for k in range(size):
                _subtract(residual, _dot(basis[k], residual), basis[k])
    return x


@kernel
def _best_aligned(columns: Floats, residual: Floats, x: Floats) -> int:
    """The unused column that points most nearly along the residual, or −1 if none does."""
    best, alignment = -1, 1e-13 * np.sqrt(_dot(residual, residual))
    for c in range(len(x)):
        if x[c] == 0:
            along = _dot(columns[c], residual) / np.sqrt(_dot(columns[c], columns[c]))
            if along > alignment:
                best, alignment = c, along
    return best


@kernel
def _orthogonalise(column: Floats, basis: Floats, triangle: Floats, k: int) -> None:
    """Make `column` the k-th of a QR factorisation, by Gram-Schmidt applied twice."""
    for g in range(len(column)):
        basis[k, g] = column[g]
    for j in range(k):
        triangle[j, k] = 0.0
    for _ in range(2):
        for j in range(k):
            overlap = _dot(basis[j], basis[k])
            triangle[j, k] += overlap
            _subtract(basis[k], overlap, basis[j])
    triangle[k, k] = np.sqrt(_dot(basis[k], basis[k]))
    for g in range(len(column)):
        basis[k, g] /= triangle[k, k]


@kernel
def _advance(x: Floats, trial: Floats, active: Indices, size: int) -> int:
    """Move x towards `trial` until an entry reaches zero, and drop that one from `active`.

    Returns the place of the dropped entry, or `size` if x went all the way.
    """
    step, blocking = 1.0, -1
    for k in range(size):
        if trial[k] <= 0 and x[active[k]] <= step * (x[active[k]] - trial[k]):
            step, blocking = x[active[k]] / (x[active[k]] - trial[k]), k
    for k in range(size):
        x[active[k]] = max((1 - step) * x[active[k]] + step * trial[k], 1e-300)
    if blocking < 0:
        return size
    x[active[blocking]] = 0.0
    for k in range(blocking, size - 1):
        active[k] = active[k + 1]
    return blocking


@kernel(fastmath=FAST_MATH)
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel(fastmath=FAST_MATH)
def _subtract(a: Floats, factor: float, b: Floats) -> None:
    for i in range(len(a)):
        a[i] -= factor * b[i]
