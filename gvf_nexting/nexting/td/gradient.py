"""GTD(λ) (Maei, 2011), as a correction to a step of off-policy TD(λ).

    w += α (δ e − γ' (1 − λ) (e·h) x')        h += β (δ e − (h·x) x)

The second weights h lie in the second half of a bank's GVFs, so the same pass updates both. The
products with e obey recurrences of their own, and need no pass at all.
"""

from gvf_nexting.common.jit import inner_kernel
from gvf_nexting.nexting.td.dense import (
    ALONG_GAIN,
    ALONG_TRACE,
    BASELINE,
    CARRY,
    DECAY,
    DISCOUNT,
    ERROR,
    LAST_OVERLAP,
    LAST_SQUARE,
    OVERLAP,
    PREDICTION,
    SCALE,
    TRACE_ALONG_LAST,
    TRACE_SQUARE,
    VALUE,
    Bank,
)
from gvf_nexting.nexting.td.simd import flushed, load, repeat, store, width


@inner_kernel
def correct_gradient(bank: Bank, square: float) -> None:
    """Follow the first learner's step into features x', where `square` is x'·x'."""
    by_gvf, by_discount = bank.by_gvf[0], bank.by_discount[0]
    alpha, beta = bank.step_size[0], bank.step_size[1]
    for d in range(0, by_discount.shape[1], width(by_discount)):
        decay, scale = load(by_discount, DECAY, d), load(by_discount, SCALE, d)
        carried = decay * load(by_discount, LAST_OVERLAP, d)
        e_x = carried + scale * load(by_discount, LAST_SQUARE, d)
        e_e = decay * decay * load(by_discount, TRACE_SQUARE, d) + scale * (carried + e_x)
        store(by_discount, TRACE_ALONG_LAST, d, e_x)
        store(by_discount, TRACE_SQUARE, d, flushed(e_e))
        store(by_discount, LAST_OVERLAP, d, load(by_discount, OVERLAP, d))
        store(by_discount, LAST_SQUARE, d, repeat(by_discount, square))

    half = by_gvf.shape[1] // 2
    for line, g in enumerate(range(0, half, width(by_gvf))):
        d, h = bank.offsets[line], half + g
        error, h_x = load(by_gvf, ERROR, g), load(by_gvf, PREDICTION, h)
        e_h = load(by_discount, DECAY, d) * load(by_gvf, BASELINE, h)
        e_h = e_h + load(by_discount, SCALE, d) * h_x
        correction = (load(by_discount, CARRY, d) - load(by_discount, DISCOUNT, d)) * e_h * alpha
        prediction = load(by_gvf, PREDICTION, g) + correction * square
        store(by_gvf, ALONG_GAIN, g, flushed(correction))
        store(by_gvf, PREDICTION, g, prediction)
        store(by_gvf, BASELINE, g, prediction)

        e_change = error * load(by_discount, TRACE_SQUARE, d)
        e_change = e_change - h_x * load(by_discount, TRACE_ALONG_LAST, d)
        h_next = load(by_gvf, VALUE, h) + error * load(by_discount, OVERLAP, d) * beta
        store(by_gvf, ALONG_TRACE, h, flushed(error * beta))
        store(by_gvf, ALONG_GAIN, h, flushed(h_next * -beta))  # known, and applied, a step early
        store(by_gvf, PREDICTION, h, h_next)
        store(by_gvf, BASELINE, h, flushed(e_h + e_change * beta))
