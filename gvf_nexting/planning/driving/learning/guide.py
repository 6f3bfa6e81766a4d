"""The world value function on one trip: which way it chooses, and what it makes of the outcome."""

import math
from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Floats, Indices, Points
from gvf_nexting.planning.driving.learning.attempts import Attempt, Event, Overdue, Stall
from gvf_nexting.planning.driving.learning.experience import (
    ALIGNED,
    BESIDE,
    NOISE,
    SAME_DOOR,
    Experience,
)
from gvf_nexting.planning.driving.learning.regions import WIDTH, Mask, RegionGraph
from gvf_nexting.planning.driving.perception.senses import Sighting
from gvf_nexting.planning.world.local import R_MIN

RETRY_SHARE = 0.035  # of driving time, at most, is lost to retries; more finds changes sooner
TOLL = 2.0  # times its cost, for a step that was not chosen, so that the grid does not overrule it
GIVEN_UP = 1.5  # metres from where it failed, before which the robot is committed to nothing
SAME_PATCH = 5.0  # metres within which slow actions are slowed by one thing


class Choice(NamedTuple):
    """A route of regions, as the grid planner needs it. Costs are in metres, as in Experience."""

    goal: int | None  # which of those offered; None if it knows no way
    tolls: Floats  # for each pair: what keeps the grid's line to this route
    places: Points  # the middle of each step
    delays: Floats  # and the time that it is expected to lose


class Failure(NamedTuple):
    """An attempt that has been given up, and has yet to end."""

    pairs: Indices
    where: complex  # the robot was
    began: float  # when it would have begun, had the robot not seen from afar that it must fail
    felt: bool = False


