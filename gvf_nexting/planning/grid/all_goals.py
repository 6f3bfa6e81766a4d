"""The cost from every state of a graph to every other: a whole world value function."""

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.jit import kernel, lean_kernel
from gvf_nexting.planning.grid.moves import Cells, Costs

BLOCK = 128  # goals that are swept together, so that one backup is a few vector instructions
FAR = 2**31  # no way yet; adding an edge to it cannot overflow
NO_WAY = 2**16 - 1

# The links of item i are `states[first[i] : first[i + 1]]`, with as many `costs`.
Links = tuple[Cells, Cells, Costs]


class AllGoals:
    """Two bytes for each pair of states, filled in a block of goals at a time, on first use.

    `sources` links each state to those from which one move reaches it. Sweeps are fastest when
    states with close numbers are close in the graph.
    """

    def __init__(self, sources: Links) -> None:
        self._sources = sources
        n_states = len(sources[0]) - 1
        self._table = np.empty((-(-n_states // BLOCK), n_states, BLOCK), np.uint16)
        self._units = np.zeros(len(self._table))  # the cost of one count; 0 until it is swept

    def solve(self, goals: Cells) -> None:
        for block in np.unique(goals // BLOCK):
            if not self._units[block]:
                self._units[block] = _sweep_block(self._sources, block * BLOCK, self._table[block])

    def between(self, departures: Links, arrivals: Links) -> NDArray[np.float64]:
        """The least cost from each departure to each arrival, by their links and the table."""
        goals, slots = np.unique(arrivals[1], return_inverse=True)
        self.solve(goals)
        slotted = arrivals[0], slots, arrivals[2]
        return _look_up(self._table, self._units, departures, slotted, goals)


@kernel
def _sweep_block(sources: Links, first_goal: int, table: NDArray[np.uint16]) -> float:
    """Fill `table[state, goal - first_goal]`, and return the cost of one count in it."""
    n_states = len(table)
    costs = np.empty((n_states, BLOCK), np.uint32)
    costs[:] = FAR
    goals = np.arange(first_goal, min(first_goal + BLOCK, n_states))
    improved = np.zeros(n_states, np.bool_)
    for goal in goals:
        costs[goal, goal - first_goal], improved[goal] = 0, True
    # Most routes lead straight away from the block, and are right after the first pass.
    order = nearest_first(sources, goals)[0]
    outwards = len(order) > 0
    while _back_up(sources, costs, order, outwards, improved):
        outwards = not outwards
    return _compress(costs.reshape(-1), table.reshape(-1))


@kernel
def nearest_first(sources: Links, goals: Cells) -> tuple[Cells, Cells]:
    """The states that can reach any of the goals, roughly in order, and each state's exact cost.

    Like a sweep of the grid it goes in rounds, here half a typical link wide, with no heap.
    """
    first, states, steps = sources
    n_states = len(first) - 1
    least, order = np.empty(n_states, np.int64), np.empty(n_states, np.int64)
    wave, following = np.empty(n_states, np.int64), np.empty(n_states, np.int64)
    waiting, listed = np.zeros(n_states, np.bool_), np.zeros(n_states, np.bool_)
    least[:] = FAR
    for index, goal in enumerate(goals):
        least[goal], wave[index], waiting[goal] = 0, goal, True
    width = int(steps.sum() / (2 * len(steps) + 1))
    size, count, cheapest = len(goals), 0, 0
    at = np.uint64
    while size:
        entries, limit, size, cheapest = size, cheapest + width, 0, FAR
        for index in range(entries):
            state = at(wave[index])
            cost = least[state]
            if cost > limit:
                following[size], size, cheapest = state, size + 1, min(cheapest, cost)
                continue
            if not listed[state]:
                order[count], count = state, count + 1
            waiting[state], listed[state] = False, True
            for link in range(first[state], first[state + at(1)]):
                source, offer = at(states[at(link)]), cost + steps[at(link)]
                if offer < least[source]:
                    least[source], cheapest = offer, min(cheapest, offer)
                    if not waiting[source]:
                        following[size], size, waiting[source] = source, size + 1, True
        wave, following = following, wave
    return order[:count], least


@lean_kernel
def _back_up(
    sources: Links, costs: Costs, order: Cells, outwards: bool, improved: NDArray[np.bool_]
) -> bool:
    """cost[s, g] = min(cost[s, g], step + cost[s', g]) for each s' that improved. True if any."""
    first, states, steps = sources
    at = np.uint64
    busy = False
    for index in range(len(order)):
        state = at(order[index if outwards else len(order) - 1 - index])
        if not improved[state]:
            continue
        improved[state], busy = False, True
        for link in range(first[state], first[state + at(1)]):
            source, step = at(states[at(link)]), steps[at(link)]
            if source == state:
                continue
            changes = np.uint32(0)
            for goal in range(costs.shape[1]):
                known = costs[source, goal]
                best = min(known, np.uint32(costs[state, goal] + step))
                costs[source, goal] = best
                changes = np.uint32(changes | (known ^ best))
            improved[source] |= changes != 0
    return busy


@lean_kernel
def _compress(costs: Costs, counts: NDArray[np.uint16]) -> float:
    highest = np.int32(1)
    for index in range(len(costs)):
        highest = max(highest, np.int32(costs[index]))  # FAR is negative as an int32
    unit = max(float(highest) / (NO_WAY - 1), 1.0)
    scale, half = np.float32(1 / unit), np.float32(0.5)
    for index in range(len(costs)):
        cost = np.int32(costs[index])
        counts[index] = NO_WAY if cost < 0 else np.int32(np.float32(cost) * scale + half)
    return unit


@kernel
def _look_up(
    table: NDArray[np.uint16],
    units: NDArray[np.float64],
    departures: Links,
    arrivals: Links,
    goals: Cells,
) -> NDArray[np.float64]:
    """As `between`, but the links of `arrivals` are places in `goals`."""
    first_exit, exits, exit_costs = departures
    first_entry, entries, entry_costs = arrivals
    result, to_goal = np.empty((len(first_exit) - 1, len(first_entry) - 1)), np.empty(len(goals))
    for start in range(result.shape[0]):
        for slot, goal in enumerate(goals):
            block, best = goal // BLOCK, np.inf
            for link in range(first_exit[start], first_exit[start + 1]):
                count = table[block, exits[link], goal % BLOCK]
                if count != NO_WAY:
                    best = min(best, exit_costs[link] + count * units[block])
            to_goal[slot] = best
        for end in range(result.shape[1]):
            best = np.inf
            for link in range(first_entry[end], first_entry[end + 1]):
                best = min(best, to_goal[entries[link]] + entry_costs[link])
            result[start, end] = best
    return result
