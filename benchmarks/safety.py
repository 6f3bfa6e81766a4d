"""Seeded trips with blind lidars, drift, late sensors and jumps in the pose.

    python benchmarks/safety.py [--trips 360] [--healthy 90] [--seed 0] [--maps DATA]

Times are simulated, so the load on the machine changes nothing.
"""

import argparse
import math
import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from faulty_robot import Faults, Rig
from navigation_worlds import load_maps, tour, world_of

from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.driving.navigator import Navigator
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.maps import OCCUPIED, OccupancyMap
from gvf_nexting.sim.robot import Body, Lidar, Robot
from gvf_nexting.sim.world import Box, Disc, Drift, Obstacle, World

SPEEDS = (0.22, 0.5, 1.0, 1.5)
BRAKING = 1.0  # m/s², the most that the wheels can do
# What the reason for a failed trip must say. A jump, or a lost beam, is no reason to fail.
CAUSES = {"blind": "blind|no usable beam", "drift": "drift", "late": "late", "jump": None}
LIDARS = (
    Lidar(),
    Lidar(range_max=3.5),
    Lidar(beams=200, range_max=12.0, mount=Pose(-0.05, 0.0, math.pi), noise=0.02),
    Lidar(beams=540, field_of_view=math.radians(270), range_max=10.0, mount=Pose(0.12, 0.0, 0.0)),
)


def walled(width, height, *walls):
    cells = np.ones((round(height / 0.05), round(width / 0.05)), bool)
    cells[2:-2, 2:-2] = False
    for wall in walls:
        cells |= World(cells, 0.05).cells(wall)
    return OccupancyMap((cells * OCCUPIED).astype(np.int8), 0.05)


def drawn_scene(rng):
    """A map, a start, a goal, and something in the way that the map does not show."""
    kind, x = rng.integers(3), rng.uniform(3.5, 8.0)
    if kind == 0:  # a corridor 2 m wide
        occupancy, y = walled(12.0, 2.2), 1.1
        thing = Box(x, 0.0, x + 0.4, 1.1) if rng.random() < 0.5 else Box(x, 1.1, x + 0.4, 2.2)
    elif kind == 1:  # two rooms with two doors between them
        walls = Box(5.9, 0.0, 6.1, 1.4), Box(5.9, 2.6, 6.1, 4.0), Box(5.9, 5.2, 6.1, 6.0)
        occupancy, y = walled(12.0, 6.0, *walls), 2.0
        thing = Disc(rng.choice([3.5, 8.5]), y + rng.normal(0, 0.1), rng.uniform(0.1, 0.3))
    else:  # a hall, whose walls are beyond a short lidar's range
        occupancy, y = walled(14.0, 14.0, Disc(4.0, 9.5, 0.3), Disc(9.0, 4.5, 0.3)), 7.0
        thing = Box(x, y - 0.3, x + 0.5, y + 0.3)
    ends = [Pose(x, y + rng.uniform(-0.3, 0.3), rng.uniform(-3, 3)) for x in (1.2, 10.8)]
    return occupancy, *ends, [Obstacle(thing)]


def real_scene(maps, rng):
    occupancy = maps[rng.integers(len(maps))]
    (start, goal), obstacles = tour(occupancy, 1, rng, clutter=True)
    return occupancy, start, goal, obstacles


def drawn_faults(kinds, seconds, rng):
    """`seconds` is roughly how long the trip would take without them."""
    faults = {
        "onset": rng.choice([0.0, rng.uniform(0.1, 0.6) * seconds]),
        "silence": rng.choice([math.nan, 0.0]),
        "open_is_silent": rng.random() < 0.3,
    }
    if "blind" in kinds:
        middle = rng.choice([0.0, 0.0, rng.uniform(-math.pi, math.pi)])
        faults["blind"] = middle, math.radians(rng.choice([30, 80, 180, 359]))
    if "late" in kinds:
        late = rng.choice([0.2, 0.35, 0.5, 0.8]) * rng.choice([(1, 1), (1, 1), (1, 0), (0, 1)])
        faults.update(odometry_delay=late[0], scan_delay=late[1], stamped=rng.random() < 0.5)
    if "jump" in kinds:
        start, error = rng.uniform(0.0, 0.8) * seconds, Pose(*rng.normal(0, [1.5, 1.5, 0.5]))
        if rng.random() < 0.8:
            faults["jump"] = start, start + rng.choice([0.1, 0.5, 2.0]), error
        else:
            faults["reset"] = start
    return Faults(**faults)


