"""One task's values and policy, as a world value function hands them out."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.errors import NextingError


@dataclass(frozen=True, eq=False)
class Task:
    """What was known when the task was made; ask for it again after more learning."""

    q: Floats  # (states, actions): R_MIN for ending anywhere but at a goal, −inf for no known way
    _stop: Floats  # the reward for stopping in each state without a terminal action, or −inf
    _r_min: float
    _explore: Callable[[int], int]

    def action(self, state: int) -> int | None:
        """The best action, or None to stop here. Where no way is known, one that explores."""
        state = self._checked(state)
        best = int(self.q[state].argmax())
        if self._stop[state] >= max(self.q[state, best], self._r_min):
            return None
        return best if self.q[state, best] > self._r_min else self._explore(state)

    def value(self, state: int) -> float:
        """The best total reward from here, the goal's included; −inf if no way is known."""
        state = self._checked(state)
        best = float(max(self._stop[state], self.q[state].max()))
        return best if best > self._r_min else -np.inf

    def _checked(self, state: int) -> int:
        return checked_index(state, len(self._stop), "state")


def checked_index(index: Any, count: int, name: str) -> int:
    try:
        if 0 <= operator.index(index) < count:
            return int(index)
    except TypeError:
        pass
    raise NextingError(f"{name} must be a whole number from 0 to {count - 1}, not {index!r}")
