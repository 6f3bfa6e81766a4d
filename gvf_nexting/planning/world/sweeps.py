"""Dyna's planning: backward sweeps of values over inferred transitions.

`q[pair]` and `v[state]` are one goal's values, where pair = state · n_actions + action. Every
sweep leaves q = reward + Σ p · v true, which is what lets p be inferred from them again.
"""

from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Floats, Indices
from gvf_nexting.common.jit import kernel

_PATIENCE = 4  # backups per state after which starting afresh is quicker than repairing


class Dynamics(NamedTuple):
    """Inferred transitions as a list of edges, indexed from both ends."""

    rewards: Floats  # per pair
    first_edge: Indices  # per pair, and one more: its edges end where the next pair's begin
    successors: Indices  # per edge
    chances: Floats  # per edge
    first_source: Indices  # per state, and one more
    sources: Indices  # the pairs that lead to each state

    @classmethod
    def unknown(cls, rewards: Floats, n_states: int) -> "Dynamics":
        first_edge, none = np.zeros(len(rewards) + 1, np.int64), np.zeros(0, np.int64)
        return cls(rewards, first_edge, none, np.zeros(0), np.zeros(n_states + 1, np.int64), none)

    @classmethod
    def of(
        cls, rewards: Floats, n_states: int, pairs: Indices, successors: Indices, chances: Floats
    ) -> "Dynamics":
        """From edges in any order."""
        order = np.argsort(pairs, kind="stable")
        first_edge = np.searchsorted(pairs[order], np.arange(len(rewards) + 1))
        reverse = _reverse(first_edge, successors[order], n_states)
        return cls(rewards, first_edge, successors[order], chances[order], *reverse)

    def replacing(self, pair: int, successors: Indices, chances: Floats) -> "Dynamics":
        start, end = self.first_edge[pair : pair + 2]
        first_edge = self.first_edge.copy()
        first_edge[pair + 1 :] += len(successors) - (end - start)
        successors = np.concatenate([self.successors[:start], successors, self.successors[end:]])
        chances = np.concatenate([self.chances[:start], chances, self.chances[end:]])
        reverse = _reverse(first_edge, successors, len(self.first_source) - 1)
        return Dynamics(self.rewards, first_edge, successors, chances, *reverse)


@kernel
def _reverse(first_edge: Indices, successors: Indices, n_states: int) -> tuple[Indices, Indices]:
    first_source, sources = np.zeros(n_states + 1, np.int64), np.zeros(len(successors), np.int64)
    for state in successors:
        first_source[state] += 1
    for state in range(n_states):
        first_source[state + 1] += first_source[state]
    for pair in range(len(first_edge) - 1):
        for edge in range(first_edge[pair], first_edge[pair + 1]):
            first_source[successors[edge]] -= 1
            sources[first_source[successors[edge]]] = pair
    return first_source, sources


@kernel
def repair(
    q: Floats, v: Floats, dynamics: Dynamics, pair: int, r_min: float, tolerance: float
) -> None:
    """Spread a change in one pair's transitions through the values of every goal."""
    n_states = len(v)
    state = pair // (q.shape[1] // n_states)
    stop, queue, queued = _workspace(n_states, r_min)
    for goal in range(n_states):
        before, q[goal, pair] = q[goal, pair], _backup(v[goal], dynamics, pair)
        if max(before, q[goal, pair]) <= r_min and v[goal, state] == r_min:
            continue
        stop[goal], queue[0] = 0.0, state
        budget = _PATIENCE * n_states if tolerance else np.inf
        if not _sweep(q[goal], v[goal], stop, dynamics, queue, queued, tolerance, budget):
            # A value that falls far is counted down a step at a time; one that rises is not.
            solve(q[goal], v[goal], stop, dynamics, r_min, tolerance)
        stop[goal] = r_min


@kernel
def solve(
    q: Floats, v: Floats, stop: Floats, dynamics: Dynamics, r_min: float, tolerance: float
) -> None:
    """Compute from nothing the values of the task that pays `stop[s]` for stopping in s."""
    _, queue, queued = _workspace(len(v), r_min)
    for state in range(len(v)):
        v[state] = r_min
    for pair in range(len(q)):
        q[pair] = _backup(v, dynamics, pair)
    for state in range(len(v)):
        if stop[state] > r_min:
            queue[0] = state
            _sweep(q, v, stop, dynamics, queue, queued, tolerance, np.inf)


@kernel(inline="always")
def _workspace(n_states: int, r_min: float) -> tuple[Floats, Indices, Indices]:
    stop = np.zeros(n_states)
    for state in range(n_states):
        stop[state] = r_min
    return stop, np.zeros(n_states, np.int64), np.zeros(n_states, np.int64)


@kernel
def _sweep(
    q: Floats,
    v: Floats,
    stop: Floats,
    dynamics: Dynamics,
    queue: Indices,
    queued: Indices,
    tolerance: float,
    budget: float,
) -> bool:
    """Back up from `queue[0]` until no value moves by `tolerance` steps. False if out of budget."""
    n_states, n_actions = len(v), len(q) // len(v)
    head, waiting = 0, 1
    while waiting:
        state = queue[head]
        queued[state] = 0
        head, waiting, budget = (head + 1) % n_states, waiting - 1, budget - 1
        best, step = stop[state], 0.0
        for pair in range(state * n_actions, (state + 1) * n_actions):
            if q[pair] > best:
                best, step = q[pair], -dynamics.rewards[pair]
        if budget < 0 or abs(best - v[state]) <= tolerance * step:
            continue
        v[state] = best
        for i in range(dynamics.first_source[state], dynamics.first_source[state + 1]):
            pair = dynamics.sources[i]
            source = pair // n_actions
            before, q[pair] = q[pair], _backup(v, dynamics, pair)
            slack = -2 * tolerance * dynamics.rewards[pair]  # v may be above the best q
            if not queued[source] and max(before, q[pair]) + slack >= v[source]:
                queue[(head + waiting) % n_states], queued[source] = source, 1
                waiting += 1
    return budget >= 0


@kernel(inline="always")
def _backup(v: Floats, dynamics: Dynamics, pair: int) -> float:
    start, end = dynamics.first_edge[pair], dynamics.first_edge[pair + 1]
    expected = 0.0 if end > start else -np.inf
    for edge in range(start, end):
        expected += dynamics.chances[edge] * v[dynamics.successors[edge]]
    return float(dynamics.rewards[pair] + expected)
