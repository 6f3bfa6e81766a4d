"""Linear TD(λ) and true-online TD(λ) for many GVFs at once, with real or complex discounts.

Every method here changes a GVF's weights by `along_trace * trace + along_gain * gain`, where the
gain is the feature vector itself or a second-order one from the caller. The two coefficients
follow from a few dot products, and so does the prediction after the change. The change itself
can therefore wait for the next step, whose single pass over the weights applies it and predicts.

GVF `c * n_discounts + d` predicts cumulant c at discount d. A trace belongs to a discount, so
tables by discount repeat their columns until any line of GVFs finds its discounts side by side.
"""

from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import FAST_MATH, inner_kernel, kernel, lean_kernel
from gvf_nexting.nexting.td import simd
from gvf_nexting.nexting.td.simd import aligned_zeros, flushed, load, repeat, store, width

ACCUMULATING, TRUE_ONLINE, GRADIENT = range(3)

# The rows of Bank.by_gvf. VALUE is the prediction before an update, BASELINE is what the TD
# error is measured from.
CUMULANT, VALUE, PREDICTION, BASELINE, ERROR, ALONG_TRACE, ALONG_GAIN = range(7)
# The rows of Bank.by_discount. A trace becomes DECAY * trace + SCALE * gain; OVERLAP is then its
# dot product with the new features. CARRY is γλ of the transition before.
DISCOUNT, TRACE_DECAY, RATIO, CARRY, DECAY, SCALE, OVERLAP = range(7)
LAST_OVERLAP, LAST_SQUARE, TRACE_ALONG_LAST, TRACE_SQUARE = range(7, 11)  # see gradient.py

FIRST = cast(int, np.int64(0))  # a literal 0 would compile a kernel once more, just for it
ROWS_AT_ONCE = 8  # higher stores less often, until the prefetcher loses track of the rows


class Bank(NamedTuple):
    """Independent learners of one shape. The first axis of each table picks the learner."""

    weights: Array  # (learners, features, GVFs), without the change that is still to be applied
    traces: Array  # (learners, features, discounts)
    gain: Array  # (learners, features), of the last step
    by_gvf: Array
    by_discount: Array
    offsets: Array  # for each line of GVFs, the column of its first discount
    step_size: Array  # α, and β for the second weights of the gradient method
    n_cumulants: int
    n_discounts: int
    method: int
    bootstrap: float


def number_type(discounts: Array, dtype: DTypeLike) -> "np.dtype[Any]":
    """What weights and predictions are made of: `dtype`, or pairs of it for complex discounts."""
    return np.result_type(dtype, np.complex64) if np.iscomplexobj(discounts) else np.dtype(dtype)


def allocate(
    n_features: int,
    n_cumulants: int,
    discounts: ArrayLike,
    trace_decay: ArrayLike,
    method: int = TRUE_ONLINE,
    count: int = 1,
    dtype: DTypeLike = np.float32,
    bootstrap: float = 1.0,
) -> Bank:
    """`count` learners with zero weights and step size 1. `dtype` is the real inputs' precision.

    True-online TD stands `bootstrap` times its own estimate in for the unseen rest of a return.
    Below 1 that keeps a second-order gain from feeding back on itself where |γ| is near 1.
    """
    discounts = np.asarray(discounts)
    number = number_type(discounts, dtype)
    line = simd.whole_lines(1, number)
    offsets = np.arange(0, n_cumulants * discounts.size, line) % discounts.size
    if method == GRADIENT:  # its second set of weights follows the first, on the same traces
        offsets = np.tile(offsets, 2)
    n_gvfs, n_traces = offsets.size * line, simd.whole_lines(int(offsets.max()) + line, number)
    n_rows = 1 + (TRACE_SQUARE if method == GRADIENT else OVERLAP)
    by_discount = aligned_zeros((count, n_rows, n_traces), number)
    by_discount[:, DISCOUNT] = np.resize(discounts, n_traces)
    by_discount[:, TRACE_DECAY] = np.resize(trace_decay, n_traces)
    by_discount[:, RATIO] = 1.0
    return Bank(
        weights=aligned_zeros((count, n_features, n_gvfs), number),
        traces=aligned_zeros((count, n_features, n_traces), number),
        gain=np.zeros((count, n_features), dtype),
        by_gvf=aligned_zeros((count, ALONG_GAIN + 1, n_gvfs), number),
        by_discount=by_discount,
        offsets=offsets,
        step_size=np.ones(2, dtype),
        n_cumulants=n_cumulants,
        n_discounts=discounts.size,
        method=method,
        bootstrap=float(bootstrap),
    )


