"""Transitions inferred from values, by solving the Bellman equations of all goals for p:

    Q(s, g, a) = R(s, a) + Σ_c p(c | s, a) V(c, g)

Every function here is pure: values and rewards in, probabilities out.
"""

import math

import numpy as np
from scipy.optimize import nnls

from gvf_nexting.common.arrays import Floats, Indices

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
    size, error = 1, np.inf
    while error > _EXPLAINED and size < len(order):
        size += 1 + size // 4
        states = order[:size]
        # Rounding is relative, so dividing by q gives each equation the same noise.
        misfits = (values.T[states] - (q - reward)) / q
        p, error = fit_mixture(misfits)

    if np.count_nonzero(p <= _NEGLIGIBLE) > 1:  # those left out may explain the values as well
        cost = _TIE_BREAK * np.minimum(steps_away[states], 8) ** 2
        near = fit_mixture(np.column_stack([misfits, cost]))[0] > _NEGLIGIBLE
        if (p[~near] > _NEGLIGIBLE).any():
            near_p, error = fit_mixture(misfits[near])
            if error <= _EXPLAINED:
                states, p = states[near], near_p
    kept = p > _NEGLIGIBLE
    return states[kept], p[kept] / p[kept].sum()


def fit_mixture(misfits: Floats) -> tuple[Floats, float]:
    """The distribution p that brings Σ_c p[c] misfits[c, g] closest to zero, and the RMS error.

    With x ≥ 0 minimising |Σ_c x[c] misfits[c]|² + w² (Σ_c x[c] − 1)², p is x / Σ x for any w.
    """
    n_candidates, n_goals = misfits.shape
    weight = math.sqrt(np.einsum("cg,cg->c", misfits, misfits).min()) or 1.0  # one that is in scale
    system, wanted = np.full((n_goals + 1, n_candidates), weight), np.zeros(n_goals + 1)
    system[:-1], wanted[-1] = misfits.T, weight
    p = nnls(system, wanted, maxiter=30 * n_candidates)[0]
    p /= p.sum()
    residual = p @ misfits
    return p, math.sqrt(residual @ residual / n_goals)
