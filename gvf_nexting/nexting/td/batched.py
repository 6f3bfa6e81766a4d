"""Exact TD for a large dense learner, which writes its weights only once in an epoch of steps.

Weights that overflow the first cache cost more to move than to change. With a journal, a single
step only reads them, and a run reads them once for all the steps that are left in the epoch.
"""

from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import inner_kernel, lean_kernel
from gvf_nexting.nexting.td import dense, journal
from gvf_nexting.nexting.td.dense import Bank
from gvf_nexting.nexting.td.simd import aligned_zeros, load, store, width

EPOCH = 16  # steps; higher writes the weights less often, and makes the journal's own steps longer
_FEWEST_FEATURES, _FEWEST_BYTES = 64, 2**18  # below either, single steps lose more than runs gain


class Batch(NamedTuple):
    """A journal of dense steps. Its first six tables are as in sparse.Journal."""

    weights: Array
    traces: Array
    overlaps: Array
    last: Array
    frozen_value: Array  # a row for each step that has been looked ahead to
    frozen_overlap: Array
    gains: Array  # (entries, features)
    counts: Array  # one element: of entries


def is_worthwhile(bank: Bank) -> bool:
    _, n_features, n_gvfs = bank.weights.shape
    is_wide = n_gvfs >= 4 * bank.traces.shape[2]
    return is_wide and n_features >= _FEWEST_FEATURES and bank.weights.nbytes >= _FEWEST_BYTES


def open_batch(bank: Bank) -> Batch:
    """Carry on from the bank's first learner."""
    _, n_features, n_gvfs = bank.weights.shape
    n, n_traces, number, real = EPOCH + 2, bank.traces.shape[2], bank.weights.dtype, bank.gain.dtype
    batch = Batch(
        weights=aligned_zeros((n, n_gvfs), number),
        traces=aligned_zeros((n, n_traces), number),
        overlaps=np.zeros(n, real),
        last=np.eye(n, dtype=real)[-1].copy(),
        frozen_value=aligned_zeros((EPOCH, n_gvfs), number),
        frozen_overlap=aligned_zeros((EPOCH, n_traces), number),
        gains=np.zeros((n, n_features), real),
        counts=np.array([2]),
    )
    batch.traces[0], batch.gains[1] = 1, bank.gain[0]
    return batch


@inner_kernel
def look_ahead(bank: Bank, batch: Batch, features: Array) -> int:
    """Multiply the frozen tables by as many rows of features as the epoch has room for."""
    count = min(len(features), EPOCH + 2 - batch.counts[0])
    for total, table in (batch.frozen_value, bank.weights), (batch.frozen_overlap, bank.traces):
        journal.fill(total[:count], 0.0)
        _add_product(total[:count], features.T, table[0])
    return int(count)


@inner_kernel
def step(
    bank: Bank, batch: Batch, row: int, features: Array, gain: Array, cumulants: Array
) -> None:
    """`dense.step`, for the features that were that `row` of the last `look_ahead`."""
    n = batch.counts[0]
    for s in range(1, n):
        batch.overlaps[s] = dense.dot(batch.gains[s], features)
    journal.step(bank, batch, n, row, cumulants)
    for i in range(gain.size):
        batch.gains[n, i] = gain[i]
    batch.counts[0] = n + 1
    if n + 1 == len(batch.gains):
        settle(bank, batch)


@lean_kernel
def settle(bank: Bank, batch: Batch) -> None:
    """End the epoch. The bank is then just as dense steps would have left it."""
    weights, traces, last = bank.weights[0], bank.traces[0], batch.counts[0] - 1
    for first in range(0, len(weights), 4):  # few enough rows to stay in the first cache
        rows = slice(first, min(first + 4, len(weights)))
        for i in range(rows.start, rows.stop):
            journal.pay_first_entry(weights, traces, bank.offsets, batch, i)
        _add_product(weights[rows], batch.gains[1:last, rows], batch.weights[1:last])
        _add_product(traces[rows], batch.gains[1:last, rows], batch.traces[1:last])
    for i in range(len(weights)):
        bank.gain[0, i] = batch.gains[1, i] = batch.gains[last, i]
    journal.clear(batch)
    batch.counts[0] = 2


@inner_kernel
def _add_product(total: Array, factors: Array, table: Array) -> None:
    """total[r] += Σ factors[k, r] * table[k]"""
    n_whole, size = len(table) // 8 * 8, width(total)
    for k in range(0, n_whole, 8):  # written out, so that the factors stay in registers
        for r in range(len(total)):
            f0, f1, f2, f3 = factors[k, r], factors[k + 1, r], factors[k + 2, r], factors[k + 3, r]
            f4, f5 = factors[k + 4, r], factors[k + 5, r]
            f6, f7 = factors[k + 6, r], factors[k + 7, r]
            for g in range(0, total.shape[1], size):
                line = load(total, r, g) + load(table, k, g) * f0 + load(table, k + 1, g) * f1
                line = line + load(table, k + 2, g) * f2 + load(table, k + 3, g) * f3
                line = line + load(table, k + 4, g) * f4 + load(table, k + 5, g) * f5
                store(total, r, g, line + load(table, k + 6, g) * f6 + load(table, k + 7, g) * f7)
    for k in range(n_whole, len(table)):
        for r in range(len(total)):
            for g in range(0, total.shape[1], size):
                store(total, r, g, load(total, r, g) + load(table, k, g) * factors[k, r])
