"""The learners that the poster compares, in its episodic world, with its authors' settings.

The last action is "done": it ends the episode, and the next one starts in a random state.
"""

from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Floats, Indices
from gvf_nexting.common.jit import kernel
from gvf_nexting.papers.worlds import World
from gvf_nexting.planning.wvf import WorldValueFunction

R_MIN, EPSILON, MSE_GATE = -100.0, 0.1, 1e-5  # and a step size of 1


class DefaultLearner:
    """This package's WorldValueFunction."""

    def __init__(self, world: World, endings: Floats, seed: int) -> None:
        self._world, self._endings = world, endings
        self._random = np.random.default_rng(seed)
        self.wvf = WorldValueFunction(world.shape[0], world.shape[1] + 1, seed)
        self._state = int(self._random.integers(world.shape[0]))

    def train(self, steps: int) -> None:
        for _ in range(steps):
            state, action = self._state, self.wvf.explore(self._state)
            if action == self._world.shape[1]:
                self.wvf.observe(state, action, self._endings[state], terminal=True)
                self._state = int(self._random.integers(self._world.shape[0]))
            else:
                reward, self._state = self._world.step(state, action, self._random)
                self.wvf.observe(state, action, reward, self._state)

    @property
    def q(self) -> Floats:
        """[goal, state, action]; a state counts as a goal once it is in the goal buffer."""
        buffer, shape = self.wvf.goal_buffer, (self.wvf.n_states, self.wvf.n_actions)
        unknown = np.full(shape, -np.inf)
        return np.array([self.wvf.q(g) if g in buffer else unknown for g in range(shape[0])])


class _Memory(NamedTuple):
    q: Floats  # [state, action, goal]; Q-learning has one goal, the task
    rewards: Floats  # [state, action]; NaN until tried
    buffered: Indices  # per state: 1 if it is in the goal buffer
    position: Indices  # the state, or −1 between episodes, and the goal being pursued
    inferences: Indices  # how many passed the gate, and how many of those were wrong


class PosterLearner:
    """ε-greedy Q-learning: on the task alone, on a WVF, or with Algorithm 2's planning too."""

    def __init__(
        self,
        world: World,
        endings: Floats,
        seed: int,
        all_goals: bool = True,
        planning_steps: int = 0,
        initial_value: float = 0.0,
    ) -> None:
        n_states = world.shape[0]
        rewards = np.column_stack([world.rewards, endings])
        # The poster leaves N(s) open. Here it is the 3 x 3 block of cells around s.
        near = np.abs(world.cells[:, None] - world.cells).max(axis=2) <= 1
        neighbours = -np.sort(-np.where(near, np.arange(n_states), -1))[:, :9]
        successors = np.column_stack([world.successors, np.full(n_states, -1)])
        self._setting = successors, rewards, neighbours.copy(), planning_steps
        self._random = np.random.default_rng(seed)
        self._memory = _Memory(
            np.full((*rewards.shape, n_states if all_goals else 1), initial_value),
            np.full(rewards.shape, np.nan),
            np.full(n_states if all_goals else 1, not all_goals, np.int64),
            np.array([-1, 0]),
            np.zeros(2, np.int64),
        )

    def train(self, steps: int) -> None:
        _train(self._memory, *self._setting, self._random, steps)

    @property
    def q(self) -> Floats:
        """[goal, state, action]"""
        return np.where(self._memory.buffered, self._memory.q, -np.inf).transpose(2, 0, 1)

    @property
    def wrong_successors(self) -> float:
        """The share of planning updates so far that used a wrong successor."""
        used, wrong = self._memory.inferences
        return float(wrong / max(used, 1))


@kernel
def _train(
    memory: _Memory,
    successors: Indices,
    rewards: Floats,
    neighbours: Indices,
    planning_steps: int,
    random: np.random.Generator,
    steps: int,
) -> None:
    n_states, n_actions, n_goals = memory.q.shape
    state, goal = memory.position[0], memory.position[1]
    for _ in range(steps):
        if state < 0:
            state, goal = int(random.random() * n_states), _draw(memory.buffered, random)
        action = _epsilon_greedy(memory.q[state, :, goal], random)
        next_state = successors[state, action]
        memory.rewards[state, action] = rewards[state, action]
        if next_state < 0 and n_goals > 1:
            memory.buffered[state] = 1
        _update(memory, state, action, next_state)
        for _ in range(planning_steps):
            s, a = _random_tried_pair(memory.rewards, random)
            if a == n_actions - 1:
                _update(memory, s, a, successors[s, a])  # "done" needs no inference
                continue
            inferred = _infer_successor(memory, s, a, neighbours[s])
            if inferred >= 0:
                _update(memory, s, a, inferred)
                memory.inferences[0] += 1
                memory.inferences[1] += inferred != successors[s, a]  # for the report only
        state = next_state
    memory.position[0], memory.position[1] = state, goal


@kernel
def _update(memory: _Memory, state: int, action: int, next_state: int) -> None:
    q, reward = memory.q, memory.rewards[state, action]
    for goal in range(q.shape[2]):
        if memory.buffered[goal] and next_state >= 0:
            q[state, action, goal] = reward + _value(q, next_state, goal)
        elif memory.buffered[goal]:
            q[state, action, goal] = reward if goal == state or q.shape[2] == 1 else R_MIN


@kernel
def _infer_successor(memory: _Memory, state: int, action: int, near: Indices) -> int:
    """The neighbour that best fits the neighbours' Bellman equations, or −1 if none passes."""
    best, least = -1, MSE_GATE
    for candidate in near:
        squares, count = 0.0, 0
        for goal in near:
            if candidate >= 0 and goal >= 0 and memory.buffered[goal]:
                target = memory.rewards[state, action] + _value(memory.q, candidate, goal)
                squares, count = squares + (memory.q[state, action, goal] - target) ** 2, count + 1
        if squares < least * count:
            best, least = candidate, squares / count
    return best


@kernel(inline="always")
def _value(q: Floats, state: int, goal: int) -> float:
    best = -np.inf
    for action in range(q.shape[1]):
        best = max(best, q[state, action, goal])
    return best


@kernel
def _epsilon_greedy(values: Floats, random: np.random.Generator) -> int:
    chosen, first = 0, int(random.random() * len(values))
    if random.random() < EPSILON:
        return first
    ties = 0
    for action in range(len(values)):
        if values[action] > values[chosen]:
            ties = 0
        if values[action] >= values[chosen]:
            ties += 1
            chosen = action if random.random() * ties < 1 else chosen
    return chosen


@kernel
def _draw(members: Indices, random: np.random.Generator) -> int:
    """A random index whose entry is set, or 0 if none is."""
    chosen = count = 0
    for index in range(len(members)):
        count += members[index]
        if members[index] and random.random() * count < 1:
            chosen = index
    return chosen


@kernel
def _random_tried_pair(rewards: Floats, random: np.random.Generator) -> tuple[int, int]:
    while True:
        state, action = divmod(int(random.random() * rewards.size), rewards.shape[1])
        if not np.isnan(rewards[state, action]):
            return state, action
