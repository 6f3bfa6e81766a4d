"""Finite worlds whose true values can be computed, to hold a learner against."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import floyd_warshall

from gvf_nexting.common.arrays import Floats, Indices
from gvf_nexting.planning.wvf import WorldValueFunction

MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])  # (row, column): up, right, down, left
HALLWAYS = [(3, 6), (6, 2), (7, 9), (10, 6)]  # of Four Rooms


@dataclass(frozen=True, eq=False)
class World:
    """With probability `slip`, one of the other actions is carried out instead."""

    successors: Indices  # (states, actions)
    rewards: Floats  # (states, actions)
    cells: Indices = field(default_factory=lambda: np.zeros((0, 2), np.int64))  # if it is a grid
    slip: float = 0.0

    @property
    def shape(self) -> tuple[int, int]:
        return self.successors.shape[0], self.successors.shape[1]

    def step(self, state: int, action: int, random: np.random.Generator) -> tuple[float, int]:
        reward, n_actions = float(self.rewards[state, action]), self.shape[1]
        if self.slip and random.random() < self.slip:
            action = (action + int(random.integers(1, n_actions))) % n_actions
        return reward, int(self.successors[state, action])

    def best_actions(self) -> NDArray[np.bool_]:
        """[goal, state, action]: whether the action is an optimal one."""
        q = self.rewards + np.tensordot(self.optimal_values, self.transitions, (1, 2))
        return np.isclose(q, self.optimal_values[..., None], rtol=1e-9, atol=0)

    def state_at(self, cell: tuple[int, int]) -> int:
        return int(np.flatnonzero((self.cells == cell).all(axis=1))[0])

    @cached_property
    def transitions(self) -> Floats:
        """p[s, a, s′]"""
        n_states, n_actions = self.shape
        carried_out = np.where(np.eye(n_actions), 1 - self.slip, self.slip / (n_actions - 1))
        return np.asarray(carried_out @ np.eye(n_states)[self.successors])

    @cached_property
    def optimal_values(self) -> Floats:
        """V*[goal, state], by policy iteration from the shortest paths."""
        costs = np.full((self.shape[0],) * 2, np.inf)
        np.minimum.at(costs, (self.successors, np.arange(len(costs))[:, None]), -self.rewards)
        values = np.ascontiguousarray(-floyd_warshall(costs))
        for goal in range(len(values) if self.slip else 0):
            policy = (self.rewards + values[goal, self.successors]).argmax(axis=1)
            values[goal] = -np.inf
            while ((better := self.policy_values(policy, goal)) > values[goal] + 1e-9).any():
                values[goal] = better
                policy = (self.rewards + self.transitions @ better).argmax(axis=1)
        return values

    def policy_values(self, policy: Indices, goal: int) -> Floats:
        """The total reward from each state, for a policy that is sure to reach the goal."""
        states = np.arange(len(policy))
        flow, rewards = self.transitions[states, policy], self.rewards[states, policy]
        flow[goal] = rewards[goal] = 0
        return np.asarray(np.linalg.solve(np.eye(len(policy)) - flow, rewards), float)


def wander(world: World, wvf: WorldValueFunction, seed: int) -> Iterator[tuple[int, int, int]]:
    """Let `wvf` explore with no resets, and yield each (state, action, next state) it learns."""
    random = np.random.default_rng(seed)
    state = int(random.integers(world.shape[0]))
    while True:
        action = wvf.explore(state)
        reward, next_state = world.step(state, action, random)
        wvf.observe(state, action, reward, next_state)
        yield state, action, next_state
        state = next_state


def inferred_transitions(wvf: WorldValueFunction) -> Floats:
    """p[s, a, s′], to hold against `World.transitions`."""
    p = np.zeros((wvf.n_states, wvf.n_actions, wvf.n_states))
    for state, action in np.ndindex(p.shape[:2]):
        for successor, chance in wvf.transitions(state, action).items():
            p[state, action, successor] = chance
    return p


def four_rooms(seed: int = 0) -> World:
    """The 104 states of Sutton, Precup and Singh's rooms."""
    free = np.zeros((13, 13), bool)
    free[1:-1, 1:-1] = True
    free[:, 6] = free[6, :6] = free[7, 6:] = False
    free[tuple(np.transpose(HALLWAYS))] = True
    return _grid(free, np.random.default_rng(seed))


def maze(seed: int, rooms: int = 7, loops: float = 0.0) -> World:
    """A depth-first maze of rooms x rooms, with a share `loops` of its other walls opened."""
    random = np.random.default_rng(seed)
    free = np.zeros((2 * rooms + 1,) * 2, bool)
    free[1, 1], trail = True, [np.array([1, 1])]
    while trail:
        ahead = trail[-1] + 2 * random.permutation(MOVES)
        unseen = [c for c in ahead if 0 < c.min() <= c.max() < 2 * rooms and not free[tuple(c)]]
        if unseen:
            free[tuple(unseen[0])] = free[tuple((trail[-1] + unseen[0]) // 2)] = True
            trail.append(unseen[0])
        else:
            trail.pop()
    for walls in (free[1:-1:2, 2:-1:2], free[2:-1:2, 1:-1:2]):
        walls |= random.random(walls.shape) < loops
    return _grid(free, random)


def one_way(seed: int, n_states: int = 100, n_actions: int = 3) -> World:
    """A random directed graph around one cycle through all states, with unequal rewards."""
    random = np.random.default_rng(seed)
    successors = random.integers(n_states, size=(n_states, n_actions))
    cycle = random.permutation(n_states)
    successors[cycle, random.integers(n_actions, size=n_states)] = np.roll(cycle, 1)
    return with_unequal_rewards(World(successors, np.zeros(successors.shape)), seed)


def with_unequal_rewards(world: World, seed: int) -> World:
    return replace(world, rewards=-(10 ** np.random.default_rng(seed).uniform(-1, 1, world.shape)))


def with_shuffled_actions(world: World, seed: int) -> World:
    """The same world, where an action's number means something else in each state."""
    order = np.random.default_rng(seed).random(world.shape).argsort(axis=1)
    shuffled = np.arange(len(order))[:, None], order
    return replace(world, successors=world.successors[shuffled], rewards=world.rewards[shuffled])


def _grid(free: NDArray[np.bool_], random: np.random.Generator) -> World:
    """States are numbered in no spatial order, and a move into a wall stays in place."""
    cells = random.permutation(np.argwhere(free))
    numbers = np.full(free.shape, -1)
    numbers[tuple(cells.T)] = np.arange(len(cells))
    ahead = numbers[tuple((cells[:, None] + MOVES).T)].T
    successors = np.ascontiguousarray(np.where(ahead < 0, np.arange(len(cells))[:, None], ahead))
    return World(successors, np.full(successors.shape, -0.1), cells)
