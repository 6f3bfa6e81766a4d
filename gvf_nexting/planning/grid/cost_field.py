"""One goal's costs from every cell: swept outwards, resumed and repaired.

Rewards are minus time and γ is 1, so a value is minus a cost, and it is the cost that is stored.
"""

from typing import NamedTuple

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
BAND = 98  # of ranks in a round; on open floor, a step that is not straight for the start adds more
REPAIR_SHARE = 8  # invalidating a cell's cost is about this much dearer than sweeping it


class CostField:
    """The cost from each cell to the nearest of `goals`, worked out only as far as it is needed.

    Every cost belongs to a real route. It is the best one once no cell of the frontier, where the
    sweep paused, could lead to a cheaper.
    """

    def __init__(self, goals: Cells, size: int) -> None:
        self._goals = goals
        self.costs: Costs = np.empty(size, np.uint32)
        self._frontier: Cells
        self._swept: int
        self._restart()

    def settle(self, moves: Moves, cell: int = EVERYWHERE) -> bool:
        """Make the costs exact on every best route from `cell`. False if it has none."""
        if self._changes:
            self._repair(moves)
        if len(self._frontier):
            self._frontier, swept = sweep(moves, self.costs, self._frontier, cell)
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
            cells = np.union1d(self._frontier, border)
            self._frontier = cells[self.costs[cells] != UNREACHED]
        else:
            self._restart()


class Estimate(NamedTuple):
    """A lower bound on the cost from one cell to any other: A*'s heuristic."""

    row: int
    col: int
    straight: int
    diagonal: int


@kernel
def sweep(moves: Moves, costs: Costs, seeds: Cells, until: int | np.int64) -> tuple[Cells, int]:
    """Back costs up outwards from `seeds`, towards the cell `until`, until its cost is exact.

    Returns the cells still to do, and the number done. An entry is `rank << 32 | cell`, where the
    rank is the cell's cost plus the estimate of the rest. Each round takes a narrow band of ranks.
    Those can hardly improve each other, so they need no heap, and one that is improved is simply
    entered again.
    """
    estimate, stride = _estimate_from(moves, until), moves.stride
    band = STRAIGHT if until == EVERYWHERE else BAND
    wave, later = np.empty(1024, np.int64), np.empty(1024 + len(seeds), np.int64)
    lowest, waiting, swept = np.int64(UNREACHED), np.int64(len(seeds)), np.int64(0)
    for index, cell in enumerate(seeds):
        rank = costs[cell] + _bound(estimate, cell // stride, cell % stride)
        later[index], lowest = rank << 32 | cell, min(lowest, rank)
    while waiting and lowest <= costs[until]:
        wave, later, count, limit = later, wave, waiting, lowest + band
        done, waiting, lowest = np.int64(0), np.int64(0), np.int64(UNREACHED)
        while done < count:
            wave = with_room(wave, count + 8 * (count - done))
            later = with_room(later, waiting + 8 * (count - done))
            progress = done, count, waiting, lowest
            done, count, waiting, lowest = _expand(
                moves, costs, estimate, limit, wave, later, *progress
            )
        swept += count
    for index in range(waiting):
        later[index] &= UNREACHED
    return later[:waiting], int(swept)


@lean_kernel
def _estimate_from(moves: Moves, cell: int | np.int64) -> Estimate:
    straight = diagonal = np.int64(0 if cell == EVERYWHERE else UNREACHED)
    for row in range(len(moves.steps) if cell != EVERYWHERE else 0):
        for direction in range(0, 8, 2):
            straight = min(straight, moves.steps[row, direction], moves.steps[row, direction + 1])
            diagonal = min(diagonal, moves.steps[row, direction + 1], 2 * straight)
    return Estimate(
        int(cell // moves.stride), int(cell % moves.stride), int(straight), int(diagonal)
    )


@kernel
def _bound(estimate: Estimate, row: int, col: int) -> int:
    rows, cols = abs(row - estimate.row), abs(col - estimate.col)
    return estimate.straight * abs(rows - cols) + estimate.diagonal * min(rows, cols)


@lean_kernel
def _expand(
    moves: Moves,
    costs: Costs,
    estimate: Estimate,
    limit: np.int64,
    wave: Cells,
    later: Cells,
    done: np.int64,
    count: np.int64,
    waiting: np.int64,
    lowest: np.int64,
) -> tuple[np.int64, ...]:
    """Offer each of the wave's costs to its neighbours, which join the wave or wait for later."""
    weights, ground, steps, stride = moves
    paced, aimed, end = len(steps) > 1, estimate.straight > 0, count
    at = np.uint64  # an unsigned index skips the test for counting from the end
    for index in range(done, end):
        entry = wave[at(index)]
        if entry >> 32 >= limit:
            later[at(waiting)], waiting, lowest = entry, waiting + 1, min(lowest, entry >> 32)
            continue
        cell = entry & UNREACHED
        row = int(np.int64(np.uint32(cell) // np.uint32(stride))) if aimed else 0
        cost, col = np.int64(costs[at(cell)]), cell - row * stride
        if entry >> 32 != cost + (_bound(estimate, row, col) if aimed else 0):
            continue
        for direction in range(8):
            across, along = COL_STEP[direction], ROW_STEP[direction] * stride
            source = cell - across - along
            known = costs[at(source)]
            if known <= cost:
                continue
            weight = np.int64(weights[at(source)])
            step = steps[at(ground[at(source)] if paced else 0), direction]
            rank = cost + step * weight // PLAIN
            if rank >= known or weight == 0:
                continue
            if direction & 1 and not (weights[at(cell - across)] and weights[at(cell - along)]):
                continue
            costs[at(source)] = rank
            if aimed:
                rank += _bound(estimate, row - ROW_STEP[direction], col - across)
            if rank < limit:
                wave[at(count)], count = rank << 32 | source, count + 1
            else:
                later[at(waiting)], waiting = rank << 32 | source, waiting + 1
                lowest = min(lowest, rank)
    return end, count, waiting, lowest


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
