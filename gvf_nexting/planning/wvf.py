"""A world value function: how to reach every state of a finite world, learned from experience.

After the poster "World Value Functions". Experience goes into values and mean rewards only.
Transitions are inferred from those, and sweeps over them carry each lesson to every goal.
"""

import numbers
from collections.abc import Mapping

import numpy as np

from gvf_nexting.common import storage
from gvf_nexting.common.arrays import Floats, Indices
from gvf_nexting.common.errors import NextingError, NoPath
from gvf_nexting.planning.world.inference import infer_transition
from gvf_nexting.planning.world.learning import learn
from gvf_nexting.planning.world.sweeps import Dynamics, repair, solve
from gvf_nexting.planning.world.tasks import Task, checked_index

MAX_VALUES = 2**27  # n_states² · (n_actions + 1), which is 1 GiB
MAX_ACTIONS = 1000
_KIND, _VERSION = "world value function", 1
_SAVED = ("q", "v", "rewards", "tries", "ends", "preference", "r_min", "certain")
_PENALTY = 1000  # R_MIN is at least this many times the cost of the longest path
_FREE_STEP = -1e-6  # stands for a reward of 0, as inference needs every step to cost something
_LEARNING_TOLERANCE, _ANSWER_TOLERANCE = 0.2, 1e-9  # in steps, once chance is involved


