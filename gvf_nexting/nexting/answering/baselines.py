"""A baseline for each question's answer, which its learner only has to correct.

The baseline is that the cumulant keeps its recent average for as long as sums have usually lasted.
So zero weights answer sensibly, and offsets cancel. A correction counts only as far as it has
lately been borne out, so that a change of regime falls back on the baseline.
"""

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import inner_kernel, lean_kernel
from gvf_nexting.nexting.answering import features
from gvf_nexting.nexting.answering.features import COUNT, HELD, READING, QuestionFeatures
from gvf_nexting.nexting.td.gain import update_gain

NO_COLUMN = -1
PER_QUESTION = 2  # features: whether its sum has just ended, and its cumulant's recent average

# The columns of the questions' table: first what defines a question, then its running figures.
SUMMED, UNTIL, ABOVE, BELOW, GAMMA, STEP_LENGTH = range(6)
_STEPS, _AVERAGE, _AGE, _MEAN_AGE, _ENDINGS, _BASELINE = range(6, 12)
_CORRECTION, _TRACE, _SIZE, _OBSERVED, _PREDICTED = range(12, 17)
N_COLUMNS = 17


@lean_kernel
def prepare(
    state: QuestionFeatures, table: Array, rows: Array, learning: bool, x: Array, work: Array
) -> None:
    """Fill in, by step, the features `x[0]` and gains `x[1]`, which start as zeros, and `work`.

    That is (questions, 4, steps): the baseline's TD error, which is the learner's cumulant; the
    discount; the baseline, which is NaN until the question's signals have had a reading; and the
    steps that some tens of its sums last.
    """
    for t in range(len(rows)):
        features.update_features(state, rows[t], learning, x[0, t])
        memory = features.SHORTEST_MEMORY
        for q in range(len(table)):
            own = x[0, t, state.n_features - PER_QUESTION * (q + 1) :]
            work[q, 0, t], work[q, 1, t], work[q, 2, t] = _baseline(state, table[q], own)
            work[q, 3, t] = 50 * table[q, _MEAN_AGE]
            memory = max(memory, min(work[q, 3, t], state.windows[0]))
        if learning and state.covariance.size:
            update_gain(state.covariance, x[0, t], x[1, t], 1.0, memory, state.ridge, state.turn[0])
            state.turn[0] += 1


@inner_kernel
def _baseline(state: QuestionFeatures, question: Array, x: Array) -> tuple[float, float, float]:
    signals, summed, until = state.signals, int(question[SUMMED]), int(question[UNTIL])
    for column in (summed, until):
        if column != NO_COLUMN and signals[column, COUNT] == 0:
            return 0.0, 0.0, np.nan
    ended = until != NO_COLUMN and not (
        question[BELOW] <= signals[until, READING] <= question[ABOVE]
    )
    discount, horizon = 0.0 if ended else question[GAMMA], 1 / (1 - question[GAMMA])
    cumulant = question[STEP_LENGTH] if summed == NO_COLUMN else signals[summed, HELD]
    # Until a sum that can end has ended or run its course, the baseline may be off by any factor.
    is_untried = until != NO_COLUMN and question[_ENDINGS] == 0
    is_new = question[_STEPS] == 0 or (is_untried and (ended or question[_STEPS] < horizon))
    question[_STEPS] += 1
    question[_AVERAGE] += (cumulant - question[_AVERAGE]) / min(question[_STEPS], horizon)

    # On average a sum has as many steps ahead of it as behind it, and those are known at once.
    question[_AGE] = 1 + discount * question[_AGE]
    change = question[_AGE] - question[_MEAN_AGE]
    question[_MEAN_AGE] += change / min(question[_STEPS], state.windows[0])
    question[_ENDINGS] += ended
    duration = question[_MEAN_AGE] if question[_ENDINGS] else horizon

    x[0] = ended * np.sqrt(state.ridge)  # endings are too rare to outweigh the ridge
    if summed != NO_COLUMN:
        x[1] = features.as_level(signals[summed], question[_AVERAGE])
    before, baseline = question[_BASELINE], question[_AVERAGE] * duration
    question[_BASELINE] = baseline
    return 0.0 if is_new else cumulant + discount * baseline - before, discount, baseline


@lean_kernel
def add_corrections(question: Array, work: Array, corrections: Array) -> None:
    """Add to each baseline in `work` as much of its correction as has lately come true.

    That share is the LSTD(1) weight of the correction as a single feature. Each step counts
    relative to the recent size of things, so that a loud past does not outweigh a quiet present.
    """
    errors, discounts, answers = work[0], work[1], work[2]
    for t, correction in enumerate(corrections):
        memory = max(100.0, min(5 / (1 - question[GAMMA]), work[3, t]))
        predicted = question[_CORRECTION] - discounts[t] * correction
        question[_SIZE] = max(correction**2, errors[t] ** 2, question[_SIZE] * (1 - 1 / memory))
        weight = question[_TRACE] / question[_SIZE] if question[_SIZE] > 1e-300 else 0.0
        question[_OBSERVED] += (weight * errors[t] - question[_OBSERVED]) / memory
        question[_PREDICTED] += (weight * predicted - question[_PREDICTED]) / memory
        question[_TRACE] = discounts[t] * question[_TRACE] + correction
        question[_CORRECTION] = correction
        share = question[_OBSERVED] / question[_PREDICTED] if question[_PREDICTED] > 0 else 0.0
        answers[t] += min(max(share, 0.0), 1.0) * correction
        if question[SUMMED] == NO_COLUMN and not np.isnan(answers[t]):
            steps = min(max(answers[t] / question[STEP_LENGTH], 1.0), 1 / (1 - question[GAMMA]))
            answers[t] = steps * question[STEP_LENGTH]


def drop_traces(table: Array) -> None:
    table[:, [_CORRECTION, _TRACE]] = 0.0