@kernel(_nrt=False, fastmath=FAST_MATH)
def dot(a: Array, b: Array) -> float:
    total: float = a.dtype.type(0)
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@inner_kernel
def sweep(
    weights: Array,
    traces: Array,
    gain: Array,
    features: Array,
    by_gvf: Array,
    offsets: Array,
    method: int,
) -> None:
    """weights += ALONG_TRACE * traces + ALONG_GAIN * gain;  VALUE = features · weights"""
    size = width(weights)
    for g in range(0, by_gvf.shape[1], size):
        store(by_gvf, VALUE, g, repeat(by_gvf, 0.0))
    # Plain TD has no term along the gain, which leaves registers for two lines: a third faster.
    n_paired = offsets.size // 2 * 2 if method == ACCUMULATING else 0
    for first in range(0, features.size, ROWS_AT_ONCE):
        # Unsigned indices are never tested for wrapping around.
        start, stop = np.uint64(first), np.uint64(min(first + ROWS_AT_ONCE, features.size))
        for line in range(0, n_paired, 2):
            g, h, d, e = line * size, line * size + size, offsets[line], offsets[line + 1]
            along_g, along_h = load(by_gvf, ALONG_TRACE, g), load(by_gvf, ALONG_TRACE, h)
            value_g, value_h = load(by_gvf, VALUE, g), load(by_gvf, VALUE, h)
            for i in range(start, stop):
                weight_g = load(weights, i, g) + along_g * load(traces, i, d)
                weight_h = load(weights, i, h) + along_h * load(traces, i, e)
                value_g = value_g + weight_g * features[i]
                value_h = value_h + weight_h * features[i]
                store(weights, i, g, weight_g)
                store(weights, i, h, weight_h)
            store(by_gvf, VALUE, g, value_g)
            store(by_gvf, VALUE, h, value_h)
        for line in range(n_paired, offsets.size):
            g, d = line * size, offsets[line]
            along_trace, along_gain = load(by_gvf, ALONG_TRACE, g), load(by_gvf, ALONG_GAIN, g)
            value = load(by_gvf, VALUE, g)
            for i in range(start, stop):
                weight = load(weights, i, g) + along_gain * gain[i]
                weight = weight + along_trace * load(traces, i, d)
                store(weights, i, g, weight)
                value = value + weight * features[i]
            store(by_gvf, VALUE, g, value)


@inner_kernel
def advance_traces(
    traces: Array, gain: Array, features: Array, by_discount: Array, method: int, step_size: float
) -> None:
    """traces = ρ (γλ traces + gain), or the dutch γλ traces + (1 − αγλ traces·x) gain"""
    for d in range(0, traces.shape[1], width(traces)):
        scale = load(by_discount, RATIO, d)
        decay = scale * load(by_discount, CARRY, d)
        if method == TRUE_ONLINE:
            scale = scale - decay * load(by_discount, OVERLAP, d) * step_size
        overlap = repeat(traces, 0.0)
        for i in range(features.size):
            trace = flushed(scale * gain[i] + decay * load(traces, i, d))
            store(traces, i, d, trace)
            overlap = overlap + trace * features[i]
        store(by_discount, DECAY, d, decay)
        store(by_discount, SCALE, d, scale)
        store(by_discount, OVERLAP, d, overlap)
        carry = load(by_discount, DISCOUNT, d) * load(by_discount, TRACE_DECAY, d)
        store(by_discount, CARRY, d, carry)


