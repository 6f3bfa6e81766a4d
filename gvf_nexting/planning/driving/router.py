"""The slow half of navigation: keeping the world up to date, and planning through it."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.errors import NextingError, NoPath
from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.driving.layers import Layers
from gvf_nexting.planning.driving.learning.memory import Memory
from gvf_nexting.planning.driving.learning.place import Place
from gvf_nexting.planning.driving.learning.terrain import OPEN_FLOOR, Terrain
from gvf_nexting.planning.driving.perception.motion import Motion
from gvf_nexting.planning.driving.perception.obstacles import Obstacles
from gvf_nexting.planning.driving.perception.senses import Sighting
from gvf_nexting.planning.driving.route import SPACING, Goal, Route
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.failures import GoalOffMap, StartBlocked, StartOffMap, Unreachable
from gvf_nexting.planning.maps import OccupancyMap

REPLAN_PERIOD = 0.5  # seconds, at least, between plans that obstacles prompt
IN_THE_WAY = 0.08  # metres beyond the robot's radius
DETOUR = 2.0  # metres
OPENING_PERIOD = 3.0  # seconds, at least, between looks for a better way
OPENING = 4  # obstacle points that must go before a better way may have opened
EVENTS_PER_LESSON = 50
MAPLESS_RANGE = 100.0  # metres
# Seconds out of sight after which an obstacle may have gone, so that a new goal ignores it.
EXPIRY, MAPLESS_EXPIRY = 120.0, 600.0  # with no map, most obstacles are walls
SUSPECT = 5.0  # seconds on either side of a jump in which the pose may be wrong


@dataclass(frozen=True, eq=False)
class Request:
    goal: Goal
    since: float  # when the goal was given


class Answer(NamedTuple):
    request: Request
    route: Route | None
    problem: str = ""
    final: bool = False  # whether waiting cannot solve the problem


class Router:
    """Works in one thread. Others talk to it by replacing its public attributes, with no locks."""

    def __init__(
        self, settings: PlannerSettings, motion: Motion, memory: Memory, told: Terrain | None
    ) -> None:
        self.map: OccupancyMap | None = None
        self.mapless = not settings.use_map
        self.sighting: Sighting | None = None
        self.request: Request | None = None
        self.answer: Answer | None = None
        self.terrain = told or OPEN_FLOOR

        self._settings, self._motion, self._memory = settings, motion, memory
        self._learns = settings.learning and told is None
        self._map: OccupancyMap | None = None
        self._sighting: Sighting | None = None
        self._layers: Layers | None = None
        self._obstacles = Obstacles(settings.robot_radius)
        self._jumped = -math.inf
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
        if len(self._memory.events) >= EVENTS_PER_LESSON:
            self._memory.learn()
        sample = self._motion.latest
        if request is None or sample is None or (self._map is None and not self.mapless):
            return busy
        is_new = self.answer is None or self.answer.request is not request
        if is_new or (self._outdated and abs(sample.time - self._planned_at) >= REPLAN_PERIOD):
            if is_new:
                expiry = MAPLESS_EXPIRY if self._map is None else EXPIRY
                self._obstacles.forget(self._obstacles.last_seen < request.since - expiry)
                self._recall()
            self.answer = self._answer(request, sample.pose)
            self._outdated, self._planned_at = self.answer.route is None, sample.time
            self._most_obstacles = len(self._obstacles.points)
            busy = True
        return busy

    def travel_times(self, goal: Goal) -> tuple[NDArray[np.float32], float, Pose] | None:
        if self._layers is None:
            return None
        try:
            seconds = self._layers.planner.travel_times((goal.x, goal.y))
        except NoPath:
            return None
        seconds /= self.terrain.usual_speed
        return seconds, self._layers.base.resolution, Pose(*self._layers.base.origin)

    def _take_map(self, occupancy: OccupancyMap) -> None:
        if self._map is None:  # until now, what passed for the map frame may have been another
            self._obstacles = Obstacles(self._settings.robot_radius)
        self._map, self._layers, self._outdated = occupancy, None, True
        self._memory.enter(Place.of_map(occupancy))
        self._recall()

    def _recall(self) -> None:
        if self._map is None:
            self._memory.enter(Place.of_points(self._obstacles.points))
        if self._learns:
            self.terrain = self._memory.terrain()

    def _look(self, sighting: Sighting) -> None:
        self._sighting = sighting
        if self._map is None and not self.mapless:
            return
        if self._jumped != self._motion.jumped and sighting.time >= self._motion.jumped:
            self._jumped, self._outdated = self._motion.jumped, True
            self._obstacles.forget(self._obstacles.last_seen > self._jumped - SUSPECT)
        new = self._obstacles.see(sighting, self._map)
        self._most_obstacles = max(self._most_obstacles, len(self._obstacles.points))
        opened = self._most_obstacles - len(self._obstacles.points) >= OPENING
        if opened and abs(sighting.time - self._planned_at) >= OPENING_PERIOD:
            self._outdated = True
        elif len(new) and not self._outdated and self.answer and self.answer.route:
            route = self.answer.route.points[::2]
            gaps = np.abs(_complex(new)[:, None] - _complex(route))
            self._outdated = bool(gaps.min() < self._settings.robot_radius + IN_THE_WAY)

    def _answer(self, request: Request, pose: Pose) -> Answer:
        try:
            layers = self._layers_for(request.goal, pose)
            route = self._route_among_obstacles(layers, request, pose)
            if route is None:  # raises if the map itself has no way
                self._route(layers, request.goal, pose, np.empty((0, 2)))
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
        goal, obstacles, route = request.goal, self._obstacles.points, None
        with suppress(NoPath):
            route = self._route(layers, goal, pose, obstacles)
        last = self.answer.route if self.answer and self.answer.request is request else None
        if len(obstacles) and (route is None or (last and _is_detour(route, last, pose))):
            with suppress(NoPath):
                tight = self._route(layers.tight, goal, pose, obstacles)
                if route is None or _is_detour(route, tight, pose):
                    return tight
        return route

    def _layers_for(self, goal: Goal, pose: Pose) -> Layers:
        if self._map is None:
            if math.hypot(goal.x - pose.x, goal.y - pose.y) > MAPLESS_RANGE:
                raise GoalOffMap(
                    f"with no map, a goal must be within {MAPLESS_RANGE:g} m; "
                    "give a nearer one, or a map"
                )
            everything = np.vstack([pose[:2], (goal.x, goal.y), self._obstacles.points])
            everything = everything[np.abs(everything - pose[:2]).max(axis=1) <= MAPLESS_RANGE]
            if self._layers is None or not self._layers.surrounds(everything):
                self._layers = Layers.around(everything, self._settings)
        elif self._layers is None:
            self._layers = Layers(self._map, self._settings)
        return self._layers

    def _route(self, layers: Layers, goal: Goal, pose: Pose, obstacles: Floats) -> Route:
        layers.lay_terrain(self.terrain)
        layers.lay_obstacles(obstacles, pose)
        tolerance = self._settings.goal_tolerance / 2
        plan = layers.planner.plan(pose[:2], (goal.x, goal.y), tolerance=tolerance)
        times = plan.times / self.terrain.usual_speed
        return Route.through(goal, plan.points, times, self._settings.max_speed)


def _is_detour(route: Route, other: Route, pose: Pose) -> bool:
    passed = np.abs(_complex(other.points) - complex(pose.x, pose.y)).argmin()
    return bool((len(route.points) - len(other.points) + passed) * SPACING > DETOUR)


def _complex(points: Floats) -> NDArray[np.complex128]:
    return np.asarray(points[:, 0] + 1j * points[:, 1])
