"""A coarse graph over the grid, small enough for a table of all goals.

A region is what a flood from its centre reaches within a box one tile wide, so a wall is never
inside one and a door is never lost. Each centre is linked to the others in a window around it,
at the cost of the best route on the grid.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.jit import kernel
from gvf_nexting.planning.all_goals import BLOCK, AllGoals, Links
from gvf_nexting.planning.moves import UNREACHED, Cells, Costs, Moves, inner_kernel, neighbour
from gvf_nexting.planning.sweeps import EVERYWHERE, sweep, with_room

MAX_REGIONS = 30_000


class Regions:
    """Costs between any two cells of `moves`, with the finest tile that `limit` regions allow."""

    def __init__(self, moves: Moves, limit: int) -> None:
        self._moves = moves
        self.tile = max(math.ceil(math.sqrt(np.count_nonzero(moves.weights) / limit)), 1)
        while len(centres := _place_centres(moves, self.tile)) > limit:
            self.tile = max(self.tile + 1, int(self.tile * math.sqrt(len(centres) / limit)))
        # A window holds any route from one centre through its own box and a neighbour's.
        self._reach = 3 * self.tile // 2
        rows, cols = np.divmod(centres, moves.stride)
        self.centres = centres[np.lexsort((rows, cols, rows // (self.tile * math.isqrt(BLOCK))))]
        self._region_at = np.full(len(moves.weights), -1, np.int16)
        self._region_at[self.centres] = np.arange(len(centres))
        self.sources = self._links(moves, self.centres)
        self.table = AllGoals(self.sources)

    def between(self, starts: Cells, goals: Cells) -> NDArray[np.float64]:
        """(starts, goals) costs between passable cells; inf where there is no way."""
        # Costs away from a cell are costs towards it, with each direction's pace reversed.
        reversed_moves = self._moves._replace(steps=np.roll(self._moves.steps, 4, axis=1))
        departures, arrivals = self._links(reversed_moves, starts), self._links(self._moves, goals)
        costs = self.table.between(departures, arrivals)
        _take_direct_routes(self._moves, starts, goals, self._reach, costs)
        return costs

    def _links(self, moves: Moves, cells: Cells) -> Links:
        first, packed = _survey(moves, cells, self._reach, self._region_at)
        return first, packed & UNREACHED, (packed >> 32).astype(np.uint32)


@kernel
def _place_centres(moves: Moves, tile: int) -> Cells:
    """The middles of the tiles, and then the cells nearest them that are still in no region."""
    weights, stride = moves.weights, moves.stride
    height, half = len(weights) // stride, tile // 2
    flooded_from = np.zeros(len(weights), np.int32)
    stack = np.empty(min((2 * half + 1) ** 2, len(weights)), np.int64)
    centres, count = np.empty(1024, np.int64), np.int64(0)
    for rings in 0, half:
        for middle_row in range(1 + half, height + half, tile):
            for middle_col in range(1 + half, stride + half, tile):
                for ring in range(rings + 1):
                    for row in range(middle_row - ring, min(middle_row + ring + 1, height)):
                        step = 1 if abs(row - middle_row) == ring else 2 * ring
                        for col in range(
                            middle_col - ring, min(middle_col + ring + 1, stride), step
                        ):
                            cell = row * stride + col
                            if not weights[cell] or flooded_from[cell]:
                                continue
                            if _flood(moves, cell, half, flooded_from, stack):
                                centres = with_room(centres, count + 1)
                                centres[count] = cell
                                count += 1
    return centres[:count]


@inner_kernel
def _flood(
    moves: Moves, centre: int, half: int, flooded_from: NDArray[np.int32], stack: Cells
) -> bool:
    """Mark a region. False for a pocket with no way out of its box, which needs no centre."""
    stride = moves.stride
    centre_row, centre_col = divmod(centre, stride)
    stack[0], flooded_from[centre], size, opens = centre, centre, 1, False
    while size:
        size -= 1
        cell = stack[size]
        row, col = divmod(cell, stride)
        # With no corner cut, a diagonal move joins nothing that two straight ones do not.
        for direction in range(0, 8, 2):
            beside = neighbour(cell, direction, stride)
            if not moves.weights[beside] or flooded_from[beside] == centre:
                continue
            offset = row - centre_row if direction & 2 else col - centre_col
            if offset == (half if direction < 4 else -half):
                opens = True
            else:
                stack[size], flooded_from[beside] = beside, centre
                size += 1
    return opens


@kernel
def _survey(
    moves: Moves, cells: Cells, reach: int, region_at: NDArray[np.int16]
) -> tuple[Cells, Cells]:
    """Links, packed as `cost << 32 | region`, from the centres in each cell's window to it."""
    first, links = np.zeros(len(cells) + 1, np.int64), np.empty(1024, np.int64)
    count = np.int64(0)
    for index, cell in enumerate(cells):
        costs, top, left = _sweep_window(moves, cell, reach)
        links = with_room(links, count + costs.size)
        for row in range(costs.shape[0]):
            regions = region_at[(top + row) * moves.stride + left :]
            for col in range(costs.shape[1]):
                if regions[col] >= 0 and costs[row, col] != UNREACHED:
                    links[count] = np.int64(costs[row, col]) << 32 | regions[col]
                    count += 1
        first[index + 1] = count
    return first, links[:count]


@kernel
def _take_direct_routes(
    moves: Moves, starts: Cells, goals: Cells, reach: int, costs: NDArray[np.float64]
) -> None:
    """Lower the costs of pairs so close that going by way of a centre would be a detour."""
    rows, cols = np.empty(len(starts), np.int64), np.empty(len(starts), np.int64)
    for start, cell in enumerate(starts):
        rows[start], cols[start] = divmod(cell, moves.stride)
    for goal, cell in enumerate(goals):
        row, col = divmod(cell, moves.stride)
        direct, top, left = np.empty((0, 0), np.uint32), 0, 0
        for start in range(len(starts)):
            if max(abs(rows[start] - row), abs(cols[start] - col)) <= reach:
                if not direct.size:
                    direct, top, left = _sweep_window(moves, cell, reach)
                cost = direct[rows[start] - top, cols[start] - left]
                if cost != UNREACHED:
                    costs[start, goal] = min(costs[start, goal], cost)


@kernel
def _sweep_window(moves: Moves, goal: int, reach: int) -> tuple[Costs, int, int]:
    """The 2-D costs to `goal` within `reach` cells of it, and their first row and column."""
    row, col = divmod(goal, moves.stride)
    top, left = max(row - reach - 1, 0), max(col - reach - 1, 0)
    height = min(row + reach + 2, len(moves.weights) // moves.stride) - top
    width = min(col + reach + 2, moves.stride) - left
    weights, ground = np.zeros(height * width, np.uint8), np.zeros(height * width, np.int32)
    at = np.uint64
    for inner_row in range(1, height - 1):
        here, there = inner_row * width, (top + inner_row) * moves.stride + left
        for inner_col in range(1, width - 1):
            weights[at(here + inner_col)] = moves.weights[at(there + inner_col)]
            ground[at(here + inner_col)] = moves.ground[at(there + inner_col)]
    costs, seeds = np.empty(height * width, np.uint32), np.empty(1, np.int64)
    costs[:] = UNREACHED
    seeds[0] = (row - top) * width + col - left
    costs[seeds[0]] = 0
    sweep(Moves(weights, ground, moves.steps, width), costs, seeds, np.int64(EVERYWHERE))
    return costs.reshape(height, width), top, left
