"""The second-order step of recursive least squares, which all GVFs on the same features share."""

import numpy as np
from numpy.typing import DTypeLike

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import FAST_MATH, kernel
from gvf_nexting.nexting.td.simd import aligned_zeros, flushed, load, repeat, store, summed, width


def new_covariances(count: int, n_features: int, ridge: float, dtype: DTypeLike) -> Array:
    """`count` matrices for `update_gain`, each with a spare row. `n_features` fills whole lines."""
    covariances = aligned_zeros((count, n_features + 1, n_features), dtype)
    covariances[:, :-1] = np.eye(n_features) / ridge
    return covariances


@kernel(_nrt=False, fastmath=FAST_MATH)
def update_gain(
    covariance: Array,
    features: Array,
    gain: Array,
    noise: float,
    memory: float,
    ridge: float,
    turn: int,
) -> float:
    """gain = P x / (noise + x·P x), and P takes x in while it forgets over `memory` steps.

    Returns the leverage, gain · x.
    Plain forgetting also forgets the ridge, and P winds up wherever the features do not vary. So
    each turn gives one feature its share of the ridge back: P⁻¹ ← (P⁻¹ + x xᵀ/noise + r e eᵀ) / g.
    """
    n, real, lanes = features.size, features.dtype.type, width(covariance)
    spare, overlaps = covariance[n], repeat(covariance, 0.0)
    for j in range(0, n, lanes):
        even = odd = repeat(covariance, 0.0)  # two sums, so that neither waits on itself
        for i in range(n // 2):
            even = even + load(covariance, 2 * i, j) * features[2 * i]
            odd = odd + load(covariance, 2 * i + 1, j) * features[2 * i + 1]
        store(gain, j, even + odd)
        overlaps = overlaps + (even + odd) * load(features, j)
    spread = noise + summed(overlaps)
    chosen = turn % n
    variance = covariance[chosen, chosen] - gain[chosen] ** 2 / spread
    if not (spread >= noise and variance > 0):  # rounding has cost P its positiveness
        for i in range(n):
            gain[i] = 0
            for j in range(n):
                covariance[i, j] = (i == j) * real(noise / (ridge + noise * memory / n))
        return 0.0

    # Both terms are written as u uᵀ, so that rounding leaves P exactly symmetric.
    by_spread = real(1 / np.sqrt(spread))
    by_ridge = real(1 / np.sqrt(memory / (n * ridge) + variance))
    overlap, growth = real(gain[chosen] / spread), real(1 + 1 / memory)
    for j in range(0, n, lanes):
        column = load(covariance, chosen, j) - load(gain, j) * overlap
        store(spare, j, flushed(column * by_ridge))
        store(gain, j, flushed(load(gain, j) * by_spread))
    for j in range(0, n, lanes):
        seen, restored = load(gain, j), load(spare, j)
        for i in range(np.uint64(n)):
            entry = load(covariance, i, j) - seen * gain[i] - restored * spare[i]
            store(covariance, i, j, entry * growth)
    for j in range(0, n, lanes):
        store(gain, j, load(gain, j) * by_spread)
    return float(1 - noise / spread)
