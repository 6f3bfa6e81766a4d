"""Two rooms with two ways between them. The nearer has a carpet, and the farther a door."""

import numpy as np

from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.sim.world import Box, Disc, Obstacle, SlowPatch, World

RESOLUTION = 0.05
WIDTH, HEIGHT = 6.0, 4.0
WALLS = (
    Box(0.0, 0.0, WIDTH, 0.1),
    Box(0.0, HEIGHT - 0.1, WIDTH, HEIGHT),
    Box(0.0, 0.0, 0.1, HEIGHT),
    Box(WIDTH - 0.1, 0.0, WIDTH, HEIGHT),
    Box(2.3, 0.0, 3.7, 0.55),
    Box(2.3, 1.45, 3.7, 2.1),
    Box(2.3, 3.3, 3.7, HEIGHT),
    Box(0.0, 3.2, 1.0, HEIGHT),
)
CARPET_AREA = Box(2.1, 0.55, 3.9, 1.45)
CARPET = SlowPatch(CARPET_AREA, factor=0.25)
DOOR = Obstacle(Box(3.55, 2.1, 3.65, 3.3))  # out of sight from the start
SHUT_TRIP = 5  # the door is shut on this trip, and on each fifth one after it
BIN_AREA = Disc(4.9, 2.1, 0.18)
DEMO_PEOPLE = "[[4.2, 3.5, 5.5, 2.9, 0.4]]"  # as the simulator node takes them

DEMO_START = Pose(0.9, 1.0, 0.0)
DEMO_GOALS = (Pose(5.1, 1.0, np.pi), DEMO_START)


def demo_world() -> World:
    floor = World(np.zeros((round(HEIGHT / RESOLUTION), round(WIDTH / RESOLUTION))), RESOLUTION)
    world = World(np.any([floor.cells(wall) for wall in WALLS], axis=0), RESOLUTION)
    world.add(CARPET)
    world.add(Obstacle(BIN_AREA))
    return world


class DemoDoor:
    """Counts the trips between the demo's goals, to shut the door on some of them."""

    def __init__(self, world: World) -> None:
        self._world, self._trip = world, 1

    def follow(self, robot: Pose) -> None:
        if robot.distance(DEMO_GOALS[(self._trip - 1) % len(DEMO_GOALS)]) < 0.6:
            self._trip += 1
            if DOOR in self._world.features:
                self._world.remove(DOOR)
            elif self._trip % SHUT_TRIP == 0:
                self._world.add(DOOR)
