"""What driving has taught about one place: a world value function, and the evidence behind it.

An action's reward is minus the time that it took. Time is counted in metres, as the distance that
the robot usually drives in it, so that what was learned still holds at another speed.
"""

import math
from collections import deque
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Floats, Indices, Points
from gvf_nexting.common.storage import State
from gvf_nexting.planning.driving.learning.attempts import Attempt
from gvf_nexting.planning.driving.learning.regions import RegionGraph
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.world.local import ActionValues, LocalWorldValues

IMAGINED = 0.5  # the weight of the map's one try of each action; higher needs more real ones
NOISE = 0.2  # an attempt within this share of its usual time counts as taking just that
ALIGNED = 0.6  # the cosine from which two attempts go the same way
OWN, BESIDE = 0.55, 1.3  # metres aside within which an attempt is an action's own, or a hint
BERTH = 1.8  # and within which a slow one is a hint
HINT = 0.5  # the weight of a hint; higher gives a hindrance a wider berth
CHANGED = 3.5  # nats of surprise that show a place to have changed; higher notices later
SAME_DOOR = 2.0  # metres within which closed actions are closed by one thing
FORGOTTEN = 0.01  # a weight too small to keep
USUAL_PRIOR = 6  # imagined attempts at full speed, so that a first slow patch is not taken as usual


class Source(IntEnum):
    """Where the evidence about an action comes from. Each overrules those before it."""

    OPPOSITE = 0  # slow ground that was crossed the other way, which may be a ramp
    ACROSS = 1
    BESIDE = 2
    OWN = 3


class Try(NamedTuple):
    pair: int
    reward: float
    outcome: int
    weight: float
    source: int


@dataclass
class Evidence:
    """What stands behind one action's values. Times are on the place's clock of driving."""

    weight: float = IMAGINED
    tried_at: float = 0.0
    hindered_at: float = -math.inf
    hindered: float = 0.0  # the share of its tries
    surprise: float = 0.0
    source: int = Source.OPPOSITE
    felt: float = 0.0  # 1 once it has failed on something that the lidar cannot see
    places: Points = field(default_factory=lambda: np.empty(0, complex))  # of its goals
    values: ActionValues | None = None  # None while every try has gone as the map says


_NUMBERS = ("weight", "tried_at", "hindered_at", "hindered", "surprise", "source", "felt")


class Hindrances(NamedTuple):
    """The actions that have been learned to go otherwise than the map says."""

    starts: Floats  # (n, 2)
    ends: Floats
    slowdown: Floats  # the expected time to get to the end, over the usual time
    failure: Floats  # the inferred chance of ending somewhere else

    def doors(self) -> list[tuple[complex, float]]:
        """Each place where actions may fail, and their mean chance of it."""
        middles = (self.starts + self.ends) @ np.array([0.5, 0.5j])
        left, doors = self.failure > 0.01, []
        while left.any():
            same = left & (np.abs(middles - middles[left][0]) < SAME_DOOR)
            doors.append((complex(middles[same].mean()), float(self.failure[same].mean())))
            left &= ~same
        return doors


