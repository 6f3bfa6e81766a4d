"""True-online TD(λ) on a single cumulant, in one pass over the weights and the traces together.

Each GVF then has a trace to itself, so `dense.step`'s three stages can share one loop. On the
Forecaster's small learners that saves a third of the time.
"""

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import inline_kernel
from gvf_nexting.nexting.td.dense import (
    ALONG_GAIN,
    ALONG_TRACE,
    BASELINE,
    CARRY,
    DISCOUNT,
    OVERLAP,
    PREDICTION,
    TRACE_DECAY,
    Bank,
    dot,
)
from gvf_nexting.nexting.td.simd import flushed, load, repeat, store, width

_GAIN_FLOOR = 1e-12  # keeps traces from decaying into slow denormals, for less than `flushed` costs


@inline_kernel
def step(bank: Bank, m: int, features: Array, gain: Array, cumulant: float) -> None:
    """`dense.step`, for discounts that fill whole lines."""
    weights, traces, last_gain = bank.weights[m], bank.traces[m], bank.gain[m]
    by_gvf, by_discount, step_size = bank.by_gvf[m], bank.by_discount[m], bank.step_size[0]
    gain_overlap = dot(last_gain, features)
    for d in range(0, bank.n_discounts, width(weights)):
        along_trace, along_gain = load(by_gvf, ALONG_TRACE, d), load(by_gvf, ALONG_GAIN, d)
        discount, decay = load(by_discount, DISCOUNT, d), load(by_discount, CARRY, d)
        scale = repeat(traces, 1.0) - decay * load(by_discount, OVERLAP, d) * step_size
        swept = overlap = repeat(traces, 0.0)
        for i in range(np.uint64(last_gain.size)):
            trace, feature, last = load(traces, i, d), features[i], last_gain[i]
            weight = load(weights, i, d) + along_gain * last + along_trace * trace
            trace = scale * last + decay * trace
            swept, overlap = swept + weight * feature, overlap + trace * feature
            store(weights, i, d, weight)
            store(traces, i, d, trace)
        value = (swept - along_gain * gain_overlap) * bank.bootstrap
        error = repeat(traces, cumulant) + discount * value - load(by_gvf, BASELINE, d)
        along_trace = flushed(error * step_size)
        prediction = swept + along_trace * overlap
        store(by_gvf, ALONG_TRACE, d, along_trace)
        store(by_gvf, ALONG_GAIN, d, flushed((value - prediction) * step_size))
        store(by_gvf, BASELINE, d, value)
        store(by_gvf, PREDICTION, d, prediction)
        store(by_discount, OVERLAP, d, overlap)
        store(by_discount, CARRY, d, discount * load(by_discount, TRACE_DECAY, d))
    for i in range(last_gain.size):
        last_gain[i] = gain[i] + np.float32(_GAIN_FLOOR)
