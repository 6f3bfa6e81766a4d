"""One-step GVFs (γ = 0) by least squares, from sums that forget."""

import numpy as np

from gvf_nexting.common.arrays import Array

# The prior of a relevance, as a gamma distribution: lower `_PRIOR_SHAPE` prunes more boldly, and
# a higher `_PRIOR_RIDGE` leaves less weight on features that have not proved themselves.
_PRIOR_SHAPE, _PRIOR_RIDGE = 0.01, 100.0
_NEGLIGIBLE_EFFECT = 0.5  # of a weight's own uncertainty; higher is sparser, so quicker to ask


def add_rows(sums: Array, keep: float, features: Array, changes: Array, weights: Array) -> None:
    """`sums` is the Gram matrix of the features, whose first is 1, and then of the changes."""
    rows = np.hstack([features, changes]) * np.sqrt(weights)[:, None]
    sums *= keep
    sums += rows.T @ rows


def variances(gram: Array) -> Array:
    """Of each feature. They have a floor, so that a ridge of them makes any Gram matrix regular."""
    squares = np.diag(gram) / gram[0, 0]
    spread = squares - (gram[0] / gram[0, 0]) ** 2
    return np.asarray(np.maximum(spread, 1e-9 * squares) + (squares < 1e-60))


def solve(gram: Array, ridge: float | Array, targets: Array) -> Array:
    """(gram + ridge · variances)⁻¹ targets: `ridge` counts rows, whatever the features' units."""
    regular = gram + np.diag(ridge * variances(gram))
    scale = np.diag(regular)[:, None] ** -0.5
    return np.asarray(scale * np.linalg.solve(scale * regular * scale.T, scale * targets))


def fit(sums: Array, n_features: int, ridge: float) -> Array:
    """(signals, features)"""
    return solve(sums[:n_features, :n_features], ridge, sums[:n_features, n_features:]).T


def fit_relevant(sums: Array, ridges: Array, s: int) -> Array:
    """Signal s's weights. Each feature's ridge then moves to where the evidence puts it.

    This is one round of automatic relevance determination (MacKay, 1992).
    """
    n = len(ridges)
    gram, moments, spread = sums[:n, :n], sums[:n, n + s], variances(sums[:n, :n])
    inverse = solve(gram, ridges, np.eye(n))
    weights = inverse @ moments
    used = np.maximum(1 - ridges * spread * np.diag(inverse), 0)
    effects = spread * weights**2
    residual = sums[n + s, n + s] - weights @ moments - ridges @ effects
    noise = max(residual, 1e-9 * sums[n + s, n + s], 1e-200) / max(2 * gram[0, 0] - used.sum(), 10)
    ridges[:] = np.maximum(
        (used + _PRIOR_SHAPE) / (effects / noise + _PRIOR_SHAPE / _PRIOR_RIDGE), 1e-3
    )
    kept = np.where(effects > _NEGLIGIBLE_EFFECT * noise / gram[0, 0], weights, 0.0)
    kept[0] += (weights - kept) @ gram[0] / gram[0, 0]  # the bias takes over their means
    return kept
