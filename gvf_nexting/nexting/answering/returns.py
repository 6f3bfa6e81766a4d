"""What the right answer to a question turned out to be."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import kernel
from gvf_nexting.nexting.answering.question import TIME, Question, discount, positions
from gvf_nexting.nexting.checks import as_array, as_positive
from gvf_nexting.nexting.readings import held

_UNSEEN = 0.01  # the share of a return that may lie past the last row; higher scores more rows


def true_returns(question: Question, columns: Sequence[str], rate: float, rows: ArrayLike) -> Array:
    """The right answer after each row.

    It is NaN before any reading, where the rows end too soon, and where a command that the
    question holds changes too soon.
    """
    table = as_array("rows", rows, np.float64, ("steps", len(columns)))
    gamma = discount(question.time_scale, as_positive("rate", rate))
    values = {name: held(table[:, [i]])[:, 0] for name, i in positions(question, columns).items()}
    ended, changed = np.zeros((2, len(table)), bool)
    for condition in question.conditions:
        for sign, threshold in condition.limits:
            ended |= sign * (values[condition.signal] - threshold) > 0
    for command in question.holding:
        changed[1:] |= np.diff(values[command]) != 0
    if question.cumulant != TIME:
        cumulants = values[question.cumulant] * (1 - gamma if question.kind == "mean" else 1)
    else:
        cumulants = 1.0 * ended if question.kind == "chance" else np.full(len(table), 1 / rate)
    returns = _sum_backwards(cumulants, gamma * ~ended, changed)
    return np.where(np.isnan(list(values.values())).any(axis=0), np.nan, returns)


def discounted_returns(cumulants: ArrayLike, discounts: ArrayLike) -> Array:
    """G[t] = cumulants[t+1] + discounts[t+1] * G[t+1], from one discount or one per step.

    It is NaN where over 1% of the weight lies past the last step. The rest of that weight goes to
    the last cumulant.
    """
    values = as_array("cumulants", cumulants, np.float64, ("steps",))
    gammas = as_array("discounts", discounts, np.float64, (), values.shape)
    return _sum_backwards(values, gammas + np.zeros_like(values), np.zeros(values.size, bool))


@kernel
def _sum_backwards(cumulants: Array, discounts: Array, is_last: Array) -> Array:
    returns = np.full_like(cumulants, np.nan)
    total, unseen = 0.0, 1.0
    for t in range(cumulants.size - 1, 0, -1):
        if t == cumulants.size - 1 or is_last[t]:
            total, unseen = cumulants[t] / (1 - discounts[t]) if discounts[t] < 1 else 0.0, 1.0
        total, unseen = cumulants[t] + discounts[t] * total, discounts[t] * unseen
        if unseen <= _UNSEEN:
            returns[t - 1] = total
    return returns