class WorldValueFunction:
    """Q(s, g, a) for every state s, goal g and action a, with no discount.

    Every visited state is a goal at which the agent may stop for no reward. A state with a
    terminal transition joins the goal buffer, and stopping there pays that transition's reward.
    """

    def __init__(self, n_states: int, n_actions: int, seed: int | None = 0) -> None:
        self.n_states, self.n_actions = shape = _checked_size(n_states, n_actions)
        self._preference = _generator(seed).random(shape)  # breaks ties between actions
        self._tries = np.zeros(shape, np.int64)
        self._rewards = np.zeros(shape)
        self._ends = np.zeros(shape, bool)
        self._r_min = -1e-200
        # Goal first, and without the goal's own reward, so that any task can add its own.
        self._q = np.full((self.n_states, *shape), -np.inf)
        self._v = np.full((self.n_states, self.n_states), self._r_min)
        np.fill_diagonal(self._v, 0)
        self._certain = True  # no action has had two outcomes, so the table is exact
        self._dynamics = Dynamics.unknown(self._rewards.ravel(), self.n_states)
        self._tasks: dict[int, Task] = {}

    def observe(
        self,
        state: int,
        action: int,
        reward: float,
        next_state: int | None = None,
        *,
        terminal: bool = False,
    ) -> None:
        """Learn from one step, then plan. Only a terminal step may have a positive reward.

        A terminal step ends the episode in `next_state`, as one in Gymnasium does, or else where
        it began. In the first case it is a move, and a positive reward is that of ending there.
        """
        pair = self._checked_pair(state, action)
        reward = _checked_reward(reward, is_cost=not terminal)
        if terminal and next_state is None:
            next_state = pair[0]
        next_state = checked_index(next_state, self.n_states, "next_state")
        ends_here = bool(terminal) and next_state == pair[0]
        ends_there = bool(terminal) and not ends_here
        self._check_ending(pair, ends_here)
        if ends_there:
            self._check_ending(np.s_[next_state, :], True)
        self._tasks.clear()
        if ends_here:
            self._end(pair, reward)
            return
        if ends_there:
            self._end(np.s_[next_state, :], max(reward, 0.0))
        if reward > -1e-100:
            reward = _FREE_STEP
        if _PENALTY * self.n_states * reward < self._r_min:
            self._lower_r_min(10 * _PENALTY * self.n_states * reward)
        if self._learn(*pair, reward, next_state):
            self._plan(*pair)

    def explore(self, state: int) -> int:
        """An action that is tried too little, or else the way to the nearest state that has one."""
        state = checked_index(state, self.n_states, "state")
        values, tries = self._v[:, state], self._tries.min(axis=1)
        reachable = values > self._r_min
        quota = 2 ** int(tries[reachable].min()).bit_length()
        frontier = int(np.where(reachable & (tries < quota), values, -np.inf).argmax())
        if frontier == state:
            return int((self._tries[state] + self._preference[state]).argmin())
        return int(self._q[frontier, state].argmax())

    def action(self, state: int, goal: int) -> int | None:
        """The best action towards `goal`, or None to stop. With no known way, one that explores."""
        return self._reaching(goal).action(state)

    def value(self, state: int, goal: int) -> float:
        """The best total reward from `state` until it stops at `goal`; −inf if no way is known."""
        return self._reaching(goal).value(state)

    def q(self, goal: int) -> Floats:
        """Q(·, goal, ·): R_MIN for ending anywhere but at the goal, −inf for no known way."""
        return self._reaching(goal).q.copy()

    def for_task(self, goal_rewards: Mapping[int, float] | None = None) -> Task:
        """The task that pays these rewards for stopping; by default, the one it has lived in."""
        rewards = self.goal_buffer if goal_rewards is None else goal_rewards
        if not isinstance(rewards, Mapping) or not rewards:
            raise NextingError(f"a task needs {{goal: reward}} for a goal or more, not {rewards!r}")
        stop = np.full(self.n_states, -np.inf)
        for goal, reward in rewards.items():
            stop[checked_index(goal, self.n_states, "goal")] = _checked_reward(reward)
        goals = np.flatnonzero(stop > -np.inf).tolist()
        if self._dynamics.successors.size and np.abs(stop[goals]).max() > -1e6 * self._r_min:
            raise NextingError(
                f"beside a goal reward beyond ±{-1e6 * self._r_min:.0e}, the rewards of steps "
                "would be lost in rounding; scale the goal rewards down"
            )
        r_min = self._r_min + min(0.0, 2 * stop[goals].min())
        q = np.full(self._tries.shape, -np.inf)
        if self._certain:  # the poster's zero-shot rule
            for goal in goals:
                np.maximum(q, self._q[goal] + stop[goal], out=q, where=self._q[goal] > self._r_min)
        else:  # chance may bring another goal closer, which that rule does not foresee
            v = np.empty(self.n_states)
            solve(q.ravel(), v, np.maximum(stop, r_min), self._dynamics, r_min, _ANSWER_TOLERANCE)
            q[q <= r_min] = -np.inf
        if self._ends.any():
            states, actions = self._ends.nonzero()
            forgone = self._ending_rewards()[states] - self._rewards[states, actions]
            q[states, actions] = np.maximum(stop[states] - forgone, r_min)
            stop[states] = -np.inf
        return Task(q, stop, r_min, self.explore)

    def transitions(self, state: int, action: int) -> dict[int, float]:
        """{successor: probability}, inferred from values; empty if untried or terminal."""
        pair = self._checked_pair(state, action)
        if not self._tries[pair] or self._ends[pair]:
            return {}
        successors, chances = self._infer(*pair)
        return dict(sorted(zip(successors.tolist(), chances.tolist(), strict=True)))

    def reward(self, state: int, action: int) -> float:
        """The task's mean reward for this action; NaN if it is untried."""
        pair = self._checked_pair(state, action)
        return float(self._rewards[pair]) if self._tries[pair] else np.nan

    def rollout(self, state: int, goal: int, seed: int | None = 0) -> list[int]:
        """The states of an imagined trip. It ends early if chance leads where no way is known."""
        task, random = self._reaching(goal), _generator(seed)
        if task.value(state) == -np.inf:
            raise NoPath(f"no way is known from state {state} to {goal}; explore further")
        states = [int(state)]
        while (here := states[-1]) != goal and task.value(here) > -np.inf:
            successors, chances = self._infer(here, int(task.q[here].argmax()))
            states.append(int(random.choice(successors, p=chances)))
        return states

    @property
    def goal_buffer(self) -> dict[int, float]:
        """The states with a terminal transition, and the best reward for ending in each."""
        rewards = self._ending_rewards()
        return {int(goal): float(rewards[goal]) for goal in np.flatnonzero(rewards > -np.inf)}

    @property
    def r_min(self) -> float:
        """The pseudo-reward for ending at the wrong goal, kept far below the cost of any path."""
        return self._r_min

    def save(self, path: storage.PathLike) -> None:
        """Write values, rewards and counts of tries. Loading infers the transitions again."""
        storage.save(path, _KIND, _VERSION, {name: getattr(self, f"_{name}") for name in _SAVED})

    @classmethod
    def load(cls, path: storage.PathLike) -> "WorldValueFunction":
        state = storage.load(path, _KIND, _VERSION)
        damaged = NextingError(f"{path} is not a whole {_KIND}; restore it or name another file")
        if state.keys() != set(_SAVED) or np.ndim(state["tries"]) != 2:
            raise damaged
        wvf = cls(*np.shape(state["tries"]))
        for name, value in state.items():
            if np.shape(value) != np.shape(getattr(wvf, f"_{name}")):
                raise damaged
            setattr(wvf, f"_{name}", value)
        wvf._dynamics = Dynamics.unknown(wvf._rewards.ravel(), wvf.n_states)
        for origin, action in np.argwhere((wvf._tries > 0) & ~wvf._ends).tolist():
            wvf._update_dynamics(origin, action)
        return wvf

    def _check_ending(self, pairs: tuple[int, int | slice], ends: bool) -> None:
        if np.any((self._tries[pairs] > 0) & (self._ends[pairs] != ends)):
            raise NextingError(
                f"state {pairs[0]} was terminal once and another time not; report a chance ending "
                "with a next_state in which episodes always end"
            )

    def _end(self, pairs: tuple[int, int | slice], reward: float) -> None:
        self._tries[pairs] += 1
        self._ends[pairs] = True
        self._rewards[pairs] += (reward - self._rewards[pairs]) / self._tries[pairs]

    def _learn(self, state: int, action: int, reward: float, next_state: int) -> bool:
        """Q-learning for every goal, with step size 1/n. False if the step taught nothing."""
        q, values, pair = self._q[:, state, action], self._v[:, next_state], (state, action)
        self._tries[pair] += 1
        repeated = self._tries[pair] > 1
        if repeated and (q == reward + values).all():
            return False
        self._certain &= not repeated
        self._rewards[pair] = learn(q, self._rewards[pair], reward, values, self._tries[pair])
        return True

    def _plan(self, state: int, action: int) -> None:
        self._update_dynamics(state, action)
        q, pair = self._q.reshape(self.n_states, -1), state * self.n_actions + action
        repair(q, self._v, self._dynamics, pair, self._r_min, self._tolerance)

    def _update_dynamics(self, state: int, action: int) -> None:
        pair = state * self.n_actions + action
        self._dynamics = self._dynamics.replacing(pair, *self._infer(state, action))

    def _infer(self, state: int, action: int) -> tuple[Indices, Floats]:
        q, reward = self._q[:, state, action], self._rewards[state, action]
        return infer_transition(q, reward, self._v, nearness=self._v[:, state])

    def _lower_r_min(self, r_min: float) -> None:
        self._r_min = r_min
        for goal, (q, v) in enumerate(zip(self._q, self._v, strict=True)):
            stop = np.where(np.arange(self.n_states) == goal, 0, r_min)
            solve(q.ravel(), v, stop, self._dynamics, r_min, self._tolerance)

    @property
    def _tolerance(self) -> float:
        return 0.0 if self._certain else _LEARNING_TOLERANCE

    def _reaching(self, goal: int) -> Task:
        goal = checked_index(goal, self.n_states, "goal")
        if goal not in self._tasks:
            if len(self._tasks) * self._tries.size > MAX_VALUES // 16:
                self._tasks.clear()
            endings = self._rewards[goal, self._ends[goal]].tolist()
            self._tasks[goal] = self.for_task({goal: max(endings, default=0.0)})
        return self._tasks[goal]

    def _ending_rewards(self) -> Floats:
        return np.asarray(np.where(self._ends, self._rewards, -np.inf).max(axis=1))

    def _checked_pair(self, state: int, action: int) -> tuple[int, int]:
        state = checked_index(state, self.n_states, "state")
        return state, checked_index(action, self.n_actions, "action")


