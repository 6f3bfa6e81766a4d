"""Choose among a question's candidate answers by their errors, and say how far off the choice is.

Most of the candidates are plain means, so that learning has to earn its place. A tally holds the
squared errors of past answers against their returns. It needs no history: each TD error adds to
the error of every earlier answer whose sum is still open, and traces keep count of those.
"""

import numpy as np

from gvf_nexting.common.arrays import Array, Record
from gvf_nexting.common.jit import inner_kernel, lean_kernel
from gvf_nexting.nexting.answering.tables import ADDS_ENDING
from gvf_nexting.nexting.readings import NEGLIGIBLE

# The candidates: four means; the mean return; the baseline; the two learners; and the median of
# like waits. The means are of the cumulant since it last changed its ways, over at most so many
# sums. Where a sum can end they are of returns, over ten times as many.
_WINDOWS = (1000.0, 10.0, 2.0, 0.4)
_CONSTANT, _BASELINE, _LINEAR, _LSTD, _MEDIAN, _N_CANDIDATES = range(4, 10)
_SKEW = 1.3  # times the least squared error, that the median may have; higher uses it more
_N_BINS = 7  # of answers by size, each with its own expected error; higher needs more data
_MEMORY = 100.0  # of candidates' errors, in sums; higher chooses more surely, and later
_ERROR_MEMORY = 10.0  # the same for the expected error of each bin
_RECENT = 32.0  # steps that tell how the cumulant behaves now; higher notices a change later
_UNSTEADY = 6.0  # the ratio of variances that is a change; higher averages across more of them
_QUIET = 30.0  # a lasting fall in variance that outdates the tallies; higher keeps them longer
_HEAD_START = 16.0  # sums for which a learner known to be best goes unchallenged; higher is surer

# A tally's columns: squared errors, the answers that they cover, and the traces of the two.
_SQUARES, _COUNT, _OPEN_ERROR, _OPEN_COUNT = range(4)

SELECTION = np.dtype(
    [
        ("candidates", float, (_N_CANDIDATES,)),
        ("head_start", float, (_N_CANDIDATES,)),
        ("weights", float, (_N_CANDIDATES,)),
        ("tallies", float, (_N_CANDIDATES, 4)),
        ("bins", float, (_N_BINS, 4)),
        *((name, float, (len(_WINDOWS),)) for name in ("means", "returns", "n_returns")),
        # A count, a mean and a variance of the cumulant
        *((name, float, (3,)) for name in ("recent", "steady", "overall")),
        *((name, float) for name in ("answer", "steps", "age")),
    ]
)


def favour_linear(table: Array) -> None:
    """For linear learners that had learned before there were any tallies."""
    table["head_start"][:, _LINEAR] = _HEAD_START


def drop_traces(table: Array) -> None:
    table["tallies"][..., _OPEN_ERROR:] = table["bins"][..., _OPEN_ERROR:] = table["age"] = 0.0


@lean_kernel
def select(table: Array, all_terms: Array, steps: Array) -> None:
    """Fill in the answer and its expected error, for (questions, steps)."""
    for q in range(len(table)):
        state, terms = table[q], all_terms[q]
        for t in range(steps.shape[1]):
            step = steps[q, t]
            if np.isnan(step.baseline):
                continue
            state.steps += 1
            # Learners improve, so the memory is never more than a part of their lives.
            memory = max(_RECENT, min(_MEMORY * max(step.duration, 10.0), state.steps / 6))
            _update_means(state, step)
            _score_candidates(state, terms, step, 1 - 1 / memory)
            unchanged = _weigh(state, step)
            if not np.isnan(step.lstd[0]):
                unchanged += state.weights[_LSTD] * (step.lstd[1] - step.lstd[0])
            error = step.cumulant + step.discount * unchanged - state.answer
            _restart_if_outdated(state, terms, step)
            state.answer = step.answer = min(max(_weigh(state, step), terms.low), terms.high)
            step.expected_error = _expected_error(state, terms, step, error, memory)


@inner_kernel
def _update_means(state: Record, step: Record) -> None:
    memory = 10 * _MEMORY * max(step.duration, 10.0)
    state.age += 1  # the discounted count of the open sums, to each of which this step adds
    for k, window in enumerate(_WINDOWS):
        kept = 1 - 1 / (10 * window * max(step.duration, 2.0))
        state.returns[k] = kept * state.returns[k] + state.age * step.cumulant
        state.n_returns[k] = kept * state.n_returns[k] + state.age * (1 - step.discount)
    state.age *= step.discount

    recent, steady = state.recent, state.steady
    _average(recent, step.cumulant, _RECENT)
    _average(steady, step.cumulant, memory)
    _average(state.overall, step.cumulant, memory)
    if steady[2] + (steady[1] - recent[1]) ** 2 > _UNSTEADY * recent[2]:
        steady[0], steady[1], steady[2] = recent[0], recent[1], recent[2]
        state.means[:] = recent[1]
    else:
        for k, window in enumerate(_WINDOWS):
            count = max(1.0, min(steady[0], window * step.duration))
            state.means[k] += (step.cumulant - state.means[k]) / count


@inner_kernel
def _average(moments: Array, value: float, memory: float) -> None:
    moments[0] = min(moments[0] + 1, memory)
    share, deviation = 1 / moments[0], value - moments[1]
    moments[1] += share * deviation
    moments[2] = (1 - share) * (moments[2] + share * deviation**2) + NEGLIGIBLE**2


