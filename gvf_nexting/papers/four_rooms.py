"""Four Rooms, as a finite world whose true values can be computed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import floyd_warshall

from gvf_nexting.common.arrays import Array, Floats, Indices

MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])  # (row, column): up, right, down, left
HALLWAYS = [(3, 6), (6, 2), (7, 9), (10, 6)]
STEP_REWARD = -0.1


@dataclass(frozen=True, eq=False)
class FiniteWorld:
    successors: Indices  # (states, actions)
    rewards: Floats  # (states, actions)
    cells: Indices  # (states, 2)

    def state_at(self, cell: tuple[int, int]) -> int:
        return int(np.flatnonzero((self.cells == cell).all(axis=1))[0])

    @cached_property
    def optimal_values(self) -> Floats:
        """V*[goal, state]"""
        costs = np.full((len(self.successors),) * 2, np.inf)
        np.minimum.at(costs, (self.successors, np.arange(len(costs))[:, None]), -self.rewards)
        return np.ascontiguousarray(-floyd_warshall(costs))

    def best_actions(self) -> Array:
        """[goal, state, action]: whether the action is an optimal one."""
        q = self.rewards + self.optimal_values[:, self.successors]
        return np.isclose(q, self.optimal_values[..., None], rtol=1e-9, atol=0)


def four_rooms(seed: int = 0) -> FiniteWorld:
    """The 104 states of Sutton, Precup and Singh's rooms."""
    free = np.zeros((13, 13), bool)
    free[1:-1, 1:-1] = True
    free[:, 6] = free[6, :6] = free[7, 6:] = False
    free[tuple(np.transpose(HALLWAYS))] = True
    return grid_world(free, np.random.default_rng(seed))


def grid_world(free: Array, random: np.random.Generator) -> FiniteWorld:
    """States are numbered in no spatial order, and a move into a wall stays in place."""
    cells = random.permutation(np.argwhere(free))
    numbers = np.full(free.shape, -1)
    numbers[tuple(cells.T)] = np.arange(len(cells))
    ahead = numbers[tuple((cells[:, None] + MOVES).T)].T
    successors = np.ascontiguousarray(np.where(ahead < 0, np.arange(len(cells))[:, None], ahead))
    return FiniteWorld(successors, np.full(successors.shape, STEP_REWARD), cells)
