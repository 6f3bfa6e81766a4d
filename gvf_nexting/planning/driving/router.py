"""The slow half of navigation: keeping the world up to date, and planning through it."""

import math
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.errors import NextingError, NoPath
from gvf_nexting.planning.driving.geometry import Pose, as_complex
from gvf_nexting.planning.driving.layers import Layers
from gvf_nexting.planning.driving.learning.attempts import Attempt, Event, TripEnd
from gvf_nexting.planning.driving.learning.guide import Guide
from gvf_nexting.planning.driving.learning.memory import Memory
from gvf_nexting.planning.driving.learning.place import Place
from gvf_nexting.planning.driving.learning.regions import RegionGraph
from gvf_nexting.planning.driving.perception.motion import Motion
from gvf_nexting.planning.driving.perception.obstacles import Obstacles
from gvf_nexting.planning.driving.perception.senses import Sighting
from gvf_nexting.planning.driving.route import SPACING, Goal, Route
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.failures import (
    GoalBlocked,
    GoalOffMap,
    StartBlocked,
    StartOffMap,
    Unreachable,
)
from gvf_nexting.planning.maps import OccupancyMap

REPLAN_PERIOD = 0.5  # seconds, at least, between plans that obstacles prompt
IN_THE_WAY = 0.08  # metres beyond the robot's radius
DETOUR = 2.0  # metres
OPENING_PERIOD = 3.0  # seconds, at least, between looks for a better way
OPENING = 4  # obstacle points that must go before a better way may have opened
MAPLESS_RANGE = 100.0  # metres
# Seconds out of sight after which an obstacle may have gone, so that a new goal ignores it.
EXPIRY, MAPLESS_EXPIRY = 120.0, 600.0  # with no map, most obstacles are walls
IN_SIGHT = 1.0  # and after which it is forgotten at the end of a trip that was learned from
SUSPECT = 5.0  # seconds on either side of a jump in which the pose may be wrong


@dataclass(frozen=True, eq=False)
class Request:
    goals: tuple[Goal, ...]  # whichever is soonest
    since: float  # when the goal was given


class Answer(NamedTuple):
    request: Request
    route: Route | None
    problem: str = ""
    final: bool = False  # whether waiting cannot solve the problem


