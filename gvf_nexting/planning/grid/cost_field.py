"""One goal's costs from every cell: swept outwards, resumed and repaired.

Rewards are minus time and γ is 1, so a value is minus a cost, and it is the cost that is stored.
"""

import numpy as np

from gvf_nexting.common.jit import kernel, lean_kernel
from gvf_nexting.planning.grid.moves import (
    COL_STEP,
    PLAIN,
    ROW_STEP,
    STRAIGHT,
    UNREACHED,
    Cells,
    Costs,
    Moves,
    cost_via,
    neighbour,
)

EVERYWHERE = 0  # a border cell: no sweep reaches it, so one that waits for it covers the map
REPAIR_SHARE = 8  # invalidating a cell's cost is about this much dearer than sweeping it


class CostField:
    """The cost from each cell to the nearest of `goals`, worked out only as far as it is needed.

    Every cost belongs to a real route. It is the best one once no cell of the frontier, where the
    sweep paused, is cheaper.
    """

    def __init__(self, goals: Cells, size: int) -> None:
        self._goals = goals
        self.costs: Costs = np.empty(size, np.uint32)
        self._frontier: Cells  # sorted entries, each `cost << 32 | cell`
        self._swept: int
        self._restart()

    def settle(self, moves: Moves, cell: int = EVERYWHERE) -> bool:
        """Make the costs exact from the goal out to `cell`. False if it has no way to the goal."""
        if self._changes:
            self._repair(moves)
        if len(self._frontier) and self._frontier[0] >> 32 < self.costs[cell]:
            self._frontier, swept = sweep(moves, self.costs, self._frontier, cell)
            self._frontier.sort()
            self._swept = min(self._swept + swept, len(self.costs))
        return bool(self.costs[cell] != UNREACHED)

    def note_changes(self, cells: Cells) -> bool:
        """Queue a repair. False once so many cells wait that a new field would be cheaper."""
        self._changes.append(cells)
        self._waiting += len(cells)
        return self._waiting * REPAIR_SHARE < len(self.costs)

    def _restart(self) -> None:
        self.costs.fill(UNREACHED)
        self.costs[self._goals] = 0
        self._frontier = self._goals
        self._changes: list[Cells] = []
        self._waiting = self._swept = 0

    def _repair(self, moves: Moves) -> None:
        changed, self._changes, self._waiting = np.concatenate(self._changes), [], 0
        border, finished = invalidate(moves, self.costs, changed, self._swept // REPAIR_SHARE)
        if finished:
            cells = np.concatenate([self._frontier & UNREACHED, border])
            cells = cells[self.costs[cells] != UNREACHED]
            self._frontier = np.unique(self.costs[cells].astype(np.int64) << 32 | cells)
        else:
            self._restart()


@kernel
def sweep(moves: Moves, costs: Costs, seeds: Cells, until: int | np.int64) -> tuple[Cells, int]:
    """Back costs up outwards from `seeds` until that of the cell `until` is exact.

    Seeds are sorted entries `cost << 32 | cell`. Returns the entries still to do, and the number
    done. Each round takes every entry within one straight step of the cheapest. Those can hardly
    improve each other, so they need no heap, and one that is improved is simply entered again.
    """
    wave, following = np.empty(1024, np.int64), np.empty(1024, np.int64)
    count = admitted = swept = np.int64(0)
    cheapest = np.int64(UNREACHED)
    while True:
        if admitted < len(seeds):
            cheapest = min(cheapest, seeds[admitted] >> 32)
        if cheapest >= costs[until]:
            break
        limit = cheapest + STRAIGHT
        while admitted < len(seeds) and seeds[admitted] >> 32 < limit:
            wave = with_room(wave, count + 1)
            wave[count] = seeds[admitted]
            count += 1
            admitted += 1
        following = with_room(following, 8 * count)
        swept += count
        count, cheapest = _advance(moves, costs, wave, count, limit, following)
        wave, following = following, wave
    remaining = with_room(wave, count + len(seeds) - admitted)
    for index in range(admitted, len(seeds)):
        remaining[count] = seeds[index]
        count += 1
    return remaining[:count], int(swept)


@lean_kernel
def _advance(
    moves: Moves, costs: Costs, wave: Cells, count: np.int64, limit: np.int64, following: Cells
) -> tuple[np.int64, np.int64]:
    """One round: expand the entries below `limit`. Returns the next wave's size and least cost."""
    weights, ground, steps, stride = moves
    paced = len(steps) > 1
    at = np.uint64  # an unsigned index skips the test for counting from the end
    size, cheapest = np.int64(0), np.int64(UNREACHED)
    for index in range(count):
        entry = wave[index]
        cost, cell = entry >> 32, entry & UNREACHED
        if cost != costs[at(cell)]:
            continue
        if cost >= limit:
            following[at(size)] = entry
            size += 1
            cheapest = min(cheapest, cost)
            continue
        for direction in range(8):
            across, along = COL_STEP[direction], ROW_STEP[direction] * stride
            source = cell - across - along
            known = costs[at(source)]
            if known <= cost:
                continue
            weight = np.int64(weights[at(source)])
            step = steps[at(ground[at(source)] if paced else 0), direction]
            offer = cost + step * weight // PLAIN
            if offer >= known or weight == 0:
                continue
            if direction & 1 and not (weights[at(cell - across)] and weights[at(cell - along)]):
                continue
            costs[at(source)] = offer
            following[at(size)] = offer << 32 | source
            size += 1
            cheapest = min(cheapest, offer)
    return size, cheapest


@kernel
def invalidate(moves: Moves, costs: Costs, changed: Cells, budget: int) -> tuple[Cells, bool]:
    """Forget each cost that no move bears out since the `changed` cells changed.

    Returns the cells to sweep again from, and False if it gave up after `budget` cells.
    """
    suspects = np.empty(9 * len(changed), np.int64)
    count = np.int64(0)
    for cell in changed:
        suspects[count] = cell
        count = _suspect_neighbours(costs, cell, moves.stride, suspects, count + 1)
    done = 0
    while done < count and budget >= 0:
        cell = suspects[done]
        done += 1
        if costs[cell] == 0 or costs[cell] == UNREACHED:
            continue
        if _best_move(moves, costs, cell) < 0:
            costs[cell] = UNREACHED
            budget -= 1
            suspects = with_room(suspects, count + 8)
            count = _suspect_neighbours(costs, cell, moves.stride, suspects, count)
    return suspects[:count], budget >= 0


@lean_kernel
def _suspect_neighbours(
    costs: Costs, cell: int, stride: int, suspects: Cells, count: np.int64
) -> np.int64:
    for direction in range(8):
        suspects[count] = neighbour(cell, direction, stride)
        count += costs[suspects[count]] != UNREACHED
    return count


@kernel
def descend(moves: Moves, costs: Costs, start: int) -> Cells:
    """The cells that the greedy policy visits from a settled `start` to the goal."""
    route = np.empty(128, np.int64)
    route[0] = cell = start
    count = np.int64(1)
    while costs[cell]:
        route = with_room(route, count + 1)
        while costs[cell] and count < len(route):
            route[count] = cell = neighbour(cell, _best_move(moves, costs, cell), moves.stride)
            count += 1
    return route[:count]


@lean_kernel
def _best_move(moves: Moves, costs: Costs, cell: int) -> int:
    """A direction that gets to the goal within the cell's cost, or -1."""
    for direction in range(8):
        nearer = costs[neighbour(cell, direction, moves.stride)] < costs[cell]
        if nearer and cost_via(moves, costs, cell, direction) <= costs[cell]:
            return direction
    return -1


@kernel
def with_room(entries: Cells, size: np.int64) -> Cells:
    if size <= len(entries):
        return entries
    grown = np.empty(2 * size, np.int64)
    for index in range(len(entries)):
        grown[index] = entries[index]
    return grown