class Experience:
    """Evidence is kept in map coordinates, and `bind` lays it on the regions of the present map."""

    def __init__(self, settings: PlannerSettings) -> None:
        self.clock = 0.0  # seconds of driving here
        self.retry_after = 0.0  # the time by which past retries will have been paid for
        self.evidence: dict[int, Evidence] = {}  # by pair
        self.graph: RegionGraph | None = None
        self.wvf: LocalWorldValues
        self._settings = settings
        self._unbound: list[Evidence] = []  # about actions that the present map does not have
        self._imported = np.empty((0, 5))  # from older files: x, y, heading, pace and weight
        self._paces = deque([1.0] * USUAL_PRIOR, maxlen=300)

    def __len__(self) -> int:
        return len(self.evidence) + len(self._unbound) + len(self._imported)

    @property
    def usual_pace(self) -> float:
        """A robot that is slow everywhere must not take each floor it has yet to try for faster."""
        return sorted(self._paces)[len(self._paces) // 3]

    @property
    def usual_speed(self) -> float:
        return self._settings.max_speed / self.usual_pace

    def bind(self, graph: RegionGraph) -> None:
        known = sorted(self._remembered(), key=self._weight, reverse=True)
        lengths = graph.lengths.reshape(graph.targets.shape)
        self.wvf = LocalWorldValues(graph.targets, lengths, self._settings.inference)
        self.graph, self.evidence, self._unbound = graph, {}, []
        places = {place for each in known for place in each.places.tolist()}
        states = {place: graph.state_at(place) for place in places}
        for each in known:
            goals = np.array([states[place] for place in each.places.tolist()])
            pair = graph.pair_of(goals[1], goals[0])
            if pair < 0 or pair in self.evidence:
                self._unbound.append(each)
                continue
            self.evidence[pair] = each
            if each.values:
                goals[goals < 0] = goals[1]  # to end somewhere that is now a wall is to get nowhere
                self.wvf.put(pair, each.values._replace(goals=goals))
        on_map = np.array([graph.state_at(complex(*row[:2])) >= 0 for row in self._imported], bool)
        for x, y, angle, pace, weight in self._imported[on_map]:
            self._learn_pace(complex(x, y), np.exp(1j * angle), 1.0, pace, weight)
        self._imported = self._imported[~on_map]

    def learn(self, attempt: Attempt, except_for: set[int]) -> Indices:
        """Learn from an attempt that got where it was going. Returns the actions that it tried."""
        line = attempt.end - attempt.start
        straight, taken = abs(line) / self._settings.max_speed, attempt.seconds / self.usual_pace
        self._paces.append(attempt.seconds / attempt.expected)
        # Slowing for a bend is the route's doing, and says nothing about the place.
        pace = max(1 + (taken - attempt.expected) / straight, min(taken / straight, 1.0))
        pace = pace if abs(pace - 1) > NOISE else 1.0
        middle, heading = attempt.start + line / 2, line / abs(line)
        return self._learn_pace(middle, heading, abs(line), pace, 1.0, except_for)

    def learn_failure(self, pairs: Indices, seconds: float, outcome: int, felt: bool) -> None:
        """Learn that these actions, which are one way, led elsewhere after this long."""
        costs = np.maximum(seconds * self.usual_speed, self.wvf.costs[pairs])
        tries = zip(pairs.tolist(), costs, strict=True)
        self._observe([Try(pair, -cost, outcome, 1.0, Source.OWN) for pair, cost in tries])
        for pair in pairs.tolist():
            self.evidence[pair].felt = float(felt)

    def on_a_bad_day(self) -> dict[int, float]:
        """What each slow action costs when it is slow, which a crowd is only some of the time."""
        costs = {}
        for pair in self.wvf.learned.keys() - set(self.doors().tolist()):
            delay = -self.wvf.inferred[pair].reward - self.wvf.costs[pair]
            if delay > NOISE * self.wvf.costs[pair] and not self.evidence[pair].felt:
                costs[pair] = self.wvf.costs[pair] + delay / max(self.evidence[pair].hindered, 0.1)
        return costs

    def learn_costs(self, costs: dict[int, float]) -> None:
        """Count a try of each action at this cost, though the robot did not drive it."""
        ends, known = self.wvf.targets, self.evidence
        self._observe([Try(i, -cost, ends[i], 1.0, known[i].source) for i, cost in costs.items()])
        for pair in costs:
            known[pair].hindered_at = self.clock

    def doors(self) -> Indices:
        """The actions that may fail, for a reason that the lidar can see."""
        return np.array([i for i in self.wvf.fallible if not self.evidence[i].felt], np.int64)

    def doubts(self) -> Floats:
        """For each action, the chance given to its hindrance having gone since it was last met."""
        doubts = np.zeros(len(self.wvf.costs))
        for pair in self.wvf.learned:
            doubts[pair] = self.clock - self.evidence[pair].hindered_at
        return np.minimum(2 * doubts / self._settings.memory, 1.0) ** 2

    def hindrances(self) -> Hindrances:
        rows = []
        for pair, values in self.wvf.learned.items() if self.graph else ():
            (end, start), cost = self.evidence[pair].places[:2], self.wvf.costs[pair]
            _, successors, chances = self.wvf.inferred[pair]
            failure = chances[successors != values.goals[0]].sum()
            if abs((slowdown := -values.q[0] / cost) - 1) > NOISE:
                rows.append((start.real, start.imag, end.real, end.imag, slowdown, failure))
        table = np.reshape(rows, (-1, 6))
        return Hindrances(table[:, :2], table[:, 2:4], table[:, 4], table[:, 5])

    def state(self) -> State:
        """Values, rewards and weights. It holds no transitions: `bind` infers them again."""
        known = self._remembered()
        values = [each.values for each in known if each.values]
        return {
            "clock": self.clock,
            "retry_after": self.retry_after,
            "paces": np.array(self._paces),
            "imported": self._imported,
            **{name: np.array([getattr(each, name) for each in known]) for name in _NUMBERS},
            "n_goals": np.array([len(each.places) for each in known], np.int64),
            "places": np.concatenate([np.empty(0, complex), *(each.places for each in known)]),
            "reward": np.array([each.values.reward if each.values else 0.0 for each in known]),
            "q": np.concatenate([[], *(each.q for each in values)]),
            "v": np.concatenate([[], *(each.v.ravel() for each in values)]),
        }

    @classmethod
    def from_state(cls, state: State, settings: PlannerSettings) -> "Experience":
        experience = cls(settings)
        experience.clock, experience.retry_after = state["clock"], state["retry_after"]
        experience._paces = deque(state["paces"].tolist(), experience._paces.maxlen)
        experience._imported = state["imported"]
        places, q, v = state["places"], state["q"], state["v"]
        for index, n in enumerate(state["n_goals"]):
            each = Evidence(**{name: state[name][index].item() for name in _NUMBERS})
            each.places, places = places[:n], places[n:]
            if reward := state["reward"][index]:
                each.values = ActionValues(np.arange(n), q[:n], v[: n * n].reshape(n, n), reward)
                q, v = q[n:], v[n * n :]
            experience._unbound.append(each)
        return experience

    def _learn_pace(
        self,
        middle: complex,
        heading: complex,
        length: float,
        pace: float,
        weight: float,
        except_for: set[int] | frozenset[int] = frozenset(),
    ) -> Indices:
        """No robot drives from centre to centre, so a stretch counts for each action along it."""
        assert self.graph
        tries, slow = [], pace > 1
        near = self.graph.alongside(middle, heading, length, BERTH if slow else BESIDE)
        for pair, aside, cosine in zip(*near, strict=True):
            if cosine > ALIGNED:
                source = Source.OWN if aside < OWN else Source.BESIDE
            else:
                source = Source.ACROSS if cosine > -ALIGNED else Source.OPPOSITE
            reaches, known = slow or cosine > ALIGNED, self.evidence.get(pair)
            if reaches and pair not in except_for and source >= (known.source if known else 0):
                reward, share = -pace * self.wvf.costs[pair], 1.0 if source == Source.OWN else HINT
                tries.append(Try(int(pair), reward, self.wvf.targets[pair], weight * share, source))
        self._observe(tries)
        return np.array([each.pair for each in tries], np.int64)

    def _observe(self, tries: list[Try]) -> None:
        graph, wvf, news = self.graph, self.wvf, []
        assert graph
        for pair, reward, outcome, weight, source in tries:
            if pair not in self.evidence:
                places = np.array([graph.ends[pair], graph.starts[pair]])
                self.evidence[pair] = Evidence(tried_at=self.clock, places=places)
            each, arrived = self.evidence[pair], outcome == wvf.targets[pair]
            hindered = not arrived or reward < -wvf.costs[pair]
            if source > each.source and arrived:
                each.weight = min(each.weight, IMAGINED + HINT)
            self._weigh(each, hindered, weight)
            if hindered and source != Source.OPPOSITE:  # that guess is doubted from the start
                each.hindered_at = self.clock
            disproved = each.source < Source.BESIDE <= source and not hindered
            each.source = max(each.source, int(source))
            if each.values or not arrived or reward != -wvf.costs[pair]:
                news.append((pair, reward, outcome, 1.0 if disproved else each.weight / weight))
        wvf.observe(news)
        for pair, *_ in news:
            each, values = self.evidence[pair], wvf.learned[pair]
            each.values, each.places = values, graph.centres[values.goals]

    def _weigh(self, each: Evidence, hindered: bool, weight: float) -> None:
        """Add a try. After a run of unlikely ones (a CUSUM test), the old count for little."""
        likelihood = max(each.hindered if hindered else 1 - each.hindered, 0.05)
        each.surprise = max(each.surprise + weight * math.log(0.5 / likelihood), 0.0)
        each.weight = max(self._weight(each), IMAGINED)
        if each.surprise > CHANGED:
            each.weight, each.surprise = IMAGINED, 0.0
        each.weight, each.tried_at = each.weight + weight, self.clock
        each.hindered += (hindered - each.hindered) * weight / each.weight

    def _weight(self, each: Evidence) -> float:
        return float(each.weight * 0.5 ** ((self.clock - each.tried_at) / self._settings.memory))

    def _remembered(self) -> list[Evidence]:
        known = [*self.evidence.values(), *self._unbound]
        return [each for each in known if self._weight(each) > FORGOTTEN]
