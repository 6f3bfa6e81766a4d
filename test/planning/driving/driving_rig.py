"""Small worlds, and a navigator and a robot to put in them."""

import numpy as np

from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.driving.navigator import Navigator
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.maps import OCCUPIED, OccupancyMap
from gvf_nexting.sim.robot import Robot
from gvf_nexting.sim.trips import ticks
from gvf_nexting.sim.world import Box, World

WEST, EAST = Pose(1.0, 1.5, 0.0), Pose(7.0, 1.5, 0.0)
TWO_DOORS = (Box(3.9, 0.0, 4.1, 1.0), Box(3.9, 2.0, 4.1, 3.5), Box(3.9, 4.5, 4.1, 6.0))
NEAR_DOOR, FAR_DOOR = Box(3.95, 1.0, 4.05, 2.0), Box(3.95, 3.5, 4.05, 4.5)


def room(*walls, width=8.0, height=6.0):
    cells = np.ones((round(height / 0.05), round(width / 0.05)), bool)
    cells[2:-2, 2:-2] = False
    for wall in walls:
        cells |= World(cells, 0.05).cells(wall)
    return World(cells, 0.05)


def map_of(world):
    cells = (world.occupied * OCCUPIED).astype(np.int8)
    return OccupancyMap(cells, world.resolution, tuple(world.origin))


def setup(world, *features, start=WEST, body=None, lidar=None, seed=0, **settings):
    navigator = Navigator(PlannerSettings(**settings))
    navigator.set_map(map_of(world))
    for feature in features:
        world.add(feature)
    return navigator, Robot(world, start, seed, body, lidar)


def run(navigator, robot, seconds):
    return list(ticks(navigator, robot, seconds))


def cruising(*features, **options):
    """A robot that is two seconds into a trip across an empty room."""
    navigator, robot = setup(room(), *features, **options)
    navigator.set_goal(0.0, *EAST)
    assert run(navigator, robot, 2.0)[-1].speed > 0.2
    return navigator, robot


def used_near_door(result):
    return result.track[np.abs(result.track[:, 0] - 4.0).argmin(), 1] < 2.5
