"""Seeded worlds whose hindrances change from trip to trip, for the learning benchmark."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from ideal_robot import ground_speed
from navigation_worlds import ROOM, floor_of, pose_at, world_of

from gvf_nexting import OccupancyMap, Planner, Pose
from gvf_nexting.common.errors import NoPath
from gvf_nexting.planning.grid.moves import COL_STEP, ROW_STEP
from gvf_nexting.planning.maps import FREE, OCCUPIED
from gvf_nexting.sim.people import PERIOD, Crowd
from gvf_nexting.sim.world import Barrier, Box, Disc, Drift, Obstacle, SlowPatch

SPEED = 0.22  # the default max_speed


class Hindrance(NamedTuple):
    feature: object
    chance: float = 1.0  # of being there on any one trip


class Ramp(NamedTuple):
    """Slow for a robot that drives along `uphill`, and plain floor for one that comes down."""

    area: object
    uphill: complex
    factor: float = 0.25


@dataclass(frozen=True)
class Strip:
    """A thin wall, at any angle."""

    centre: complex
    along: complex
    length: float

    def contains(self, x, y):
        local = (x + 1j * y - self.centre) / self.along
        return (np.abs(local.real) <= self.length / 2) & (np.abs(local.imag) <= 0.06)


class Site(NamedTuple):
    occupancy: OccupancyMap
    hindrances: list[Hindrance]
    draw_goal: Callable  # (trip, rng) -> Pose


def lay(world, features, robot):
    """Make these the world's features."""
    ramps = [each for each in features if isinstance(each, Ramp)]
    world.features[:] = [each for each in features if not isinstance(each, Ramp | Crowd)]
    world.crowd = next((each for each in features if isinstance(each, Crowd)), None)
    world._paint()

    def speed_factor(x, y):
        heading = np.exp(1j * robot.pose.yaw) if ramps else 0
        up = [r.factor for r in ramps if r.area.contains(x, y) and (heading / r.uphill).real > 0]
        return min([type(world).speed_factor(world, x, y), *up])

    world.speed_factor = speed_factor


def loiterers(*xs, y=1.4):
    """People who step out of the side of a corridor, stand in it for 4 to 12 s, and step back."""
    rng, times = np.random.default_rng(0), np.arange(0.0, 600.0, PERIOD)
    spells = rng.uniform((6, 1.5, 4, 1.5), (14, 1.5, 12, 1.5), (len(xs), 50, 4))
    ys = [np.interp(times, each.cumsum(), np.tile([0, y, y, 0], 50)) for each in spells]
    return Crowd(xs + 1j * np.transpose(ys))


# Two halls. The short corridor has a dog-leg, which hides its middle from both forks.
HALLS = Box(0.3, 0.3, 3.3, 10.3), Box(9.3, 0.3, 12.3, 10.3)
SHORT = Box(3.3, 2.8, 5.0, 4.0), Box(3.8, 0.8, 8.8, 2.0), Box(7.6, 2.8, 9.3, 4.0)
JOINTS = Box(3.8, 1.0, 5.0, 3.0), Box(7.6, 1.0, 8.8, 3.0)
LONG = Box(3.3, 8.8, 9.3, 10.0)
MIDDLE, DOOR = Box(4.6, 0.7, 8.0, 2.1), Box(6.25, 0.7, 6.35, 2.1)
CASES = {
    "door shut 2 in 10": Hindrance(Obstacle(DOOR), 0.2),
    "door shut 9 in 10": Hindrance(Obstacle(DOOR), 0.9),
    "ramp": Hindrance(Ramp(MIDDLE, 1)),
    "crowd half the time": Hindrance(SlowPatch(MIDDLE, 0.2), 0.5),
    "people half the time": Hindrance(loiterers(5.7, 7.0), 0.5),
    "carpet": Hindrance(SlowPatch(MIDDLE, 0.25)),
    "drift": Hindrance(Drift(MIDDLE, (-0.16, 0.06))),
    "glass": Hindrance(Barrier(DOOR)),
}


