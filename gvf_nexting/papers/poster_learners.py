"""The learners that the poster compares, in its episodic world, with its authors' settings.

The last action is "done": it ends the episode, and the next one starts in a random state.
"""

from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array, Floats, Indices
from gvf_nexting.common.jit import kernel
from gvf_nexting.papers.four_rooms import FiniteWorld
from gvf_nexting.planning.wvf import WorldValueFunction

R_MIN, EPSILON, MSE_GATE = -100.0, 0.1, 1e-5  # the poster's, with a step size of 1


def _episodic(world: FiniteWorld, endings: Floats) -> tuple[Indices, Floats]:
    """Successors and rewards, with "done" leading to −1."""
    done = np.full(len(endings), -1)
    return np.column_stack([world.successors, done]), np.column_stack([world.rewards, endings])


class DefaultLearner:
    """This package's WorldValueFunction."""

    def __init__(self, world: FiniteWorld, endings: Floats, seed: int) -> None:
        self._successors, self._rewards = _episodic(world, endings)
        self._random = np.random.default_rng(seed)
        self.wvf = WorldValueFunction(len(endings), self._rewards.shape[1], seed)
        self._state = -1

    def train(self, steps: int) -> None:
        for _ in range(steps):
            if self._state < 0:
                self._state = int(self._random.integers(self.wvf.n_states))
            state, action = self._state, self.wvf.explore(self._state)
            self._state, reward = self._successors[state, action], self._rewards[state, action]
            if self._state < 0:
                self.wvf.observe(state, action, reward, terminal=True)
            else:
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
        world: FiniteWorld,
        endings: Floats,
        seed: int,
        all_goals: bool = True,
        planning_steps: int = 0,
        initial_value: float = 0.0,
    ) -> None:
        n_states, (successors, rewards) = len(endings), _episodic(world, endings)
        # The poster leaves N(s) open. Here it is the 3 x 3 block of cells around s.
        near = np.abs(world.cells[:, None] - world.cells).max(axis=2) <= 1
        neighbours = -np.sort(-np.where(near, np.arange(n_states), -1))[:, :9]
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
        values = memory.q[state, :, goal]
        explores = random.random() < EPSILON
        action = _draw((values == values.max()) | explores, random)
        next_state = successors[state, action]
        memory.rewards[state, action] = rewards[state, action]
        if next_state < 0 and n_goals > 1:
            memory.buffered[state] = 1
        _update(memory, state, action, next_state)
        for _ in range(planning_steps):
            s, a = divmod(_draw(~np.isnan(memory.rewards).ravel(), random), n_actions)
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
            q[state, action, goal] = reward + q[next_state, :, goal].max()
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
                target = memory.rewards[state, action] + memory.q[candidate, :, goal].max()
                squares, count = squares + (memory.q[state, action, goal] - target) ** 2, count + 1
        if squares < least * count:
            best, least = candidate, squares / count
    return best


@kernel
def _draw(members: Array, random: np.random.Generator) -> int:
    """A random index whose entry is set, or 0 if none is."""
    indices = np.flatnonzero(members)
    return int(indices[int(random.random() * len(indices))]) if len(indices) else 0
