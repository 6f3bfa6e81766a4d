"""A first guess at each question's answer, which its learner only has to correct.

The guess is that the cumulant keeps its recent average for as long as sums have usually lasted.
So zero weights answer sensibly, and offsets cancel. A correction counts only as far as it has
lately been borne out, so that a change of regime falls back on the guess.
"""

import numpy as np

from gvf_nexting.nexting.gain import update_gain
from gvf_nexting.nexting.lanes import Array
from gvf_nexting.nexting.situation import (
    COUNT,
    HELD,
    READING,
    SHORTEST_MEMORY,
    Situation,
    as_level,
    observe,
)
from gvf_nexting.nexting.td import inner_kernel, lean_kernel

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

    That is (3, questions, steps): the guess's TD error, which is the learner's cumulant, the
    discount, and the guess, which is NaN until the question's signals have had a reading.
    """
    for t in range(len(rows)):
        observe(situation, rows[t], learning, features[t])
        memory = SHORTEST_MEMORY
        for q in range(len(table)):
            own = features[t, features.shape[1] - PER_QUESTION * (q + 1) :]
            posed[0, q, t], posed[1, q, t], posed[2, q, t] = _guess(situation, table[q], own)
            memory = max(memory, min(50 * table[q, _MEAN_AGE], situation.windows[0]))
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

    features[0] = ended
    if summed != NO_COLUMN:
        features[1] = as_level(signals[summed], question[_AVERAGE])
    before, guess = question[_GUESS], question[_AVERAGE] * duration
    question[_GUESS] = guess
    return 0.0 if is_new else cumulant + discount * guess - before, discount, guess


@lean_kernel
def conclude(
    question: Array, errors: Array, discounts: Array, corrections: Array, answers: Array
) -> None:
    """Add to each guess in `answers` as much of its correction as has lately come true.

    That share is the LSTD(1) weight of the correction as a single feature. Each step's vote is
    scaled by the corrections' recent size, so that a loud past does not outvote a quiet present.
    """
    memory = max(100.0, 5 / (1 - question[GAMMA]))
    for t in range(answers.size):
        promised = question[_CORRECTION] - discounts[t] * corrections[t]
        question[_DELIVERED] += (question[_TRACE] * errors[t] - question[_DELIVERED]) / memory
        question[_PROMISED] += (question[_TRACE] * promised - question[_PROMISED]) / memory
        question[_SIZE] = max(corrections[t] ** 2, question[_SIZE] * (1 - 1 / memory))
        vote = corrections[t] / question[_SIZE] if question[_SIZE] > 0 else 0.0
        question[_TRACE] = discounts[t] * question[_TRACE] + vote
        question[_CORRECTION] = corrections[t]
        share = question[_DELIVERED] / question[_PROMISED] if question[_PROMISED] > 0 else 0.0
        answers[t] += min(max(share, 0.0), 1.0) * corrections[t]
        if question[SUMMED] == NO_COLUMN and not np.isnan(answers[t]):
            steps = min(max(answers[t] / question[STEP_LENGTH], 1.0), 1 / (1 - question[GAMMA]))
            answers[t] = steps * question[STEP_LENGTH]


def drop_traces(table: Array) -> None:
    table[:, [_CORRECTION, _TRACE]] = 0.0
