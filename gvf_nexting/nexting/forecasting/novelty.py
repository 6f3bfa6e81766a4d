"""How unlike the recent commands the present ones are, which no past error can tell."""

import numpy as np

from gvf_nexting.common.arrays import Array, Record
from gvf_nexting.common.jit import inline_kernel
from gvf_nexting.nexting.readings import NEGLIGIBLE, wrapped

_WINDOW = 30.0  # steps for which a change of command is news; higher stays wary for longer
_RISE, _FALL = 100.0, 1000.0  # steps in which the usual move follows larger and smaller ones
_MARGIN = 4.0  # times the usual move is still familiar; higher is wary less often
_FIRST_STEPS = 100  # after an input's first move, in which nothing is known of its effect

NOVELTY = np.dtype(
    [
        ("command", np.float64),
        ("move", np.float64),  # its deviation from its moving average
        ("usual", np.float64),
        ("largest", np.float64),  # familiar move that there has ever been
        ("moved_for", np.int64),  # steps
    ]
)


def new_novelty(n_inputs: int) -> Array:
    novelty = np.zeros(n_inputs, NOVELTY)
    novelty["command"] = np.nan
    return novelty


@inline_kernel
def follow_command(state: Record, column: Record) -> tuple[float, float]:
    """The unfamiliar part of its move over the largest familiar one; and a first move itself.

    Nothing is known of a first move's effect, so it is taken as one unit for each of its own.
    """
    change = wrapped(column.reading - state.command, column.turn)
    state.command = column.reading
    move = state.move * (1 - 1 / _WINDOW) + (0.0 if np.isnan(change) else change)
    state.move, size = move if abs(move) > NEGLIGIBLE else 0.0, abs(move)
    state.usual += (size + NEGLIGIBLE - state.usual) / (_RISE if size > state.usual else _FALL)
    state.largest = max(state.largest, _MARGIN * state.usual)
    state.moved_for += state.moved_for > 0 or size > 0
    excess = max(size - _MARGIN * state.usual, 0.0)
    return excess / state.largest, size if state.moved_for < _FIRST_STEPS else 0.0