class Router:
    """Works in one thread. Others talk to it by replacing its public attributes, with no locks."""

    def __init__(self, settings: PlannerSettings, motion: Motion, memory: Memory) -> None:
        self.map: OccupancyMap | None = None
        self.mapless = not settings.use_map
        self.sighting: Sighting | None = None
        self.request: Request | None = None
        self.answer: Answer | None = None
        self.events: deque[Event] = deque()

        self._settings, self._motion, self._memory = settings, motion, memory
        self._map: OccupancyMap | None = None
        self._sighting: Sighting | None = None
        self._layers: Layers | None = None
        self._guide: Guide  # made with the layers
        self._obstacles = Obstacles(settings.robot_radius)
        self._jumped, self._trip_since = -math.inf, math.inf
        self._outdated, self._planned_at, self._most_obstacles = False, -math.inf, 0

    def work(self) -> bool:
        occupancy, sighting, request = self.map, self.sighting, self.request
        busy = False
        if occupancy is not None and occupancy is not self._map:
            self._take_map(occupancy)
            busy = True
        if sighting is not None and sighting is not self._sighting:
            self._look(sighting)
            busy = True
        while self.events:
            self._learn(self.events.popleft())
        sample = self._motion.latest
        if request is None or sample is None or (self._map is None and not self.mapless):
            return busy
        is_new = self.answer is None or self.answer.request is not request
        if is_new or (self._outdated and abs(sample.time - self._planned_at) >= REPLAN_PERIOD):
            if is_new:
                self._begin(request, sample.position)
            self.answer = self._answer(request, sample.pose)
            self._outdated, self._planned_at = self.answer.route is None, sample.time
            self._most_obstacles = len(self._obstacles.points)
            busy = True
        return busy

    def travel_times(self, goal: Goal) -> tuple[NDArray[np.float32], float, Pose] | None:
        if self._layers is None:
            return None
        guide = self._guide
        delays = guide.delays_to(complex(goal.x, goal.y))
        self._layers.lay_tolls(guide.graph, delays.clip(0.0), np.empty(0, complex))
        try:
            seconds = self._layers.planner.travel_times((goal.x, goal.y))
        except NoPath:
            return None
        seconds *= guide.experience.usual_pace
        return seconds, self._layers.base.resolution, Pose(*self._layers.base.origin)

    def plan(self, start: Pose, goal: Goal, tolerance: float) -> Route:
        """Obstacles count only if they leave a way, since they may have gone by then."""
        if self._map is None and not self.mapless:
            raise NoPath("no map has arrived")
        if not (start.is_finite() and math.isfinite(goal.x + goal.y + tolerance)):
            raise NoPath("the start, the goal and the tolerance must be finite")
        layers = self._layers_for((goal,), start)
        with suppress(NoPath):
            return self._route(layers, (goal,), start, self._obstacles.points, tolerance=tolerance)
        return self._route(layers, (goal,), start, np.empty((0, 2)), tolerance=tolerance)

    def warm_up(self) -> None:
        """Compile the kernels that only a hindrance needs."""
        if self._layers:
            graph = self._guide.graph
            graph.closed(np.zeros(self._layers.base.shape, bool))
            self._layers.lay_tolls(graph, np.ones(len(graph.lengths)), np.empty(0, complex))

    def _take_map(self, occupancy: OccupancyMap) -> None:
        if self._map is None:  # until now, what passed for the map frame may have been another
            self._obstacles = Obstacles(self._settings.robot_radius)
        self._map, self._outdated = occupancy, True
        self._memory.enter(Place.of_map(occupancy))
        self._take_layers(Layers(occupancy, self._settings))

    def _take_layers(self, layers: Layers) -> None:
        graph = RegionGraph(layers.base, layers.planner.passable)
        with self._memory.lock:
            self._memory.experience.bind(graph)
        guide = Guide(self._memory.experience, graph)
        if self._layers and guide.experience is self._guide.experience:
            guide.take_over(self._guide)
        self._layers, self._guide = layers, guide

    def _begin(self, request: Request, position: complex) -> None:
        expiry = MAPLESS_EXPIRY if self._map is None else EXPIRY
        self._obstacles.forget(self._obstacles.last_seen < request.since - expiry)
        if request.since > self._trip_since + EXPIRY:  # or a stream of goals would be one trip
            self._learn(TripEnd(position, request.since))
        self._trip_since = min(self._trip_since, request.since)
        if self._map is None:  # the walls that the lidar has seen tell which place this is
            self._memory.enter(Place.of_points(self._obstacles.points))
            if self._layers and self._guide.experience is not self._memory.experience:
                self._layers = None
        if self._layers and self._sighting:
            self._guide.look(self._sighting)

    def _learn(self, event: Event) -> None:
        if self._layers is None or not self._settings.learning:
            return
        with self._memory.lock:
            self._outdated |= self._guide.learn(event)
        if isinstance(event, Attempt) and self._sighting:
            self._outdated |= self._guide.look(self._sighting)
        if isinstance(event, TripEnd):
            self._guide = Guide(self._guide.experience, self._guide.graph)
            self._trip_since = math.inf
            if self._map:  # from here on, the odds speak for what is out of sight
                self._obstacles.forget(self._obstacles.last_seen < event.time - IN_SIGHT)

    def _look(self, sighting: Sighting) -> None:
        self._sighting = sighting
        if self._map is None and not self.mapless:
            return
        if self._jumped != self._motion.jumped and sighting.time >= self._motion.jumped:
            self._jumped, self._outdated = self._motion.jumped, True
            self._obstacles.forget(self._obstacles.last_seen > self._jumped - SUSPECT)
            if self._layers:
                self._guide.discard()
        new = self._obstacles.see(sighting, self._map)
        self._most_obstacles = max(self._most_obstacles, len(self._obstacles.points))
        opened = self._most_obstacles - len(self._obstacles.points) >= OPENING
        if opened and abs(sighting.time - self._planned_at) >= OPENING_PERIOD:
            self._outdated = True
        elif len(new) and not self._outdated and self.answer and self.answer.route:
            route = self.answer.route.points[::2]
            gaps = np.abs(as_complex(new)[:, None] - as_complex(route))
            self._outdated = bool(gaps.min() < self._settings.robot_radius + IN_THE_WAY)

    def _answer(self, request: Request, pose: Pose) -> Answer:
        try:
            layers = self._layers_for(request.goals, pose)
            route = self._route_among_obstacles(layers, request, pose)
            if route is None:  # raises if the map itself has no way
                self._route(layers, request.goals, pose, np.empty((0, 2)))
        except (StartBlocked, StartOffMap) as error:
            return Answer(request, None, f"the robot may be badly localised: {error}")
        except Unreachable as error:  # perhaps only from a wrong pose
            return Answer(request, None, str(error), self._motion.jumped < request.since - SUSPECT)
        except NextingError as error:
            return Answer(request, None, str(error), final=True)
        # Obstacles seen before this goal was given may have left since: go and see.
        if route is None and self._obstacles.forget(self._obstacles.last_seen < request.since):
            return self._answer(request, pose)
        return Answer(
            request, route, "" if route else "obstacles seen by the lidar close every way"
        )

    def _route_among_obstacles(self, layers: Layers, request: Request, pose: Pose) -> Route | None:
        """Noise narrows gaps, so one is tried with no margin before it is given up for a detour."""
        goals, obstacles, route = request.goals, self._obstacles.points, None
        now = self._motion.latest and self._motion.latest.time
        with suppress(NoPath):
            route = self._route(layers, goals, pose, obstacles, now)
        last = self.answer.route if self.answer and self.answer.request is request else None
        if len(obstacles) and (route is None or (last and _is_detour(route, last, pose))):
            with suppress(NoPath):
                tight = self._route(layers.tight, goals, pose, obstacles, now)
                if route is None or _is_detour(route, tight, pose):
                    route = tight
            # With no other way the robot waits, and that is a slow attempt, not a failed one.
            if last and route and self._turns_back(layers.tight, last, route, pose):
                with suppress(NoPath):  # that was a retry, and it ends here
                    return self._route(layers, goals, pose, obstacles, now)
        return route

    def _turns_back(self, layers: Layers, last: Route, route: Route, pose: Pose) -> bool:
        """Count a failed attempt if obstacles have closed the last route. True after a retry."""
        sample, first = self._motion.latest, last.nearest(pose.position)
        if not (sample and self._settings.learning and _is_detour(route, last, pose)):
            return False
        passable = layers.planner.passable
        rows, cols = layers.base.cell_of(last.points[first:])
        inside = layers.base.contains(rows, cols)  # the map may have shrunk
        blocked = inside & ~passable[rows * inside, cols * inside]
        blocked[: np.argmin(blocked)] = False  # the robot itself may be close to something
        ahead = last.line[first : first + np.argmax(blocked) + 1]
        return bool(blocked.any()) and self._guide.turn_back(ahead, passable, sample.time)

    def _layers_for(self, goals: tuple[Goal, ...], pose: Pose) -> Layers:
        if self._map is None:
            if min(math.dist(goal[:2], pose[:2]) for goal in goals) > MAPLESS_RANGE:
                raise GoalOffMap(
                    f"with no map, a goal must be within {MAPLESS_RANGE:g} m; "
                    "give a nearer one, or a map"
                )
            everything = np.vstack([pose[:2], *(g[:2] for g in goals), self._obstacles.points])
            everything = everything[np.abs(everything - pose[:2]).max(axis=1) <= MAPLESS_RANGE]
            if self._layers is None or not self._layers.surrounds(everything):
                self._take_layers(Layers.around(everything, self._settings))
        assert self._layers
        return self._layers

    def _route(
        self,
        layers: Layers,
        goals: tuple[Goal, ...],
        pose: Pose,
        obstacles: Floats,
        now: float | None = None,
        tolerance: float = 0.0,
    ) -> Route:
        """The world value function chooses the goal and the way, and the grid draws the line."""
        guide, settings = self._guide, self._settings
        layers.lay_obstacles(obstacles, pose)
        tolerance = max(tolerance, settings.goal_tolerance / 2)
        room = layers.has_room(np.array([goal[:2] for goal in goals]), tolerance)
        left = list(compress(goals, room)) or [goals[0]]  # whose plan then says what is wrong
        stalls = np.array([stall.contact for stall in guide.stalls], complex)
        while True:
            places = np.array([complex(goal.x, goal.y) for goal in left])
            choice = guide.choose(pose.position, places, layers.planner.passable, now)
            layers.lay_tolls(guide.graph, choice.tolls, stalls)
            goal = left.pop(choice.goal or 0)
            try:
                plan = layers.planner.plan(pose[:2], goal[:2], tolerance=tolerance)
                break
            except (GoalBlocked, Unreachable):
                if choice.goal is None or not left:
                    raise
        metres = np.abs(np.diff(as_complex(plan.points), prepend=pose.position)).cumsum()
        route = Route.through(goal, plan.points, metres / settings.max_speed, settings.max_speed)
        seconds = choice.delays / guide.experience.usual_speed
        return route.delayed(guide.experience.usual_pace, choice.places, seconds)


def _is_detour(route: Route, other: Route, pose: Pose) -> bool:
    """Whether it is much longer than the rest of the other, or takes as long as if it were."""
    passed = other.nearest(pose.position)
    metres = (len(route.points) - len(other.points) + passed) * SPACING
    seconds = route.times[-1] - other.times[-1] + other.times[passed]
    return bool(max(metres, seconds * route.speeds.max()) > DETOUR)
