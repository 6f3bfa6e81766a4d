"""A coarse graph over the grid, small enough for a table of all goals.

Each region's centre is linked to the others in a window around it, at the cost of the best route
on the grid. A start or a goal is linked in the same way, so every estimate is a real route's cost.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gvf_nexting.common.jit import kernel
from gvf_nexting.planning.grid.all_goals import AllGoals, Links, nearest_first
from gvf_nexting.planning.grid.centres import choose_centres
from gvf_nexting.planning.grid.cost_field import EVERYWHERE, CostField, sweep, with_room
from gvf_nexting.planning.grid.moves import UNREACHED, Cells, Costs, Moves

MAX_REGIONS = 30_000
# Half-widths of the window, in tiles. The first holds any route across two regions that touch.
REACHES = (1.5, 2.5, 3.5)
TOLERATED_ERROR = 0.02  # of travel times, on average; more keeps links short, and quick to build


class Regions:
    """Costs between any two cells of `moves`. Links that still hold are taken from `before`."""

    def __init__(self, moves: Moves, limit: int, before: "Regions | None" = None) -> None:
        self._moves = moves
        self.centres, self.tile = choose_centres(moves, limit)
        count = len(self.centres)
        self._region_at = np.full(len(moves.weights), -1, np.int16)
        self._region_at[self.centres] = np.arange(count)
        shape = len(moves.weights) // moves.stride // self.tile + 1, moves.stride // self.tile + 1
        self.changed_tiles = np.zeros(shape, np.bool_)
        self._graphs: dict[int, Links] = {}  # by reach
        # Among clutter few centres lie on the best routes, and longer links pass the others by.
        exact = {goal: self._exact_costs(goal) for goal in range(count // 6, count, count // 3 + 1)}
        for tiles in REACHES:
            self._reach = int(tiles * self.tile)
            self.sources = self._graphs[self._reach] = self._link_centres(before)
            if self._mean_error(exact) <= TOLERATED_ERROR:
                break
        self.table = AllGoals(self.sources)

    def note_changes(self, cells: Cells) -> None:
        self.changed_tiles[self._tiles_of(cells)] = True

    def between(self, starts: Cells, goals: Cells) -> NDArray[np.float64]:
        """(starts, goals) costs between passable cells; inf where there is no way."""
        # Costs away from a cell are costs towards it, with each direction's pace reversed.
        reversed_moves = self._moves._replace(steps=np.roll(self._moves.steps, 4, axis=1))
        departures, arrivals = self._links(reversed_moves, starts), self._links(self._moves, goals)
        costs = self.table.between(departures, arrivals)
        _take_direct_routes(self._moves, starts, goals, self._reach + 2 * self.tile, costs)
        return costs

    def _link_centres(self, before: "Regions | None") -> Links:
        if before is None or before.tile != self.tile or self._reach not in before._graphs:
            return self._links(self._moves, self.centres)
        before.note_changes(np.setxor1d(before.centres, self.centres))
        margin = math.ceil(self._reach / self.tile)
        windows = sliding_window_view(np.pad(before.changed_tiles, margin), (2 * margin + 1,) * 2)
        stale = np.asarray(windows.any(axis=(2, 3)))
        redone = np.flatnonzero(stale[self._tiles_of(self.centres)])
        first, states, costs = self._links(self._moves, self.centres[redone])

        old_first, old_states, old_costs = before._graphs[self._reach]
        renumbered = self._region_at[before.centres].astype(np.int64)
        old_owners = np.repeat(np.arange(len(renumbered)), np.diff(old_first))
        kept = ~stale[self._tiles_of(before.centres)][old_owners]
        owners = np.concatenate([renumbered[old_owners[kept]], np.repeat(redone, np.diff(first))])
        order = np.argsort(owners, kind="stable")
        return (
            np.searchsorted(owners[order], np.arange(len(self.centres) + 1)),
            np.concatenate([renumbered[old_states[kept]], states])[order],
            np.concatenate([old_costs[kept], costs])[order],
        )

    def _links(self, moves: Moves, cells: Cells) -> Links:
        first, packed = _links_from_windows(moves, cells, self._reach, self._region_at)
        return first, packed & UNREACHED, (packed >> 32).astype(np.uint32)

    def _tiles_of(self, cells: Cells) -> tuple[Cells, Cells]:
        return cells // self._moves.stride // self.tile, cells % self._moves.stride // self.tile

    def _exact_costs(self, goal: int) -> Costs:
        field = CostField(self.centres[goal : goal + 1], len(self._moves.weights))
        field.settle(self._moves)
        return field.costs[self.centres]

    def _mean_error(self, exact: dict[int, Costs]) -> float:
        errors: list[float] = []
        for goal, costs in exact.items():
            reached, estimates = nearest_first(self.sources, np.array([goal]))
            errors.extend(estimates[reached[1:]] / costs[reached[1:]] - 1)
        return float(np.mean(errors)) if errors else 0.0


@kernel
def _links_from_windows(
    moves: Moves, cells: Cells, reach: int, region_at: NDArray[np.int16]
) -> tuple[Cells, Cells]:
    """Links, packed as `cost << 32 | region`, from the centres in each cell's window to it."""
    first, links = np.zeros(len(cells) + 1, np.int64), np.empty(1024, np.int64)
    count = np.int64(0)
    for index, cell in enumerate(cells):
        costs, top, left = sweep_window(moves, cell, reach)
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
                    direct, top, left = sweep_window(moves, cell, reach)
                cost = direct[rows[start] - top, cols[start] - left]
                if cost != UNREACHED:
                    costs[start, goal] = min(costs[start, goal], cost)


@kernel
def sweep_window(moves: Moves, goal: int, reach: int) -> tuple[Costs, int, int]:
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
