"""A first guess at each question's answer, which its learner only has to correct.

The guess is that the cumulant keeps its recent average for as long as sums have usually lasted.
So zero weights answer sensibly, and offsets cancel. A correction counts only as far as it has
lately been borne out, so that a change of regime falls back on the guess.
"""

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import inner_kernel, lean_kernel
from gvf_nexting.nexting.answering.features import (
    COUNT,
    HELD,
    READING,
    SHORTEST_MEMORY,
    Situation,
    as_level,
    observe,
)
from gvf_nexting.nexting.td.gain import update_gain

NO_COLUMN = -1
PER_QUESTION = 2  # features: whether its sum has just ended, and its cumulant's recent average

# The columns of the questions' table: first what defines a question, then its running figures.
SUMMED, WATCHED, ABOVE, BELOW, GAMMA, STEP_LENGTH = range(6)
_STEPS, _AVERAGE, _AGE, _MEAN_AGE, _ENDINGS, _GUESS = range(6, 12)
_CORRECTION, _TRACE, _SIZE, _DELIVERED, _PROMISED = range(12, 17)
N_COLUMNS = 17


@lean_kernel
def pose(
    situation: Situation,
    table: Array,
    rows: Array,
    learning: bool,
    features: Array,
    gains: Array,
    posed: Array,
) -> None:
    """Fill in, by step, the zeroed features, the gains, and `posed`.

    That is (questions, 4, steps): the guess's TD error, which is the learner's cumulant; the
    discount; the guess, which is NaN until the question's signals have had a reading; and the
    steps that some tens of its sums last.
    """
    for t in range(len(rows)):
        observe(situation, rows[t], learning, features[t])
        memory = SHORTEST_MEMORY
        for q in range(len(table)):
            own = features[t, features.shape[1] - PER_QUESTION * (q + 1) :]
            posed[q, 0, t], posed[q, 1, t], posed[q, 2, t] = _guess(situation, table[q], own)
            posed[q, 3, t] = 50 * table[q, _MEAN_AGE]
            memory = max(memory, min(posed[q, 3, t], situation.windows[0]))
        if learning and situation.covariance.size:
            ridge, turn = situation.ridge, situation.turn[0]
            update_gain(situation.covariance, features[t], gains[t], 1.0, memory, ridge, turn)
            situation.turn[0] += 1


@inner_kernel
def _guess(situation: Situation, question: Array, features: Array) -> tuple[float, float, float]:
    signals, summed, watched = situation.signals, int(question[SUMMED]), int(question[WATCHED])
    for column in (summed, watched):
        if column != NO_COLUMN and signals[column, COUNT] == 0:
            return 0.0, 0.0, np.nan
    ended = watched != NO_COLUMN and not (
        question[BELOW] <= signals[watched, READING] <= question[ABOVE]
    )
    discount, horizon = 0.0 if ended else question[GAMMA], 1 / (1 - question[GAMMA])
    cumulant = question[STEP_LENGTH] if summed == NO_COLUMN else signals[summed, HELD]
    # Until a sum that can end has ended or run its course, the guess may be off by any factor.
    is_untried = watched != NO_COLUMN and question[_ENDINGS] == 0
    is_new = question[_STEPS] == 0 or (is_untried and (ended or question[_STEPS] < horizon))
    question[_STEPS] += 1
    question[_AVERAGE] += (cumulant - question[_AVERAGE]) / min(question[_STEPS], horizon)

    # On average a sum has as many steps ahead of it as behind it, and those are known at once.
    question[_AGE] = 1 + discount * question[_AGE]
    change = question[_AGE] - question[_MEAN_AGE]
    question[_MEAN_AGE] += change / min(question[_STEPS], situation.windows[0])
    question[_ENDINGS] += ended
    duration = question[_MEAN_AGE] if question[_ENDINGS] else horizon

    features[0] = ended * np.sqrt(situation.ridge)  # endings are too rare to outweigh the ridge
    if summed != NO_COLUMN:
        features[1] = as_level(signals[summed], question[_AVERAGE])
    before, guess = question[_GUESS], question[_AVERAGE] * duration
    question[_GUESS] = guess
    return 0.0 if is_new else cumulant + discount * guess - before, discount, guess


@lean_kernel
def conclude(question: Array, posed: Array, corrections: Array) -> None:
    """Add to each guess in `posed` as much of its correction as has lately come true.

    That share is the LSTD(1) weight of the correction as a single feature. Each step's vote is
    scaled by the recent size of things, so that a loud past does not outvote a quiet present.
    """
    errors, discounts, answers = posed[0], posed[1], posed[2]
    for t, correction in enumerate(corrections):
        memory = max(100.0, min(5 / (1 - question[GAMMA]), posed[3, t]))
        promised = question[_CORRECTION] - discounts[t] * correction
        question[_SIZE] = max(correction**2, errors[t] ** 2, question[_SIZE] * (1 - 1 / memory))
        vote = question[_TRACE] / question[_SIZE] if question[_SIZE] > 1e-300 else 0.0
        question[_DELIVERED] += (vote * errors[t] - question[_DELIVERED]) / memory
        question[_PROMISED] += (vote * promised - question[_PROMISED]) / memory
        question[_TRACE] = discounts[t] * question[_TRACE] + correction
        question[_CORRECTION] = correction
        share = question[_DELIVERED] / question[_PROMISED] if question[_PROMISED] > 0 else 0.0
        answers[t] += min(max(share, 0.0), 1.0) * correction
        if question[SUMMED] == NO_COLUMN and not np.isnan(answers[t]):
            steps = min(max(answers[t] / question[STEP_LENGTH], 1.0), 1 / (1 - question[GAMMA]))
            answers[t] = steps * question[STEP_LENGTH]


def drop_traces(table: Array) -> None:
    table[:, [_CORRECTION, _TRACE]] = 0.0
