"""A baseline for each question's answer, which its linear learner only has to correct.

The baseline is that the cumulant keeps its recent average for as long as sums have usually lasted.
So zero weights answer sensibly, and offsets cancel. A correction counts only as far as it has
lately been borne out, so that a change of regime falls back on the baseline.
"""

import numpy as np

from gvf_nexting.common.arrays import Array, Record
from gvf_nexting.common.jit import inner_kernel, lean_kernel
from gvf_nexting.nexting.answering import arrivals, features
from gvf_nexting.nexting.answering.features import COUNT, HELD, QuestionFeatures
from gvf_nexting.nexting.answering.tables import ADDS_ENDING, ADDS_TIME
from gvf_nexting.nexting.td.gain import update_gain

PER_QUESTION = 2  # features: whether its sum has just ended, and its cumulant's recent average

# The columns of the table of running figures, which has a row for each question.
_STEPS, _AVERAGE, _AGE, _MEAN_AGE, _ENDINGS, _BASELINE = range(6)
_CORRECTION, _TRACE, _SIZE, _OBSERVED, _PREDICTED = range(6, 11)
N_COLUMNS = 11


@lean_kernel
def prepare(
    state: QuestionFeatures,
    lifelong: Array,
    limits: arrivals.Limits,
    terms: Array,
    is_own: Array,
    commands: Array,
    table: Array,
    rows: Array,
    learning: bool,
    x: Array,
    steps: Array,
) -> None:
    """Fill in all that the learners need: `steps`, and `x`, which starts as zeros.

    That is the linear learners' features, their gains, and the features for LSTD. `is_own` and
    `commands` mark the columns that each question is about, and those that it holds.
    """
    signals = state.signals
    for t in range(len(rows)):
        features.update_features(state, rows[t], learning, x[0, t])
        for i in range(state.n_features):
            x[2, t, i] = x[0, t, i]
        features.fix_levels(state, lifelong, learning, x[2, t])
        memory, i = features.SHORTEST_MEMORY, 0
        for q in range(len(table)):
            step, is_read = steps[q, t], True
            step.gap, step.arrivals[:] = np.inf, np.inf
            step.baseline = step.answer = step.expected_error = step.median = np.nan
            step.lstd[:] = np.nan
            for column in range(len(signals)):
                is_read &= signals[column, COUNT] > 0 or not is_own[q, column]
                if commands[q, column] and signals[column, HELD] != limits.before[column]:
                    step.command_changed = True
            while i < len(limits.limits) and limits.limits[i].question == q:
                if is_read:
                    arrivals.watch(limits, i, signals, rows[t], commands[q], learning, step)
                i += 1
            if is_read:
                own = x[0, t, state.n_features - PER_QUESTION * (q + 1) :]
                _baseline(state, terms[q], table[q], own, step)
            memory = max(memory, min(50 * table[q, _MEAN_AGE], state.windows[0]))
        for column in range(len(signals)):
            limits.before[column] = signals[column, HELD]
        if learning and state.covariance.size:
            update_gain(state.covariance, x[0, t], x[1, t], 1.0, memory, state.ridge, state.turn[0])
            state.turn[0] += 1


@inner_kernel
def _baseline(
    state: QuestionFeatures, terms: Record, running: Array, x: Array, step: Record
) -> None:
    ended, horizon = step.ended, 1 / (1 - terms.gamma)
    step.discount = 0.0 if ended else terms.gamma
    if terms.summed == ADDS_TIME:
        step.cumulant = terms.step_length
    else:
        step.cumulant = ended if terms.summed == ADDS_ENDING else state.signals[terms.summed, HELD]
    # Until a sum that can end has ended or run its course, the baseline may be off by any factor.
    has_none = terms.ends and running[_ENDINGS] == 0
    step.is_untried = has_none and running[_STEPS] < horizon
    is_new = running[_STEPS] == 0 or step.is_untried or (has_none and ended)
    running[_STEPS] += 1
    running[_AVERAGE] += (step.cumulant - running[_AVERAGE]) / min(running[_STEPS], horizon)

    # On average a sum has as many steps ahead of it as behind it, and those are known at once.
    running[_AGE] = 1 + step.discount * running[_AGE]
    change = running[_AGE] - running[_MEAN_AGE]
    running[_MEAN_AGE] += change / min(running[_STEPS], state.windows[0])
    running[_ENDINGS] += ended
    step.duration = running[_MEAN_AGE] if running[_ENDINGS] else horizon

    x[0] = ended * np.sqrt(state.ridge)  # endings are too rare to outweigh the ridge
    if terms.summed >= 0:
        x[1] = features.as_level(state.signals[terms.summed], running[_AVERAGE])
    before, step.baseline = running[_BASELINE], running[_AVERAGE] * step.duration
    if terms.summed == ADDS_ENDING:  # the weight that the discount has not used up by then
        step.baseline = 1 - step.duration / horizon
    running[_BASELINE] = step.baseline
    if not is_new:
        step.baseline_error = step.cumulant + step.discount * step.baseline - before


@lean_kernel
def add_corrections(all_terms: Array, table: Array, corrections: Array, steps: Array) -> None:
    """Add to each baseline as much of its correction as has lately come true.

    That share is the LSTD(1) weight of the correction as a single feature. Each step counts
    relative to the recent size of things, so that a loud past does not outweigh a quiet present.
    """
    for q in range(len(table)):
        terms, running = all_terms[q], table[q]
        for t, correction in enumerate(corrections[q]):
            step = steps[q, t]
            error, memory = step.baseline_error, min(5 / (1 - terms.gamma), 50 * step.duration)
            memory = max(100.0, memory)
            predicted = running[_CORRECTION] - step.discount * correction
            running[_SIZE] = max(correction**2, error**2, running[_SIZE] * (1 - 1 / memory))
            weight = running[_TRACE] / running[_SIZE] if running[_SIZE] > 1e-300 else 0.0
            running[_OBSERVED] += (weight * error - running[_OBSERVED]) / memory
            running[_PREDICTED] += (weight * predicted - running[_PREDICTED]) / memory
            running[_TRACE] = step.discount * running[_TRACE] + correction
            running[_CORRECTION] = correction
            share = running[_OBSERVED] / running[_PREDICTED] if running[_PREDICTED] > 0 else 0.0
            answer = step.baseline + min(max(share, 0.0), 1.0) * correction
            step.linear = min(max(answer, terms.low), terms.high)


def drop_traces(table: Array) -> None:
    table[:, [_CORRECTION, _TRACE]] = 0.0
