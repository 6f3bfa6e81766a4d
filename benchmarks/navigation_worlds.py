"""Seeded worlds and goals for the navigation benchmark, drawn on real maps.

Everything here is chosen from the map and the truth alone, before any robot drives.
"""

import math

import numpy as np
from scipy import ndimage

from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.map_files import read_map
from gvf_nexting.planning.maps import FREE, OCCUPIED, OccupancyMap
from gvf_nexting.planning.planner import Planner
from gvf_nexting.sim.world import Disc, Obstacle, World

ROOM = 0.27  # a goal counts as reachable if a disc of this radius can get there
GAME_MAP_CELL = 12  # Moving AI maps have no scale: a cell, and so a door, becomes 0.6 m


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
