"""Which of many inputs a group of signals learns from, so that its cost has a bound."""

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.nexting.what_if.history import TRENDS, History

MOST_INPUTS = 8  # of a group; more explain more, and cost their cube to learn
_DELAYS = (2, 6, 16, 48)  # steps after a command at which its effect is looked for
_CHANCE = 40.0  # over the number of rows: a squared correlation; higher overlooks weaker effects
_LOYALTY = 2.0  # how much better a new input must be; higher changes, and so relearns, less often


def relevant_inputs(history: History, rows: Array, signals: Array, chosen: Array) -> Array:
    """All inputs that have moved or, if those are too many, those that these rows speak for.

    Inputs count from the first, and `chosen` are those in use so far.
    """
    n_signals, room = history.usual.shape[2], max(MOST_INPUTS, len(chosen))
    moved = np.flatnonzero((history.trackers["high"] > history.trackers["low"])[n_signals:])
    if len(moved) <= room:
        return moved if np.setdiff1d(moved, chosen).size else chosen
    commands, speeds = (
        history.tracks[rows[:, None] % len(history.tracks), TRENDS, columns]
        for columns in (n_signals + moved, signals)
    )
    scores = np.zeros(len(moved))
    for delay in (delay for delay in _DELAYS if 2 * delay < len(rows)):
        correlations = _unit(commands[:-delay]).T @ _unit(speeds[delay:] - speeds[:-delay])
        scores = np.maximum(scores, (correlations**2).max(axis=1))
    chance = _CHANCE / len(rows)
    # These rows cannot speak against an input that rested throughout.
    kept = np.where(commands.any(axis=0), _LOYALTY * scores + chance, np.inf)
    scores = np.where(np.isin(moved, chosen), kept, scores)
    best = np.argsort(-scores)[:room]
    wanted = np.sort(moved[best[scores[best] >= chance]])
    return wanted if np.setdiff1d(wanted, chosen).size else chosen


def _unit(columns: Array) -> Array:
    centred = columns - columns.mean(axis=0)
    return np.asarray(centred / (np.linalg.norm(centred, axis=0) + 1e-100))