def halls(hindrance, short=True):
    occupancy = OccupancyMap(np.full((212, 252), OCCUPIED, np.int8), 0.05)
    for area in *HALLS, LONG, *(SHORT + JOINTS if short else ()):
        occupancy.cells[world_of(occupancy).cells(area)] = FREE

    def draw_goal(trip, rng):
        x = HALLS[trip % 2].x0 + rng.uniform(0.5, 2.5)
        return Pose(x, rng.uniform(1.5, 5.0), rng.uniform(-np.pi, np.pi))

    return Site(occupancy, [hindrance] if hindrance else [], draw_goal)


def scattered(occupancy, rng, count=6):
    """Hindrances on a real map, each where traffic is heavy and a way round is left.

    They are placed from the map alone, on routes between random points, before any robot drives.
    """
    floor, planner = floor_of(occupancy), Planner(occupancy, robot_radius=ROOM)
    ends = floor[rng.integers(len(floor), size=(150, 2))]
    routes = [planner.plan(*pair).points[::5] @ np.array([1, 1j]) for pair in ends]
    spots = [
        (r[len(r) // 2], r[len(r) // 2 + 1] - r[len(r) // 2 - 1]) for r in routes if len(r) > 9
    ]
    spots.sort(key=lambda spot: -sum(np.abs(route - spot[0]).min() < 1.5 for route in routes))
    hindrances, taken, solid = [], [], []
    for centre, heading in spots:
        if len(taken) == count or any(abs(centre - other) < 6.0 for other in taken):
            continue
        heading /= abs(heading)
        area, door = Disc(centre.real, centre.imag, 2.5), Obstacle(Strip(centre, 1j * heading, 5.0))
        blocked = Planner(with_solid(occupancy, [*solid, door, Obstacle(area)]), robot_radius=ROOM)
        try:
            blocked.plan(*(_xy(centre + side * 3.5 * heading) for side in (-1, 1)), tolerance=0.5)
        except NoPath:
            continue
        kinds = [
            Hindrance(SlowPatch(area, 0.2)),
            Hindrance(SlowPatch(area, 0.2), 0.5),
            Hindrance(door, 0.9),
            Hindrance(Ramp(area, heading, 0.2)),
            Hindrance(SlowPatch(area, 0.2)),
            Hindrance(Drift(area, _xy(0.9j * SPEED * heading))),
        ]
        hindrances.append(kinds[len(taken) % len(kinds)])
        taken.append(centre)
        solid += [door] if hindrances[-1].feature is door else []
    floor = floor_of(with_solid(occupancy, solid))
    floor = floor[np.abs((floor @ [1, 1j])[:, None] - np.array(taken)).min(axis=1) > 3.0]
    return Site(occupancy, hindrances, lambda _, rng: pose_at(floor[rng.integers(len(floor))], rng))


def least_seconds(site, poses):
    """Of driving from pose to pose, for a planner that is told every hindrance from the start.

    A door that is mostly shut is taken as a wall, and a crowd as its mean slowness.
    """
    world, pace = world_of(site.occupancy), np.ones((*site.occupancy.shape, 8), np.float32)
    ways = np.exp(1j * np.arctan2(ROW_STEP, COL_STEP))
    for feature, chance in site.hindrances:
        if isinstance(feature, SlowPatch):
            pace[world.cells(feature.area)] = 1 + chance * (1 / feature.factor - 1)
        elif isinstance(feature, Ramp):
            uphill = (ways / feature.uphill).real > 0
            pace[world.cells(feature.area)] = np.where(uphill, 1 / feature.factor, 1.0)
        elif isinstance(feature, Drift):
            drift = complex(*feature.velocity) / ways
            pace[world.cells(feature.area)] = np.maximum(SPEED / ground_speed(SPEED, drift), 1.0)
    doors = [each.feature for each in site.hindrances if isinstance(each.feature, Obstacle)]
    told = Planner(with_solid(site.occupancy, doors), robot_radius=0.23, speed=SPEED)
    rows, cols = np.nonzero((pace != 1).any(axis=2))
    told.set_pace(rows, cols, pace[rows, cols])
    return sum(told.plan(a[:2], b[:2]).times[-1] for a, b in pairwise(poses))


def with_solid(occupancy, features):
    world, cells = world_of(occupancy), occupancy.cells.copy()
    for feature in features:
        cells[world.cells(feature.area)] = OCCUPIED
    return replace(occupancy, cells=cells)


def _xy(point):
    return point.real, point.imag