@inner_kernel
def _score_candidates(state: Record, terms: Record, step: Record, fading: float) -> None:
    lstd = step.linear if np.isnan(step.lstd[0]) else step.lstd[0]
    median = lstd if np.isnan(step.median) else step.median
    others = state.returns[0] / state.n_returns[0], step.baseline, step.linear, lstd, median
    for k in range(_N_CANDIDATES):
        if k >= _CONSTANT:
            value = others[k - _CONSTANT]
        elif terms.ends:
            value = state.returns[k] / state.n_returns[k]
        else:
            value = state.means[k] * step.duration
        error = step.cumulant + step.discount * value - state.candidates[k]
        _tally(state.tallies[k], error, step.discount, fading, 1.0)
        state.candidates[k] = value
        state.head_start[k] = max(state.head_start[k] - 1 / step.duration, 0.0)


@inner_kernel
def _tally(tally: Array, error: float, discount: float, fading: float, weight: float) -> None:
    """Take in a TD error, and then open a new answer of this weight."""
    errors, count = tally[_OPEN_ERROR], tally[_OPEN_COUNT]
    tally[_SQUARES] = max(fading * (tally[_SQUARES] + error * (2 * errors + error * count)), 0.0)
    tally[_COUNT] = fading * (tally[_COUNT] + (1 - discount**2) * count)
    tally[_OPEN_ERROR] = fading * discount * (errors + error * count)
    tally[_OPEN_COUNT] = fading * discount**2 * count + weight
    for i in range(tally.size):
        tally[i] = tally[i] if abs(tally[i]) > NEGLIGIBLE**2 else 0.0


@inner_kernel
def _restart_if_outdated(state: Record, terms: Record, step: Record) -> None:
    """Forget errors that say nothing about the present, and go by what is known of it instead."""
    steady, overall, tallies = state.steady, state.overall, state.tallies
    is_quiet = (
        not terms.ends
        and steady[0] > max(3 * _RECENT, step.duration)
        and overall[2] > _QUIET * steady[2]
    )
    is_first_ending = step.is_untried and step.ended
    if not (is_quiet or is_first_ending or step.command_changed):
        return
    for k in range(_N_CANDIDATES):
        tallies[k], state.head_start[k] = 0.0, 0.0
        tallies[k, _OPEN_COUNT] = 1.0
    if step.command_changed:  # which only one learner can answer
        state.head_start[_LSTD] = _HEAD_START
        return
    state.bins[:] = 0.0
    if is_quiet:  # the steady mean was right, as far as anyone can tell
        overall[0], overall[1], overall[2] = steady[0], steady[1], steady[2]
        for k in range(_N_CANDIDATES):
            miss = (state.candidates[k] - state.candidates[0]) ** 2 if k >= _CONSTANT else 0.0
            tallies[k, _SQUARES] = steady[0] * (miss + steady[2] * step.duration / 2)
            tallies[k, _COUNT] = steady[0]


@inner_kernel
def _weigh(state: Record, step: Record) -> float:
    """Average the candidates by the likelihood of their errors, of which each sum has one.

    A median does not aim at the least squared error, so it takes over wherever it comes close.
    """
    squares, weights, least = state.tallies[:, _SQUARES], state.weights, np.inf
    for k in range(_MEDIAN):
        least = min(least, squares[k] + NEGLIGIBLE**2)
    total, power = 0.0, 3 + state.tallies[0, _COUNT] / step.duration / 2
    favoured = 0.0  # young tallies flatter a constant, whose errors show only as its sums end
    for k in range(_MEDIAN):
        weights[k] = (least / max(squares[k], least)) ** power
        favoured += min(state.head_start[k], 1.0)
        total += weights[k]
    slack = min(1.2 * _SKEW * least, squares[_CONSTANT]) - squares[_MEDIAN]
    share = 0.0 if np.isnan(step.median) else min(max(slack / (0.2 * least), 0.0), 1.0)
    answer = state.candidates[_LINEAR]
    for k in range(_N_CANDIDATES):
        weights[k] = share if k == _MEDIAN else (1 - share) * weights[k] / total
        weights[k] = (1 - favoured) * weights[k] + min(state.head_start[k], 1.0)
        answer += weights[k] * (state.candidates[k] - state.candidates[_LINEAR])
    return float(answer)


@inner_kernel
def _expected_error(
    state: Record, terms: Record, step: Record, error: float, memory: float
) -> float:
    """The root mean square error of recent answers; if the sum can end, of those of like size."""
    size, usual = abs(step.answer), abs(state.candidates[_CONSTANT])
    place = (_N_BINS - 1) * size / (size + usual + NEGLIGIBLE) if terms.ends else 0.0
    if not terms.ends:
        memory = min(memory, _ERROR_MEMORY * max(step.duration, 10.0))
    squares = count = all_squares = all_count = 0.0
    for b in range(_N_BINS):
        tally, weight = state.bins[b], max(0.0, 1 - abs(place - b))
        _tally(tally, error, step.discount, 1 - 1 / memory, weight)
        squares, count = squares + weight * tally[_SQUARES], count + weight * tally[_COUNT]
        all_squares, all_count = all_squares + tally[_SQUARES], all_count + tally[_COUNT]
    if all_count > 0:  # a bin that is still empty goes by the others
        squares, count = squares + all_squares / all_count, count + 1
    if terms.high < np.inf:  # what has not happened yet still may
        doubt = terms.high if terms.summed == ADDS_ENDING else size
        squares, count = squares + step.duration * doubt**2 / 12, count + step.duration
    return float(np.sqrt(squares / count)) if count > 0 else size
