"""A world value function for a world too large for a table of all goals.

It learns, infers and sweeps as WorldValueFunction does, with the same code. An action keeps Q only
for the goals around it and for those where it has lately ended, which is enough to infer its
transitions. Every other goal's values are swept when they are asked for.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats, Indices
from gvf_nexting.planning.world.inference import infer_transition
from gvf_nexting.planning.world.learning import learn
from gvf_nexting.planning.world.sweeps import Dynamics, solve

R_MIN = -1e5  # in typical steps, like the next
LOCAL_R_MIN = -60.0  # where the sweeps for an action's own goals end; lower makes learning slower
TOLERANCE = 0.01  # of a step, for each backup
RARE = 0.005  # the chance below which a far outcome stops being one of an action's goals


class ActionValues(NamedTuple):
    """All that is known of one action. Its first two goals are its target and its own state."""

    goals: Indices
    q: Floats  # for each goal
    v: Floats  # [goal, state], among the goals: what q was bootstrapped on
    reward: float


class Transition(NamedTuple):
    reward: float
    successors: Indices
    chances: Floats


class LocalWorldValues:
    """Each action aims at a state, `targets[state, action]`, which is -1 for no action.

    Until it is tried, an action is imagined to get there at its `costs`. Actions are numbered by
    pair, as in Dynamics. With no `inference`, one is worth its Q for its own target, and no more.
    """

    def __init__(self, targets: Indices, costs: Floats, inference: bool = True) -> None:
        self.n_states, self.n_actions = targets.shape
        self.targets, self.costs = targets.ravel(), costs.ravel()
        self.learned: dict[int, ActionValues] = {}
        self.inferred: dict[int, Transition] = {}
        self.fallible: set[int] = set()  # the actions that may end elsewhere than they aim
        self._inference = inference
        self._actions = actions = np.flatnonzero(self.targets >= 0)
        self._imagined = Dynamics.of(
            -self.costs, self.n_states, actions, self.targets[actions], np.ones(len(actions))
        )
        self._dynamics: Dynamics | None = None

    def put(self, pair: int, values: ActionValues) -> None:
        """Replace an action's values, and infer its transitions from them."""
        self.learned[pair], self._dynamics = values, None
        goals, q, v, reward = values
        if self._inference:
            found, chances = infer_transition(q, reward, v, nearness=v[:, 1])
            self.inferred[pair] = Transition(reward, goals[found], chances)
        else:
            self.inferred[pair] = Transition(q[0], goals[:1], np.ones(1))
        self.fallible.discard(pair)
        if (self.inferred[pair].successors != goals[0]).any():
            self.fallible.add(pair)

    def observe(self, tries: Iterable[tuple[int, float, int, float]]) -> None:
        """Learn from tries at one time: (pair, reward, next state, 1 / step size) for each."""
        swept: dict[int, Floats] = {}
        updated = {}
        for pair, reward, outcome, count in tries:
            before = self.transition(pair)
            likely = before.successors[before.chances > RARE]
            state, around = pair // self.n_actions, self.targets.reshape(-1, self.n_actions)
            listed = [self.targets[pair], state, *around[state], *likely, outcome]
            goals = np.array([goal for goal in dict.fromkeys(listed) if goal >= 0])
            for goal in set(goals) - swept.keys():
                swept[goal] = self._sweep({goal: 0.0}, self.dynamics, LOCAL_R_MIN)[1]
            v = np.array([swept[goal][goals] for goal in goals])
            # V has moved since this action was last tried, so its Q is backed up first.
            chances = np.bincount(before.successors, before.chances, self.n_states)[goals]
            q = before.reward + v @ (chances / chances.sum())
            mean = learn(q, before.reward, reward, v[:, goals.tolist().index(outcome)], count)
            updated[pair] = ActionValues(goals, q, v, mean)
        for pair, values in updated.items():
            self.put(pair, values)

    def transition(self, pair: int) -> Transition:
        imagined = Transition(-self.costs[pair], self.targets[pair : pair + 1], np.ones(1))
        return self.inferred.get(pair, imagined)

    @property
    def dynamics(self) -> Dynamics:
        if self._dynamics is None:
            rewards, tried = -self.costs, np.array(list(self.inferred), np.int64)
            rest, known = np.setdiff1d(self._actions, tried, True), self.inferred.values()
            rewards[tried] = [each.reward for each in known]
            self._dynamics = Dynamics.of(
                rewards,
                self.n_states,
                np.concatenate([rest, tried.repeat([len(each.chances) for each in known])]),
                np.concatenate([self.targets[rest], *(each.successors for each in known)]),
                np.concatenate([np.ones(len(rest)), *(each.chances for each in known)]),
            )
        return self._dynamics

    def step_costs(self, goals: dict[int, float], closed: NDArray[np.bool_]) -> Floats:
        """V(target) − Q for each action, in the task that pays these rewards for stopping.

        That is the expected cost of getting to its target, with all that a failure loses.
        """
        rewards = self.dynamics.rewards
        open_now = self.dynamics._replace(rewards=np.where(closed, R_MIN, rewards))
        q, v = self._sweep(goals, open_now, R_MIN)
        leads_there = (self.targets >= 0) & (v[self.targets] > R_MIN)
        costs = np.where(leads_there, v[self.targets] - q, -rewards)
        # A failure that happens to end nearer the goal is no reason to try an action.
        return np.where(closed, -R_MIN, np.maximum(costs, np.minimum(self.costs, -rewards)))

    def route(self, start: int, goals: dict[int, float], costs: Floats) -> Indices | None:
        """The greedy policy's actions at these `step_costs` if none fails; None with no way."""
        q, v = self._sweep(goals, self._imagined._replace(rewards=-costs), R_MIN, tolerance=0.0)
        best, state, pairs = q.reshape(-1, self.n_actions).argmax(axis=1), start, []
        if v[start] <= R_MIN:
            return None
        while v[state] > goals.get(state, R_MIN):
            pairs.append(state * self.n_actions + best[state])
            state = self.targets[pairs[-1]]
        return np.array(pairs, np.int64)

    def _sweep(
        self,
        goals: dict[int, float],
        dynamics: Dynamics,
        r_min: float,
        tolerance: float = TOLERANCE,
    ) -> tuple[Floats, Floats]:
        q, v = np.empty(len(self.targets)), np.empty(self.n_states)
        stop = np.full(self.n_states, r_min)
        stop[list(goals)] = list(goals.values())
        solve(q, v, stop, dynamics, r_min, tolerance)
        return q, v
