"""One-step GVFs (γ = 0) by least squares, from sums that forget."""

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import kernel, lean_kernel
from gvf_nexting.nexting.td.simd import load, store, width

_HURDLE = 3.0  # variances of the error, that a feature must explain; higher is sparser
_SLIGHT_RIDGE = 1e-4  # rows; higher leans less on small differences between like features


@lean_kernel
def add_rows(sums: Array, keep: float, rows: Array) -> None:
    """sums = keep · sums + rowsᵀ rows, on and below the diagonal. Widths are whole lines."""
    for i in range(0, len(sums), 4):
        for j in range(0, i + 4, width(sums)):
            a, b = load(sums, i, j) * keep, load(sums, i + 1, j) * keep
            c, d = load(sums, i + 2, j) * keep, load(sums, i + 3, j) * keep
            for r in range(len(rows)):
                line, row = load(rows, r, j), rows[r, i:]
                a, b = a + line * row[0], b + line * row[1]
                c, d = c + line * row[2], d + line * row[3]
            store(sums, i, j, a)
            store(sums, i + 1, j, b)
            store(sums, i + 2, j, c)
            store(sums, i + 3, j, d)


def variances(gram: Array) -> Array:
    """Of each feature. They have a floor, so that a ridge of them makes any Gram matrix regular."""
    squares = np.diag(gram) / gram[0, 0]
    spread = squares - (gram[:, 0] / gram[0, 0]) ** 2
    return np.asarray(np.maximum(spread, 1e-9 * squares) + (squares < 1e-60))


def regular(sums: Array, n_features: int, ridge: float) -> Array:
    """The features' Gram matrix with a ridge that counts rows, whatever their units."""
    gram = sums[:n_features, :n_features].copy()
    gram.flat[:: n_features + 1] += ridge * variances(gram)
    return gram


def fit(sums: Array, n_features: int, ridge: float) -> Array:
    """(signals, features)"""
    gram, moments = regular(sums, n_features, ridge), sums[:n_features, n_features:]
    return np.asarray(_solve(gram, moments).T)


def sweep(matrix: Array, part: int, n_parts: int) -> None:
    """Do a part of the work of inverting a positive definite matrix in place (Gauss-Jordan)."""
    pivots = slice(part * len(matrix) // n_parts, (part + 1) * len(matrix) // n_parts)
    columns = matrix[:, pivots].copy()
    matrix[:, pivots] = 0.0
    np.fill_diagonal(matrix[pivots, pivots], 1.0)
    rows = _solve(columns[pivots], matrix[pivots, pivots]) @ matrix[pivots]
    matrix -= columns @ rows
    matrix[pivots] = rows


def _solve(gram: Array, targets: Array) -> Array:
    scale = gram.diagonal()[:, None] ** -0.5
    return np.asarray(scale * np.linalg.solve(scale * gram * scale.T, scale * targets))


def fit_sparse(sums: Array, target: int, n_features: int, most: int) -> Array:
    """Weights for column `target` on at most `most` of the features.

    The first feature is the bias, and each next is the one that explains most (orthogonal least
    squares). `sums` is read on and below its diagonal.
    """
    gram, weights = sums[:n_features, :n_features], np.zeros(n_features)
    if not gram[0, 0]:
        return weights
    left = gram.diagonal() + _SLIGHT_RIDGE * variances(gram)
    factor, chosen = np.empty((most, n_features + 1)), np.empty(most, np.int64)
    shared = np.append(sums[target, :n_features], sums[target, target])
    _select(sums, target, _HURDLE, left, shared, factor, chosen, weights)
    return weights


@kernel(_nrt=False, no_cfunc_wrapper=True, fastmath={"contract"})
def _select(
    sums: Array,
    target: int,
    hurdle: float,
    left: Array,
    shared: Array,
    factor: Array,
    chosen: Array,
    weights: Array,
) -> None:
    """A Cholesky factor, pivot by pivot, with a last column for the target.

    Apart from the features chosen so far, `left` is each feature's sum of squares, and `shared`
    each column's sum of products with the target.
    """
    n, count, best = len(left), 0, 0
    while best >= 0 and count < len(chosen):
        row, size = factor[count], np.sqrt(left[best])
        for i in range(n):
            row[i] = sums[max(best, i), min(best, i)]
        for k in range(count):
            earlier, share = factor[k], factor[k, best]
            for i in range(n):
                row[i] -= share * earlier[i]
        row[best], row[n], scale = left[best], shared[best], 1 / size
        for i in range(n + 1):
            row[i] *= scale
        chosen[count], count, best = best, count + 1, -1
        shared[n] = max(shared[n] - row[n] ** 2, 1e-10 * sums[target, target])
        most = hurdle * shared[n] / max(sums[0, 0] - count, 1.0)
        for i in range(n):
            left[i] -= row[i] * row[i]
            shared[i] -= row[i] * row[n]
            if shared[i] ** 2 > most * left[i] and left[i] > 1e-11 * sums[i, i] + 1e-200:
                best, most = i, shared[i] ** 2 / left[i]
    for k in range(count - 1, -1, -1):
        rest = factor[k, n]
        for later in range(k + 1, count):
            rest -= factor[k, chosen[later]] * weights[chosen[later]]
        weights[chosen[k]] = rest / factor[k, chosen[k]]