@inner_kernel
def learn(bank: Bank, m: int, cumulants: Array, gain_overlap: float) -> None:
    """Turn VALUE into the TD error, the next change of weights, and the prediction after it.

    True-online TD's term −α (V − V_old) x is known a step early, and is applied a step early;
    `gain_overlap`, the last gain · the new features, takes it out of VALUE again.
    """
    by_gvf, by_discount, step_size = bank.by_gvf[m], bank.by_discount[m], bank.step_size[0]
    for c in range(bank.n_cumulants):
        for g in range(np.uint64(c * bank.n_discounts), np.uint64((c + 1) * bank.n_discounts)):
            by_gvf[CUMULANT, g] = cumulants[c]
    for line, g in enumerate(range(0, bank.n_cumulants * bank.n_discounts, width(by_gvf))):
        d = bank.offsets[line]
        swept = value = load(by_gvf, VALUE, g)
        if bank.method == TRUE_ONLINE:
            value = (swept - load(by_gvf, ALONG_GAIN, g) * gain_overlap) * bank.bootstrap
        target = load(by_gvf, CUMULANT, g) + load(by_discount, DISCOUNT, d) * value
        error = target - load(by_gvf, BASELINE, g)
        along_trace = flushed(error * step_size)
        prediction = swept + along_trace * load(by_discount, OVERLAP, d)
        if bank.method == TRUE_ONLINE:
            store(by_gvf, ALONG_GAIN, g, flushed((value - prediction) * step_size))
        store(by_gvf, BASELINE, g, value if bank.method == TRUE_ONLINE else prediction)
        store(by_gvf, ERROR, g, error)
        store(by_gvf, ALONG_TRACE, g, along_trace)
        store(by_gvf, PREDICTION, g, prediction)


@lean_kernel
def step(bank: Bank, m: int, features: Array, gain: Array, cumulants: Array) -> None:
    """Learner m learns from the transition into `features`, which `cumulants` end, and predicts.

    `gain` belongs to `features`, and is used once the transition out of them has ended.
    """
    traces, last_gain, by_gvf = bank.traces[m], bank.gain[m], bank.by_gvf[m]
    sweep(bank.weights[m], traces, last_gain, features, by_gvf, bank.offsets, bank.method)
    advance_traces(traces, last_gain, features, bank.by_discount[m], bank.method, bank.step_size[0])
    learn(bank, m, cumulants, dot(last_gain, features))
    for i in range(gain.size):
        last_gain[i] = gain[i]


@kernel(_nrt=False, inline="always")
def predictions(bank: Bank, m: int) -> Array:
    """A view of learner m's latest predictions, by cumulant and then by discount."""
    view: Array = bank.by_gvf[m, PREDICTION, : bank.n_cumulants * bank.n_discounts]
    return view


@kernel
def forget(bank: Bank, m: int) -> None:
    """Return learner m to its first state."""
    bank.weights[m] = 0
    bank.traces[m] = 0
    bank.gain[m] = 0
    bank.by_gvf[m] = 0
    bank.by_discount[m, CARRY:] = 0


def current_weights(bank: Bank) -> Array:
    """A copy of the weights, with the change that the last transition asked for."""
    line = simd.whole_lines(1, bank.weights.dtype)
    columns = (bank.offsets[:, None] + np.arange(line)).ravel()
    weights: Array = bank.traces[:, :, columns]
    weights *= bank.by_gvf[:, None, ALONG_TRACE]
    weights += bank.weights
    if bank.method == GRADIENT:  # all other terms along the gain belong to the next transition
        half = columns.size // 2
        weights[..., :half] += bank.gain[..., None] * bank.by_gvf[:, None, ALONG_GAIN, :half]
    return weights


def share(bank: Bank, first: int, stop: int) -> Bank:
    """A copy of a bank of one learner, for the cumulants from `first` up to `stop` alone."""
    n, n_features, real = bank.n_discounts, bank.gain.size, bank.gain.dtype
    discounts, decay = bank.by_discount[0, DISCOUNT, :n], bank.by_discount[0, TRACE_DECAY, :n]
    part = allocate(n_features, stop - first, discounts, decay, bank.method, dtype=real)
    columns = np.arange(part.traces.shape[2]) % n
    part.traces[:], part.by_discount[:] = bank.traces[..., columns], bank.by_discount[..., columns]
    part.gain[:], part.step_size[:] = bank.gain, bank.step_size
    halves = 2 if bank.method == GRADIENT else 1
    for whole, own in (bank.weights, part.weights), (bank.by_gvf, part.by_gvf):
        for source, target in zip(
            np.split(whole, halves, 2), np.split(own, halves, 2), strict=True
        ):
            target[..., : (stop - first) * n] = source[..., first * n : stop * n]
    return part


def restart(bank: Bank, weights: Array) -> None:
    """Begin a new stream of steps from these weights."""
    bank.weights[...] = weights
    for table in (bank.traces, bank.gain, bank.by_gvf, bank.by_discount[:, CARRY:]):
        table[...] = 0


def interrupt(bank: Bank) -> None:
    """Keep what was learned, but learn nothing from the transition into the next step."""
    restart(bank, current_weights(bank))
