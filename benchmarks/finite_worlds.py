"""Finite worlds whose true values can be computed, for wvf.py and for the tests."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gvf_nexting import WorldValueFunction
from gvf_nexting.common.arrays import Floats, Indices
from gvf_nexting.papers import four_rooms as poster
from gvf_nexting.papers.four_rooms import MOVES, FiniteWorld, grid_world


@dataclass(frozen=True, eq=False)
class SlipperyWorld(FiniteWorld):
    """With probability `slip`, one of the other actions is carried out instead."""

    slip: float = 0.0

    @property
    def shape(self) -> tuple[int, int]:
        return self.successors.shape[0], self.successors.shape[1]

    def best_actions(self):
        q = self.rewards + np.tensordot(self.optimal_values, self.transitions, (1, 2))
        return np.isclose(q, self.optimal_values[..., None], rtol=1e-9, atol=0)

    def step(self, state: int, action: int, random: np.random.Generator) -> tuple[float, int]:
        reward, n_actions = float(self.rewards[state, action]), self.shape[1]
        if self.slip and random.random() < self.slip:
            action = (action + int(random.integers(1, n_actions))) % n_actions
        return reward, int(self.successors[state, action])

    @cached_property
    def transitions(self) -> Floats:
        """p[s, a, s′]"""
        n_states, n_actions = self.shape
        carried_out = np.where(np.eye(n_actions), 1 - self.slip, self.slip / (n_actions - 1))
        return np.asarray(carried_out @ np.eye(n_states)[self.successors])

    @cached_property
    def optimal_values(self) -> Floats:
        """V*[goal, state], by policy iteration from the shortest paths."""
        values = FiniteWorld.optimal_values.func(self)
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


def wander(
    world: SlipperyWorld, wvf: WorldValueFunction, seed: int
) -> Iterator[tuple[int, int, int]]:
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
    """p[s, a, s′], to hold against the world's own."""
    p = np.zeros((wvf.n_states, wvf.n_actions, wvf.n_states))
    for state, action in np.ndindex(p.shape[:2]):
        for successor, chance in wvf.transitions(state, action).items():
            p[state, action, successor] = chance
    return p


def four_rooms(seed: int = 0) -> SlipperyWorld:
    return SlipperyWorld(**vars(poster.four_rooms(seed)))


def maze(seed: int, rooms: int = 7, loops: float = 0.0) -> SlipperyWorld:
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
    return SlipperyWorld(**vars(grid_world(free, random)))


def one_way(seed: int, n_states: int = 100, n_actions: int = 3) -> SlipperyWorld:
    """A random directed graph around one cycle through all states, with unequal rewards."""
    random = np.random.default_rng(seed)
    successors = random.integers(n_states, size=(n_states, n_actions))
    cycle = random.permutation(n_states)
    successors[cycle, random.integers(n_actions, size=n_states)] = np.roll(cycle, 1)
    return with_unequal_rewards(
        SlipperyWorld(successors, np.zeros(successors.shape), cells=None), seed
    )


def with_unequal_rewards(world: SlipperyWorld, seed: int) -> SlipperyWorld:
    return replace(world, rewards=-(10 ** np.random.default_rng(seed).uniform(-1, 1, world.shape)))


def with_shuffled_actions(world: SlipperyWorld, seed: int) -> SlipperyWorld:
    """The same world, where an action's number means something else in each state."""
    order = np.random.default_rng(seed).random(world.shape).argsort(axis=1)
    shuffled = np.arange(len(order))[:, None], order
    return replace(world, successors=world.successors[shuffled], rewards=world.rewards[shuffled])
