"""The compiled loops behind Horde: check the input, take the steps, and watch for divergence."""

from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import inner_kernel, kernel, lean_kernel
from gvf_nexting.nexting.td import batched, dense
from gvf_nexting.nexting.td.dense import DISCOUNT, GRADIENT, PREDICTION, RATIO, Bank
from gvf_nexting.nexting.td.gradient import correct_gradient
from gvf_nexting.nexting.td.sparse import Journal, step_sparse

# What a loop returns in place of a step number, before it has learned anything.
BAD_FEATURES, BAD_GAINS, BAD_CUMULANTS, BAD_DISCOUNTS, BAD_RATIOS = range(-5, 0)

# The bounds array. No return so far could exceed LARGEST_CUMULANT * LONGEST_HORIZON, and weights
# that the caller set add up to FIRST_WEIGHTS. ALARM is ten times the sum of the two.
STEPS, LARGEST_CUMULANT, DISCOUNT_NOW, HORIZON, LONGEST_HORIZON, FIRST_WEIGHTS, ALARM = range(7)


class Transitions(NamedTuple):
    """A row per step. The last row of discounts and of ratios holds on, also into later calls."""

    features: Array  # or the indices of the active ones
    gains: Array  # no rows where they are the features
    cumulants: Array
    discounts: Array
    ratios: Array
    predictions: Array

    @property
    def is_sparse(self) -> bool:
        return self.features.dtype.kind == "i"


@lean_kernel
def run_dense(bank: Bank, bounds: Array, steps: Transitions, start: int, stop: int) -> int:
    """Take steps from `start` up to `stop` or an alarm, and return where it got to.

    From the start, it first checks all the input.
    """
    fault = 0 if start else _fault(steps, -np.inf, np.inf)
    if fault:
        return fault
    for t in range(start, stop):
        features = steps.features[t]
        _begin(bank, bounds, steps, t)
        gain = steps.gains[t] if len(steps.gains) else features
        dense.step(bank, dense.FIRST, features, gain, steps.cumulants[t])
        if bank.method == GRADIENT:
            correct_gradient(bank, dense.dot(features, features))
        if not _finish(bank, bounds, steps.predictions[t]):
            return t
    return stop


@lean_kernel
def run_batched(
    bank: Bank, bounds: Array, steps: Transitions, batch: batched.Batch, start: int, stop: int
) -> int:
    """`run_dense` for a large learner."""
    fault = 0 if start else _fault(steps, -np.inf, np.inf)
    if fault:
        return fault
    first = end = start
    for t in range(start, stop):
        if t == end:
            first, end = t, t + batched.look_ahead(bank, batch, steps.features[t:stop])
        features = steps.features[t]
        _begin(bank, bounds, steps, t)
        gain = steps.gains[t] if len(steps.gains) else features
        batched.step(bank, batch, t - first, features, gain, steps.cumulants[t])
        if bank.method == GRADIENT:
            correct_gradient(bank, dense.dot(features, features))
        if not _finish(bank, bounds, steps.predictions[t]):
            return t
    return stop


@lean_kernel
def run_sparse(
    bank: Bank, bounds: Array, steps: Transitions, journal: Journal, start: int, stop: int
) -> int:
    """`run_dense` for binary features."""
    fault = 0 if start else _fault(steps, -1.0, float(journal.history.size))
    if fault:
        return fault
    for t in range(start, stop):
        _begin(bank, bounds, steps, t)
        n_active = step_sparse(bank, journal, steps.features[t], steps.cumulants[t])
        if bank.method == GRADIENT:
            correct_gradient(bank, bank.gain.dtype.type(n_active))
        if not _finish(bank, bounds, steps.predictions[t]):
            return t
    return stop


@kernel(_nrt=False, nogil=False)
def copy_input(features: Array, cumulants: Array, to_features: Array, to_cumulants: Array) -> bool:
    """Copy a step's input if it has the right shapes, in a third of the time that NumPy takes."""
    if features.shape != to_features.shape or cumulants.shape != to_cumulants.shape:
        return False
    for i, feature in enumerate(features.flat):
        to_features[i] = feature
    for i, cumulant in enumerate(cumulants.flat):
        to_cumulants[i] = cumulant
    return True


@inner_kernel
def _within(table: Array, low: float, high: float) -> bool:
    """Whether every element lies strictly between the bounds, as NaN never does."""
    inside = True
    for row in range(len(table)):
        for column in range(table.shape[1]):
            inside &= (low < table[row, column]) & (table[row, column] < high)
    return inside


@inner_kernel
def _fault(steps: Transitions, low: float, high: float) -> int:
    if not _within(steps.features, low, high):
        return BAD_FEATURES
    if not _within(steps.gains, -np.inf, np.inf):
        return BAD_GAINS
    if not _within(steps.cumulants, -np.inf, np.inf):
        return BAD_CUMULANTS
    valid = True
    for t in range(len(steps.discounts)):
        for d in range(steps.discounts.shape[1]):
            valid &= _square(steps.discounts[t, d]) <= 1 + 1e-6
    if not valid:
        return BAD_DISCOUNTS
    return 0 if _within(steps.ratios, -1e-300, np.inf) else BAD_RATIOS


@inner_kernel
def _square(number: complex) -> float:
    return number.real * number.real + number.imag * number.imag


@inner_kernel
def _begin(bank: Bank, bounds: Array, steps: Transitions, t: int) -> None:
    """Hand step t's discounts and ratios to the bank, and raise the alarm's level to suit."""
    by_discount, n = bank.by_discount[0], bank.n_discounts
    if t < len(steps.discounts) or t < len(steps.ratios):
        discounts = steps.discounts[min(t, len(steps.discounts) - 1)]
        ratios = steps.ratios[min(t, len(steps.ratios) - 1)]
        largest = 0.0
        for d in range(n):
            by_discount[DISCOUNT, d], by_discount[RATIO, d] = discounts[d], ratios[d]
            largest = max(largest, _square(discounts[d]))
        for d in range(n, by_discount.shape[1]):
            by_discount[DISCOUNT, d] = by_discount[DISCOUNT, d - n]
            by_discount[RATIO, d] = by_discount[RATIO, d - n]
        bounds[DISCOUNT_NOW] = np.sqrt(largest)
    largest = bounds[LARGEST_CUMULANT]
    for c in range(bank.n_cumulants):
        largest = max(largest, abs(steps.cumulants[t, c]))
    bounds[STEPS] += 1
    bounds[LARGEST_CUMULANT] = largest
    bounds[HORIZON] = 1 + bounds[DISCOUNT_NOW] * bounds[HORIZON]
    bounds[LONGEST_HORIZON] = max(bounds[LONGEST_HORIZON], bounds[HORIZON])
    bound = largest * bounds[LONGEST_HORIZON] + bounds[FIRST_WEIGHTS]
    bounds[ALARM] = min(10 * bound, np.finfo(bank.gain.dtype).max)


@inner_kernel
def _finish(bank: Bank, bounds: Array, out: Array) -> bool:
    """Copy the predictions out. False if one is past the alarm, or is NaN."""
    predictions, alarm, calm = bank.by_gvf[0, PREDICTION], bank.gain.dtype.type(bounds[ALARM]), True
    for g in range(out.size):
        out[g] = predictions[g]
        calm &= abs(predictions[g].real) + abs(predictions[g].imag) <= alarm
    return calm