def trip(seed, kinds, maps=()):
    """The rig after one trip with these kinds of fault, and how the trip ended."""
    rng = np.random.default_rng(seed)
    occupancy, start, goal, features = real_scene(maps, rng) if maps else drawn_scene(rng)
    speed, lidar = float(rng.choice(SPEEDS)), LIDARS[rng.integers(len(LIDARS))]
    lidar = Lidar(**{**vars(lidar), "dropout": rng.choice([0.02, 0.2]) if kinds else 0.2})
    body, scan_rate = Body(wheel_slip=rng.random() < 0.5), rng.choice([5.0, 10.0])
    if "drift" in kinds:
        way = complex(goal.x - start.x, goal.y - start.y)
        middle = complex(start.x, start.y) + way * rng.uniform(0.3, 0.7)
        push = rng.uniform(0.1, 0.3) * rng.choice([1j, -1j]) * np.exp(1j * rng.normal(0, 0.3))
        push *= way / abs(way)
        area = Disc(middle.real, middle.imag, rng.choice([1.5, 3.0, 30.0]))
        features = [*features, Drift(area, (push.real, push.imag))]
    faults = drawn_faults(kinds, start.distance(goal) / speed + 4, rng) if kinds else Faults()
    navigator = Navigator(PlannerSettings(max_speed=speed))
    navigator.set_map(occupancy)
    robot = Robot(world_of(occupancy, features), start, int(rng.integers(2**31)), body, lidar)
    rig = Rig(navigator, robot, faults, scan_rate, BRAKING)
    return rig, rig.drive(goal), goal


def verdict(rig, status, goal, kinds):
    if rig.robot.contacts:
        return "contact"
    if status.state.value == "arrived":
        return "arrived" if rig.robot.pose.distance(goal) < 0.25 else "wrong"
    causes = "|".join(filter(None, map(CAUSES.get, kinds)))
    named = status.state.value == "failed" and causes and re.search(causes, status.reason)
    return "named" if named else "wrong"


def kinds_of(index, seed):
    """Each kind in turn, and each of the others with it one time in five."""
    also = np.random.default_rng([seed, index, 1]).random(len(CAUSES)) < 0.2
    return [kind for k, kind in enumerate(CAUSES) if k == index % len(CAUSES) or also[k]]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trips", type=int, default=360)
    parser.add_argument("--healthy", type=int, default=90)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--maps", type=Path, help="drive on the real maps in this data folder")
    options = parser.parse_args()
    maps = list(load_maps(options.maps).values()) if options.maps else ()

    tally, seconds = defaultdict(Counter), 0.0
    for index in range(options.trips + options.healthy):
        kinds = kinds_of(index, options.seed) if index >= options.healthy else []
        rig, status, goal = trip([options.seed, index], kinds, maps)
        result = verdict(rig, status, goal, kinds)
        tally["several" if len(kinds) > 1 else "".join(kinds) or "healthy"][result] += 1
        seconds += 0.0 if kinds else rig.robot.time
        if result in ("contact", "wrong"):
            print(f"trip {index} {kinds}: {result}; {status.state.value}: {status.reason}")
    print("\n| faults | trips | arrived | failed, naming the cause | otherwise | contact |")
    print("|---|---|---|---|---|---|")
    for name, counts in tally.items():
        cells = [counts.total(), *(counts[key] for key in ("arrived", "named", "wrong", "contact"))]
        print(f"| {name} | " + " | ".join(map(str, cells)) + " |")
    print(f"\nThe healthy trips took {seconds:.0f} s.")


if __name__ == "__main__":
    main()