class Guide:
    """Knows what holds for this trip only: the ways found closed, and whether it is a retry."""

    def __init__(self, experience: Experience, graph: RegionGraph) -> None:
        self.experience, self.graph = experience, graph
        self._failures: list[Failure] = []
        self.stalls: list[Stall] = []
        self._slow: dict[int, float] = {}  # what actions cost today, against the odds
        self._open: set[int] = set()  # doors that have been seen through
        self._tried: set[int] = set()
        self._time = math.inf  # of the last news
        self._goals: dict[int, float] = {}  # the reward for stopping in each
        self._route, self._costs = np.empty(0, np.int64), experience.wvf.costs
        self._retried = np.empty(0, complex)  # the hindrances that only doubt has put on a route
        self._due = math.nan  # when a trip that is a retry would have ended, had it not been one
        self._disappointed = False

    def choose(self, start: complex, goals: Points, passable: Mask, now: float | None) -> Choice:
        """The way to the soonest goal. With no `now`, it is only a question, and never a retry."""
        graph, wvf, state = self.graph, self.experience.wvf, self.graph.state_at(start)
        states = [graph.state_at(goal) for goal in goals.tolist()]
        # A goal is not at its region's centre, which matters when two are almost equally near.
        rewards = np.abs(graph.centres[states] - start) - np.abs(goals - start)
        best = {states[i]: int(i) for i in np.argsort(rewards) if states[i] >= 0}
        task = {goal: float(rewards[index]) for goal, index in best.items()}
        matters = wvf.learned or len(best) > 1
        closed = graph.closed(passable) if matters else np.zeros(len(wvf.costs), bool)
        for stall in self.stalls:
            closed[self._actions_at(stall.contact, stall.heading)] = True
        costs = wvf.step_costs(task, closed)
        for pair, cost in (self._slow | {pair: wvf.costs[pair] for pair in self._open}).items():
            costs[pair] = costs[pair] if closed[pair] else cost
        route = wvf.route(state, task, costs) if state >= 0 else None
        if now is not None:
            if self._goals and self._goals.keys() != task.keys():
                self._charge_retry(start, now)
            self._goals, self._costs, self._time = task, costs, min(self._time, now)
            route = route if route is None else self._consider_retry(route, state, costs, now)
            self._route = self._route[:0] if route is None else route
        if route is None:  # regions are coarse, so the grid may yet find a way
            return Choice(None, np.zeros(len(costs)), np.empty(0, complex), np.empty(0))
        delays = np.where(closed, 0.0, costs - wvf.costs)
        accepted = np.zeros(wvf.n_states)  # the delay that the route takes on at each state
        for ends in route // wvf.n_actions, wvf.targets[route]:
            accepted[ends] = np.maximum(accepted[ends], delays[route])
        tolls = delays - np.maximum(accepted.repeat(wvf.n_actions), accepted[wvf.targets])
        return Choice(
            best[wvf.targets[route[-1]] if len(route) else state],
            np.where(tolls > NOISE * wvf.costs, TOLL * tolls, 0.0),
            graph.middles[route],
            delays[route],
        )

    def delays_to(self, goal: complex) -> Floats:
        """For each pair, the time that it is expected to lose on the way to this goal."""
        wvf, state = self.experience.wvf, self.graph.state_at(goal)
        return wvf.step_costs({state: 0.0}, np.zeros(len(wvf.costs), bool)) - wvf.costs

    def learn(self, event: Event) -> bool:
        """Take in what has happened, and say whether the way must be chosen again."""
        self.experience.clock += max(event.time - self._time, 0.0)
        self._time = event.time if isinstance(event, Attempt | Overdue) else math.inf
        if isinstance(event, Attempt):
            failing = {pair for failure in self._failures for pair in failure.pairs.tolist()}
            self._tried.update(self.experience.learn(event, except_for=failing).tolist())
            if self._failures and self._is_committed(event.end, failing):
                self._end_failures(event.end, event.time)
            slow = event.seconds > (1 + 2 * NOISE) * self.experience.usual_pace * event.expected
            if self._disappointed and not (slow or self._failures):
                self._charge_retry(event.end, event.time)
            return slow and self._find_slow(event.end)
        if isinstance(event, Overdue):
            return self._find_slow(event.position)
        if isinstance(event, Stall):
            self.stalls.append(event)
            began = event.time - WIDTH / 2 / self.experience.usual_speed
            pairs = self._actions_at(event.contact, event.heading)
            return self._fail(Failure(pairs, event.contact, began, felt=True))
        self._end_failures(event.position, event.time)
        self._charge_retry(event.position, event.time)
        # Slow ground that it turned back from counts too, or only the good days would.
        untried = self._slow.keys() - self._tried
        self.experience.learn_costs({pair: self._slow[pair] for pair in untried})
        return False

    def look(self, sighting: Sighting) -> bool:
        """A door that the lidar sees through is open for this trip. True if there is a new one."""
        graph, doors = self.graph, self.experience.doors()
        if not len(doors):
            return False
        ends = np.concatenate([graph.starts[doors], graph.ends[doors]])
        distances, beams = sighting.scan.beside(ends.view(float).reshape(-1, 2), sighting.pose)
        reached = np.minimum(np.fmin(*beams.T), sighting.scan.reach)  # one beam may be lost
        seen = doors[(reached > distances + WIDTH / 4).reshape(2, -1).all(axis=0)]
        same = np.isin(graph.starts[doors], graph.starts[seen])
        same |= np.isin(graph.ends[doors], graph.ends[seen])
        opened = set(doors[same].tolist()) - self._open
        self._open |= opened
        return bool(opened)

    def turn_back(self, ahead: Points, passable: Mask, now: float) -> bool:
        """The lidar shows the route closed at the end of `ahead`. True if that ends a retry."""
        graph, heading = self.graph, ahead[-1] - ahead[max(len(ahead) - 10, 0)]
        pairs = np.flatnonzero(graph.closed(passable))
        starts, ends = graph.starts[pairs], graph.ends[pairs]
        near = np.abs(graph.middles[pairs] - ahead[-1]) < SAME_DOOR
        onward = ((ends - starts) * heading.conjugate()).real > 0.3 * abs(heading * (ends - starts))
        approach = np.abs(np.diff(ahead)).sum() - WIDTH / 4
        began = now + approach / self.experience.usual_speed
        return self._fail(Failure(pairs[near & onward], ahead[0], began))

    def discard(self) -> None:
        """The pose has jumped, so the ways that seemed closed may have been others."""
        self._failures.clear()

    def take_over(self, earlier: "Guide") -> None:
        """Go on with a trip that began on another map of this place, as SLAM makes them."""
        graph, old = self.graph, earlier.graph
        self.stalls, self._time = earlier.stalls, earlier._time
        self._retried, self._due = earlier._retried, earlier._due
        self._disappointed = earlier._disappointed
        for failure in earlier._failures:
            ends = zip(old.starts[failure.pairs], old.ends[failure.pairs], strict=True)
            pairs = {graph.pair_of(graph.state_at(a), graph.state_at(b)) for a, b in ends} - {-1}
            self._failures.append(failure._replace(pairs=np.array(list(pairs), np.int64)))

    def _end_failures(self, position: complex, now: float) -> None:
        """They end only now. Any sooner, and to try again would always look cheap."""
        if (outcome := self.graph.state_at(position)) >= 0:
            for pairs, _, began, felt in self._failures:
                self.experience.learn_failure(pairs, now - began, outcome, felt)
        self._failures.clear()

    def _find_slow(self, position: complex) -> bool:
        """The robot is slow where it has been before, so the rest of that ground is slow today."""
        graph, known = self.graph, self.experience.on_a_bad_day()
        slow = np.array(list(known.keys() - self._slow.keys()), np.int64)
        ahead = np.intersect1d(slow, self._route)
        ahead = ahead[np.abs(graph.starts[ahead] - position) < 1.5 * WIDTH]
        ends_retry = self._end_retry(np.array([position]))
        if not len(ahead):
            return ends_retry
        steps = graph.ends - graph.starts
        onward = (steps[slow] * steps[ahead].sum().conjugate()).real > 0
        near = np.abs(graph.starts[slow] - position) < SAME_PATCH
        self._slow |= {pair: known[pair] for pair in slow[onward & near].tolist()}
        return True

    def _fail(self, failure: Failure) -> bool:
        failing = [pair for earlier in self._failures for pair in earlier.pairs]
        self._failures.append(failure._replace(pairs=np.setdiff1d(failure.pairs, failing)))
        return self._end_retry(self.graph.middles[failure.pairs])

    def _end_retry(self, hindered: Points) -> bool:
        """True on first finding that what is being retried is still there."""
        if self._disappointed:
            return False
        self._disappointed = bool((np.abs(self._retried[:, None] - hindered) < SAME_DOOR).any())
        return self._disappointed

    def _charge_retry(self, position: complex, now: float) -> None:
        """Its loss is known only once the hindrance is behind, and is paid off before the next."""
        experience, state = self.experience, self.graph.state_at(position)
        due, self._due = self._due, math.nan
        if not self._disappointed or math.isnan(due) or state < 0:
            return
        if (route := experience.wvf.route(state, self._goals, self._costs)) is not None:
            loss = now + self._costs[route].sum() / experience.usual_speed - due
            experience.retry_after = experience.clock + loss / RETRY_SHARE

    def _is_committed(self, position: complex, failing: set[int]) -> bool:
        """Whether the robot would now go on even if it had not found those ways closed."""
        wvf, state = self.experience.wvf, self.graph.state_at(position)
        if state < 0 or abs(position - self._failures[-1].where) < GIVEN_UP:
            return False
        costs = wvf.step_costs(self._goals, np.zeros(len(wvf.costs), bool))
        route = wvf.route(state, self._goals, costs)
        return route is not None and failing.isdisjoint(route.tolist())

    def _consider_retry(self, best: Indices, state: int, costs: Floats, now: float) -> Indices:
        """Another route, if its doubts times what it might save outweigh what it might lose."""
        experience, wvf = self.experience, self.experience.wvf
        if self._disappointed or experience.clock < experience.retry_after:
            return best
        relief = experience.doubts() * np.maximum(costs - wvf.costs, 0.0)
        relief[costs >= -R_MIN] = 0.0  # what is closed now is not in doubt
        hopeful = wvf.route(state, self._goals, costs - relief)
        if hopeful is None or costs[hopeful].sum() <= costs[best].sum() + 1e-6:
            return best
        doubted = np.setdiff1d(hopeful[relief[hopeful] > 0], best)
        self._retried = np.union1d(self._retried, self.graph.middles[doubted])
        if math.isnan(self._due):
            self._due = now + costs[best].sum() / experience.usual_speed
        return hopeful

    def _actions_at(self, point: complex, heading: complex) -> Indices:
        pairs, _, cosines = self.graph.alongside(point, heading, WIDTH, BESIDE)
        return pairs[cosines > ALIGNED]
