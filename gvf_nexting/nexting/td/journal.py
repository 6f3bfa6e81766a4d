"""Exact TD while the weights stand still, which sparse.py and batched.py both use.

For an epoch of steps, a journal holds what is owed to the weights and traces as a combination of
the epoch's own feature vectors. Its coefficients are the weights of a small dense learner, whose
features are the overlaps of the present feature vector with the earlier ones, so the dense kernels
learn them. Entry 0 stands for the traces as the epoch began, and each later one for a step.
"""

from typing import Any

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import inner_kernel
from gvf_nexting.nexting.td import dense
from gvf_nexting.nexting.td.dense import FIRST, OVERLAP, VALUE, Bank
from gvf_nexting.nexting.td.simd import flushed, load, repeat, store, width


@inner_kernel
def step(bank: Bank, journal: Any, n: int, row: int, cumulants: Array) -> None:
    """`dense.step`, given the overlaps with n entries, and a `row` of the frozen products."""
    by_gvf, by_discount, step_size = bank.by_gvf[0], bank.by_discount[0], bank.step_size[0]
    overlaps, gain = journal.overlaps[:n], journal.last[journal.last.size - n :]
    dense.sweep(journal.weights, journal.traces, gain, overlaps, by_gvf, bank.offsets, bank.method)
    dense.advance_traces(journal.traces, gain, overlaps, by_discount, bank.method, step_size)
    # Entry 0 overlaps differently for each discount, which the dense kernels cannot express.
    frozen_value, frozen_overlap = journal.frozen_value, journal.frozen_overlap
    for line, g in enumerate(range(0, by_gvf.shape[1], width(by_gvf))):
        carried = load(journal.weights, 0, g) * load(frozen_overlap, row, bank.offsets[line])
        store(by_gvf, VALUE, g, load(by_gvf, VALUE, g) + load(frozen_value, row, g) + carried)
    for d in range(0, by_discount.shape[1], width(by_discount)):
        carried = load(journal.traces, 0, d) * load(frozen_overlap, row, d)
        store(by_discount, OVERLAP, d, load(by_discount, OVERLAP, d) + carried)
    dense.learn(bank, FIRST, cumulants, overlaps[n - 1])


@inner_kernel
def pay_first_entry(weights: Array, traces: Array, offsets: Array, journal: Any, i: int) -> None:
    """Give feature i what it is owed along its trace, and then decay that trace."""
    for line, g in enumerate(range(0, weights.shape[1], width(weights))):
        owed = load(journal.weights, 0, g) * load(traces, i, offsets[line])
        store(weights, i, g, load(weights, i, g) + owed)
    for d in range(0, traces.shape[1], width(traces)):
        store(traces, i, d, flushed(load(journal.traces, 0, d) * load(traces, i, d)))


@inner_kernel
def clear(journal: Any) -> None:
    fill(journal.weights, 0.0)
    fill(journal.traces, 0.0)
    fill(journal.traces[:1], 1.0)


@inner_kernel
def fill(table: Array, value: float) -> None:
    for row in range(len(table)):
        for column in range(0, table.shape[1], width(table)):
            store(table, row, column, repeat(table, value))
