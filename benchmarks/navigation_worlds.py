"""Seeded worlds and goals for the navigation benchmark, drawn on real maps.

Everything here is chosen from the map and the truth alone, before any robot drives.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from gvf_nexting.common.errors import NoPath
from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.map_files import read_map
from gvf_nexting.planning.maps import FREE, OCCUPIED, OccupancyMap
from gvf_nexting.planning.planner import Planner
from gvf_nexting.sim.world import Barrier, Disc, Drift, Obstacle, SlowPatch, World

SPEED = 0.22
ROOM = 0.27  # a goal counts as reachable if a disc of this radius can get there
GAME_MAP_CELL = 12  # Moving AI maps have no scale: a cell, and so a door, becomes 0.6 m

ZONE_RADIUS = 1.5
NOVELTY = 0.5  # metres from every earlier goal
PATCH_RADIUS, PATCH_FACTOR = 1.25, 0.25
DRIFT_RADIUS, DRIFT_SPEED = 1.5, 0.2
BARRIER_LENGTH = 2.4
MAX_DETOUR = 1.4


def load_maps(folder):
    maps = {}
    for path in sorted([*folder.glob("maps/*/*.yaml"), *folder.glob("maps/*/*.map")]):
        occupancy = read_map(path)
        if path.suffix == ".map":
            cells = occupancy.cells.repeat(GAME_MAP_CELL, 0).repeat(GAME_MAP_CELL, 1)
            occupancy = OccupancyMap(cells, 0.05)
        cells = occupancy.cells  # the simulated world is solid beyond the map's edge
        cells[[0, -1]] = cells[:, [0, -1]] = OCCUPIED
        maps[path.parent.name] = occupancy
    return maps


def world_of(occupancy, features=()):
    """The true world, in which whatever the map leaves unknown is solid."""
    world = World(occupancy.cells != FREE, occupancy.resolution, Pose(*occupancy.origin))
    for feature in features:
        world.add(feature)
    return world


def with_solid(occupancy, features):
    world, cells = world_of(occupancy), occupancy.cells.copy()
    for feature in features:
        cells[world.cells(feature.area)] = OCCUPIED
    return replace(occupancy, cells=cells)


def floor_of(occupancy):
    """The points where the robot fits, in the connected space nearest the map frame's origin."""
    labels, _ = ndimage.label(Planner(occupancy, robot_radius=ROOM).passable)
    large = np.bincount(labels.ravel()) * occupancy.resolution**2 > 5.0
    large[0] = False
    rows, cols = np.nonzero(large[labels])
    points = occupancy.centre_of(rows, cols)
    nearest = np.linalg.norm(points, axis=1).argmin()
    return points[labels[rows, cols] == labels[rows[nearest], cols[nearest]]]


def pose_at(point, rng):
    return Pose(*point.tolist(), rng.uniform(-math.pi, math.pi))


def draw_route(planner, floor, start, rng, shortest, longest):
    near = floor[np.linalg.norm(floor - start, axis=1) < longest]
    for _ in range(200):
        plan = planner.plan(start, near[rng.integers(len(near))])
        if shortest <= plan.length <= longest:
            return plan
    return None


def tour(occupancy, trips, rng, clutter):
    """A start, goals 2 to 15 m apart by the map, and obstacles that the map does not show."""
    planner, floor = Planner(occupancy, robot_radius=ROOM), floor_of(occupancy)
    points, obstacles = [floor[rng.integers(len(floor))]], []
    routes = []
    for _ in range(trips):
        routes.append(draw_route(planner, floor, points[-1], rng, 2.0, 15.0))
        points.append(routes[-1].points[-1])
    world = world_of(occupancy)
    for route in routes if clutter else []:
        on_route = route.points[rng.integers(len(route.points))] + rng.normal(0, 0.1, 2)
        obstacle = Obstacle(Disc(*on_route, rng.uniform(0.05, 0.3)))
        rows, cols = np.nonzero(world.cells(obstacle.area))
        before = planner.map.cells[rows, cols]
        planner.update(rows, cols, OCCUPIED)
        if _all_reachable(planner, points):
            obstacles.append(obstacle)
        else:
            planner.update(rows, cols, before)
    return [pose_at(point, rng) for point in points], obstacles


def _all_reachable(planner, points):
    labels, _ = ndimage.label(planner.passable)
    found = labels[planner.map.cell_of(np.array(points))]
    return found[0] > 0 and (found == found[0]).all()


@dataclass(frozen=True)
class Strip:
    """A thin wall, at any angle."""

    centre: complex
    along: complex
    length: float

    def contains(self, x, y):
        local = (x + 1j * y - self.centre) / self.along
        return (np.abs(local.real) <= self.length / 2) & (np.abs(local.imag) <= 0.06)


@dataclass(frozen=True)
class Scenario:
    occupancy: OccupancyMap
    feature: SlowPatch | Drift | Barrier
    poses: list  # the start, then goals on alternate sides of the feature

    def truth(self):
        """The map for a navigator that is told to keep off the feature."""
        return with_solid(self.occupancy, [self.feature])


def scenario(occupancy, kind, trips, rng):
    """Two zones 7 to 10 m apart, and a feature between them that has a way round it."""
    planner, floor = Planner(occupancy, robot_radius=ROOM), floor_of(occupancy)
    for _ in range(500):
        route = draw_route(planner, floor, floor[rng.integers(len(floor))], rng, 7.0, 10.0)
        if route is None:
            continue
        middle = len(route.points) // 2
        centre = complex(*route.points[middle])
        heading = complex(*(route.points[middle + 5] - route.points[middle - 5]))
        feature = _feature(kind, centre, 1j * heading / abs(heading))
        ends = route.points[[0, -1]]
        if np.abs(ends @ [1, 1j] - centre).min() < ZONE_RADIUS + DRIFT_RADIUS + 0.3:
            continue
        blocked = Planner(with_solid(occupancy, [feature]), robot_radius=ROOM)
        try:
            if blocked.plan(*ends).length > MAX_DETOUR * route.length:
                continue
        except NoPath:
            continue
        zones = [_zone(blocked, floor, end) for end in ends]
        goals = _novel_goals(zones, trips + 1, rng)
        if goals:
            return Scenario(occupancy, feature, [pose_at(goal, rng) for goal in goals])
    raise RuntimeError(f"this map has no room for a {kind}")


def _feature(kind, centre, sideways):
    if kind == "slow patch":
        return SlowPatch(Disc(centre.real, centre.imag, PATCH_RADIUS), PATCH_FACTOR)
    if kind == "drift":
        velocity = DRIFT_SPEED * sideways
        return Drift(Disc(centre.real, centre.imag, DRIFT_RADIUS), (velocity.real, velocity.imag))
    return Barrier(Strip(centre, sideways, BARRIER_LENGTH))


def _zone(planner, floor, centre):
    near = floor[np.linalg.norm(floor - centre, axis=1) < ZONE_RADIUS]
    seconds = planner.travel_times(centre)[planner.map.cell_of(near)]
    return near[seconds * SPEED < 1.1 * ZONE_RADIUS]


def _novel_goals(zones, count, rng):
    goals = []
    for index in range(count):
        zone = zones[index % 2]
        if not len(zone):
            return None
        goals.append(zone[rng.integers(len(zone))])
        zones[index % 2] = zone[np.linalg.norm(zone - goals[-1], axis=1) >= NOVELTY]
    return goals