def _checked_size(n_states: int, n_actions: int) -> tuple[int, int]:
    if not all(isinstance(n, numbers.Integral) and n > 0 for n in (n_states, n_actions)):
        raise NextingError(
            f"n_states and n_actions must be whole numbers above 0, "
            f"not {n_states!r} and {n_actions!r}"
        )
    if n_actions > MAX_ACTIONS:
        raise NextingError(f"{n_actions:,} actions are past the limit of {MAX_ACTIONS:,}")
    if (size := int(n_states) ** 2 * (int(n_actions) + 1)) > MAX_VALUES:
        raise NextingError(
            f"{n_states:,} states and {n_actions:,} actions need {size:,} values, and the limit "
            f"is {MAX_VALUES:,} (1 GiB); use fewer states, or Planner for a map"
        )
    return int(n_states), int(n_actions)


def _checked_reward(reward: float, is_cost: bool = False) -> float:
    if not isinstance(reward, numbers.Real) or not abs(float(reward)) <= 1e100:
        raise NextingError(f"a reward must be a finite number within ±1e100, not {reward!r}")
    if is_cost and float(reward) > 0:
        raise NextingError(
            f"a step's reward must be negative or 0, not {reward!r}; give a goal's reward to "
            "for_task, or observe it with terminal=True"
        )
    return float(reward)


def _generator(seed: int | None) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise NextingError(f"seed must be a whole number, 0 or more, not {seed!r}") from error
