"""Exact TD on binary features, at a cost set by how many of them change.

While a journal holds the changes, the frozen weights' share of a prediction changes only by the
features that turn on or off. The epoch's end visits each row that is owed anything, once.
"""

from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import inner_kernel, lean_kernel
from gvf_nexting.nexting.td.dense import FIRST, ROWS_AT_ONCE, Bank
from gvf_nexting.nexting.td.journal import clear, fill, pay_first_entry, step
from gvf_nexting.nexting.td.simd import aligned_zeros, load, store, width

_CAPACITY = 62  # entries, each with a bit of an int64, which leaves no room for more
_ENTRIES, _LIVE, _ACTIVE = range(3)


class Journal(NamedTuple):
    """A journal of steps on binary features."""

    weights: Array  # (entries, GVFs)
    traces: Array  # (entries, discounts)
    overlaps: Array  # (entries,): how many active features each entry shares with the last
    last: Array  # (entries,): zeros and then a one; its tail is the gain that picks the last entry
    frozen_value: Array  # (1, GVFs): the bank's weights · the last features
    frozen_overlap: Array  # (1, discounts): the bank's traces · the last features
    history: Array  # (features,): bit s is set if active in entry s, and bit 0 if live
    live: Array  # the features that have a trace or have been active in this epoch
    active: Array  # the last features
    counts: Array  # of entries, live features and active ones
    rows: Array  # scratch: rows to add up,
    signs: Array  # and the sign of each


def open_journal(bank: Bank) -> Journal:
    """Carry on from the bank's first learner, whose last features must have been binary."""
    _, n_features, n_gvfs = bank.weights.shape
    n_traces, number, real = bank.traces.shape[2], bank.weights.dtype, bank.gain.dtype
    active = np.flatnonzero(bank.gain[0])
    live = np.union1d(active, np.flatnonzero(bank.traces[0].any(axis=1)))
    journal = Journal(
        weights=aligned_zeros((_CAPACITY, n_gvfs), number),
        traces=aligned_zeros((_CAPACITY, n_traces), number),
        overlaps=np.zeros(_CAPACITY, real),
        last=np.eye(_CAPACITY, dtype=real)[-1].copy(),
        frozen_value=aligned_zeros((1, n_gvfs), number),
        frozen_overlap=aligned_zeros((1, n_traces), number),
        history=np.zeros(n_features, np.int64),
        live=np.zeros(n_features, np.int32),
        active=np.zeros(n_features, np.int32),
        counts=np.array([2, live.size, active.size]),
        rows=np.zeros(n_features + _CAPACITY, np.int32),
        signs=np.zeros(n_features + _CAPACITY, real),
    )
    journal.traces[0], journal.overlaps[1] = 1, active.size
    journal.live[: live.size], journal.active[: active.size] = live, active
    journal.history[live] = 0b01
    journal.history[active] = 0b11
    return journal


@inner_kernel
def step_sparse(bank: Bank, journal: Journal, active: Array, cumulants: Array) -> int:
    """`dense.step` for binary features. Returns how many distinct ones are active."""
    n = journal.counts[_ENTRIES]
    _enter(bank, journal, active)
    step(bank, journal, n, FIRST, cumulants)
    if journal.counts[_ENTRIES] == _CAPACITY:
        settle(bank, journal)
    return int(journal.counts[_ACTIVE])


@inner_kernel
def _enter(bank: Bank, journal: Journal, active: Array) -> None:
    """Add an entry, and bring the overlaps and the frozen products up to date with it."""
    history, counts, rows, signs = journal.history, journal.counts, journal.rows, journal.signs
    n = counts[_ENTRIES]
    now, before = 1 << n, 1 << (n - 1)
    n_changed = 0
    for i in active:
        if not history[i] & (now | before):
            rows[n_changed], signs[n_changed] = i, 1
            n_changed += 1
        if not history[i]:
            journal.live[counts[_LIVE]] = i
            counts[_LIVE] += 1
        history[i] |= now | 1
    n_entered, n_active = n_changed, 0
    for i in journal.active[: counts[_ACTIVE]]:
        if history[i] & now:
            journal.active[n_active] = i
            n_active += 1
        else:
            rows[n_changed], signs[n_changed] = i, -1
            n_changed += 1
    for i in rows[:n_entered]:
        journal.active[n_active] = i
        n_active += 1
    counts[_ENTRIES], counts[_ACTIVE] = n + 1, n_active

    if n == 2 or n_changed > n_active:  # the bank has changed, or starting over is quicker
        n_changed = n_active
        for k in range(n_active):
            rows[k], signs[k] = journal.active[k], 1
        for s in range(n):
            journal.overlaps[s] = 0
        fill(journal.frozen_value, 0.0)
        fill(journal.frozen_overlap, 0.0)
    for k in range(n_changed):
        bits, sign = history[rows[k]], signs[k]
        for s in range(1, n):
            journal.overlaps[s] += sign * np.float32(np.int32(bits >> s & 1))
    journal.overlaps[n] = n_active
    _add_rows(journal.frozen_value, bank.weights[0], rows[:n_changed], signs)
    _add_rows(journal.frozen_overlap, bank.traces[0], rows[:n_changed], signs)


@lean_kernel
def settle(bank: Bank, journal: Journal) -> None:
    """End the epoch. The bank is then just as dense steps would have left it."""
    weights, traces, rows, signs = bank.weights[0], bank.traces[0], journal.rows, journal.signs
    last = journal.counts[_ENTRIES] - 1
    # Once each entry is the sum of itself and all later ones, a run of entries is a difference.
    _sum_from_the_end(journal.weights[1 : last + 1])
    _sum_from_the_end(journal.traces[1 : last + 1])
    negligible = np.finfo(signs.dtype).eps / 64
    n_live = 0
    for i in journal.live[: journal.counts[_LIVE]]:
        bits, n_edges = journal.history[i] & ~1, 0
        for s in range(1, last if bits else 0):
            edge = (bits >> s & 1) - (bits >> (s - 1) & 1)
            rows[n_edges], signs[n_edges] = s, edge
            n_edges += edge != 0
        pay_first_entry(weights, traces, bank.offsets, journal, i)
        _add_rows(weights[i : i + 1], journal.weights, rows[:n_edges], signs)
        _add_rows(traces[i : i + 1], journal.traces, rows[:n_edges], signs)

        is_active = bits >> last & 1
        is_live = is_active != 0
        for trace in traces[i, : bank.n_discounts]:
            is_live |= abs(trace) > negligible
        bank.gain[0, i] = is_active
        journal.history[i] = 2 * is_active + is_live
        if is_live:
            journal.live[n_live] = i
            n_live += 1
        else:
            fill(traces[i : i + 1], 0.0)
    clear(journal)
    journal.counts[_ENTRIES], journal.counts[_LIVE] = 2, n_live


@inner_kernel
def _add_rows(total: Array, table: Array, rows: Array, signs: Array) -> None:
    """total[0] += Σ signs[k] * table[rows[k]]"""
    for first in range(0, rows.size, ROWS_AT_ONCE):
        last = min(first + ROWS_AT_ONCE, rows.size)
        for column in range(0, total.shape[1], width(total)):
            line = load(total, 0, column)
            for k in range(np.uint64(first), np.uint64(last)):
                line = line + load(table, rows[k], column) * signs[k]
            store(total, 0, column, line)


@inner_kernel
def _sum_from_the_end(table: Array) -> None:
    for row in range(len(table) - 2, -1, -1):
        for column in range(0, table.shape[1], width(table)):
            store(table, row, column, load(table, row, column) + load(table, row + 1, column))
