"""The states and actions of driving: regions about a metre wide, and attempts to reach the next."""

import cmath
import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse

from gvf_nexting.common.arrays import Floats, Indices, Points
from gvf_nexting.common.jit import kernel
from gvf_nexting.planning.grid.costmap import around
from gvf_nexting.planning.grid.moves import COL_STEP, PLAIN, ROW_STEP, STRAIGHT, Moves
from gvf_nexting.planning.grid.regions import sweep_window
from gvf_nexting.planning.maps import OCCUPIED, OccupancyMap

WIDTH = 1.0  # metres; wider regions learn from fewer trips, and place a hindrance less well
WAY_ROUND = 1.5  # metres: obstacles that add more than this to an action have closed it
FRINGE = 0.05  # metres beyond the passable floor that still belong to a region

Mask = NDArray[np.bool_]
Labels = NDArray[np.int32]


class RegionGraph:
    """A region is a connected piece of floor within one square of the map's frame.

    So no wall runs through one, and a map that grows keeps those it had. Points are x + iy.
    `starts`, `middles`, `ends` and `lengths` have an entry for each pair of a state and an action.
    """

    def __init__(self, occupancy: OccupancyMap, passable: Mask) -> None:
        self._map, self._passable = occupancy, passable
        self._width = math.ceil(WIDTH / occupancy.resolution)  # in cells
        self._labels, count = _label(occupancy, passable)
        self._centres = _central_cells(self._labels, max(count, 1), passable)
        self.centres = occupancy.centre_of(*self._centres.T) @ np.array([1, 1j])
        states, others, middles = self._actions()
        actions = np.arange(len(states)) - np.searchsorted(states, states)
        self.targets = np.full((len(self.centres), actions.max(initial=0) + 1), -1, np.int64)
        self.targets[states, actions] = others
        self.starts = self.centres.repeat(self.targets.shape[1])
        self.ends, self.middles = self.centres[self.targets.ravel()], self.starts.copy()
        self.middles[self.targets.ravel() >= 0] = middles
        lengths = np.abs(self.middles - self.starts) + np.abs(self.ends - self.middles)
        self.lengths = np.where(self.targets.ravel() < 0, WIDTH, lengths)
        # A plan with no margin may use the cells along a wall, and must not dodge its tolls there.
        fringe = 2 * math.ceil(FRINGE / occupancy.resolution) + 1
        np.copyto(self._labels, ndimage.maximum_filter(self._labels, fringe), where=~passable)

    def state_at(self, point: complex) -> int:
        """The region that holds the point, or else the nearest within half a width, or else -1."""
        row, col = map(int, self._map.cell_of((point.real, point.imag)))
        for reach in 0, self._width // 2:
            top, left = max(row - reach, 0), max(col - reach, 0)
            window = self._labels[top : max(row + reach + 1, 0), left : max(col + reach + 1, 0)]
            rows, cols = np.nonzero(window >= 0)
            if len(rows):
                return int(
                    window[rows, cols][np.hypot(rows + top - row, cols + left - col).argmin()]
                )
        return -1

    def pair_of(self, state: int, target: int) -> int:
        """The action from one region to another, or -1."""
        found = np.flatnonzero(self.targets[state] == target)
        exists = len(found) and min(state, target) >= 0
        return state * self.targets.shape[1] + int(found[0]) if exists else -1

    def alongside(
        self, middle: complex, heading: complex, length: float, reach: float
    ) -> tuple[Indices, Floats, Floats]:
        """The actions level with a stretch of driving, how far aside each is, and its cosine."""
        states = np.array([self.state_at(middle)])
        for _ in range(math.ceil(reach / WIDTH)):
            states = np.union1d(states, self.targets[states[states >= 0]])
        states, n_actions = states[states >= 0], self.targets.shape[1]
        pairs = (states[:, None] * n_actions + np.arange(n_actions))[self.targets[states] >= 0]
        starts, ends = self.starts[pairs], self.ends[pairs]
        offsets = (self.middles[pairs] - middle) / heading
        cosines = np.cos(np.angle((ends - starts) / heading))
        level = (np.abs(offsets.real) <= length / 2) & (np.abs(offsets.imag) < reach)
        level[level] = self._in_sight(self.middles[pairs[level]], np.array([middle]))
        return pairs[level], np.abs(offsets.imag[level]), cosines[level]

    def closed(self, passable: Mask) -> Mask:
        """For each pair, whether it cannot be done with only these cells left."""
        closed = np.zeros(self.targets.shape, bool)
        lost = np.divmod(np.flatnonzero(self._passable > passable), passable.shape[1])
        if not len(lost[0]):
            return closed.ravel()
        touched, window = np.unique(self._labels[lost]), around(*lost, 3 * self._width)
        labels, passable = self._labels[window].copy(), passable[window].copy()
        moves = Moves.on_plain_ground(passable * np.uint8(PLAIN))
        anchors = self._centres - (window[0].start, window[1].start) + 1  # on the bordered window
        anchors[touched] = _central_cells(labels, len(anchors), passable)[touched] + 1
        for state in touched:
            (row, col), others = anchors[state], self.targets[state][self.targets[state] >= 0]
            costs, top, left = sweep_window(moves, row * moves.stride + col, 2 * self._width)
            rows, cols = (anchors[others] - (top, left)).T
            metres = costs[rows.clip(0, len(costs) - 1), cols.clip(0, costs.shape[1] - 1)]
            metres = metres * (self._map.resolution / STRAIGHT)
            shut = metres > self.lengths.reshape(closed.shape)[state, : len(others)] + WAY_ROUND
            shut |= not passable[row - 1, col - 1]
            closed[state, : len(others)] |= shut
            closed[others[shut]] |= self.targets[others[shut]] == state
        return closed.ravel()

    def borders(self, tolls: Floats) -> tuple[Indices, Indices, Floats]:
        """The rows, columns and paces (n, 8) that charge each action's toll, in metres, on a grid.

        It is charged for the step from the action's region into its target.
        """
        cells = (tolls / self._map.resolution).reshape(self.targets.shape)
        found, pace = _borders(self._labels, self._centres, self._width, self.targets, cells)
        return found[:, 0], found[:, 1], pace

    def _actions(self) -> tuple[Indices, Indices, Points]:
        """From each region to those that it touches, and across each corner that is open.

        An action leads straight from centre to centre, or else by way of their border.
        """
        count, labels, borders = len(self.centres), self._labels, []
        for one, other in (labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1]):
            meet = (one != other) & (one >= 0) & (other >= 0)
            places = self._map.centre_of(*np.nonzero(meet)) @ np.array([1, 1j])
            borders += [(one[meet], other[meet], places), (other[meet], one[meet], places)]
        ones, others, places = map(np.concatenate, zip(*borders, strict=True))
        keys, which = np.unique(ones.astype(np.int64) * count + others, return_inverse=True)
        crossings = np.zeros(len(keys), complex)
        np.add.at(crossings, which, places / np.bincount(which)[which])
        touching = sparse.csr_matrix((np.ones(len(keys)), np.divmod(keys, count)), (count, count))
        states, others = (2 * touching + touching @ touching >= 2).sorted_indices().nonzero()
        touches = np.isin(states.astype(np.int64) * count + others, keys)
        straight = self._in_sight(self.centres[states], self.centres[others])
        middles = (self.centres[states] + self.centres[others]) / 2
        middles[touches & ~straight] = crossings[~straight[touches]]
        kept = (states != others) & (touches | straight)
        return states[kept], others[kept], middles[kept]

    def _in_sight(self, ones: Points, others: Points) -> Mask:
        clear = np.ones(len(ones), bool)
        for shares in np.array_split(np.linspace(0, 1, 2 * self._width), 1 + len(ones) // 2000):
            line = ones + shares[:, None] * (others - ones)
            rows, cols = self._map.cell_of(np.stack([line.real, line.imag], axis=-1))
            cells = self._map.cells.take(rows * self._map.shape[1] + cols, mode="clip")
            clear &= (cells != OCCUPIED).all(axis=0)
        return clear


def _label(occupancy: OccupancyMap, passable: Mask) -> tuple[Labels, int]:
    """Each cell's region, or -1. Blank lines are put between the squares while it is labelled."""
    corner = complex(*occupancy.origin[:2]) / cmath.rect(1.0, occupancy.origin[2])
    places = []
    for start, size in zip((corner.imag, corner.real), passable.shape, strict=True):
        squares = np.floor((start + (np.arange(size) + 0.5) * occupancy.resolution) / WIDTH)
        places.append(np.arange(size) + np.cumsum(np.diff(squares, prepend=squares[0]) > 0))
    spaced = np.zeros((places[0][-1] + 1, places[1][-1] + 1), bool)
    spaced[np.ix_(*places)] = passable
    labels, count = ndimage.label(spaced)
    labels -= 1
    return np.ascontiguousarray(labels[np.ix_(*places)]), count


@kernel
def _central_cells(labels: Labels, count: int, allowed: Mask) -> Indices:
    """For each region, the row and column nearest its centroid, allowed ones first."""
    sums, cells = np.zeros((count, 3)), np.zeros((count, 2), np.int64)
    for row in range(labels.shape[0]):
        for col in range(labels.shape[1]):
            state = labels[row, col]
            if state >= 0:
                sums[state, 0] += row
                sums[state, 1] += col
                sums[state, 2] += 1
    least = np.zeros(count)
    for row in range(labels.shape[0]):
        for col in range(labels.shape[1]):
            state = labels[row, col]
            if state >= 0:
                size = sums[state, 2]
                gap = (row - sums[state, 0] / size) ** 2 + (col - sums[state, 1] / size) ** 2
                gap -= 2e9 if allowed[row, col] else 1e9
                if gap < least[state]:
                    least[state], cells[state, 0], cells[state, 1] = gap, row, col
    return cells


@kernel
def _borders(
    labels: Labels, centres: Indices, width: int, targets: Indices, tolls: Floats
) -> tuple[Indices, Floats]:
    height, n_cols = labels.shape
    cells, pace = np.empty((0, 2), np.int64), np.empty((0, 8))
    count = 0
    for filling in range(2):  # the first pass only counts
        cells, pace, count = np.empty((count, 2), np.int64), np.ones((count, 8)), 0
        for state in range(len(targets)):
            if tolls[state].max() <= 0:
                continue
            middle_row, middle_col = centres[state, 0], centres[state, 1]
            for row in range(max(middle_row - width, 1), min(middle_row + width + 1, height - 1)):
                for col in range(
                    max(middle_col - width, 1), min(middle_col + width + 1, n_cols - 1)
                ):
                    charged = False
                    for way in range(8 if labels[row, col] == state else 0):
                        beyond = labels[row + ROW_STEP[way], col + COL_STEP[way]]
                        for action in range(targets.shape[1] if beyond != state else 0):
                            if targets[state, action] == beyond and tolls[state, action] > 0:
                                charged = True
                                if filling:
                                    cells[count, 0], cells[count, 1] = row, col
                                    pace[count, way] += tolls[state, action]
                    count += charged
    return cells, pace
