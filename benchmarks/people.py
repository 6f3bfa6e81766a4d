"""Crossings among recorded people, simulated crowds and single walkers.

    python benchmarks/people.py [DATA] [--crossings 100] [--seed 0] [--only recorded dense walker]

Times are simulated, so the load on the machine changes nothing.
"""

import argparse
import cmath
import itertools
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from faulty_robot import Faults, Rig

from gvf_nexting import Navigator, PlannerSettings, Pose
from gvf_nexting.sim.people import Crowd
from gvf_nexting.sim.robot import Body, Lidar, Robot
from gvf_nexting.sim.world import World

SETTINGS = PlannerSettings(
    use_map=False, robot_radius=0.25, max_speed=0.8, max_acceleration=1.0, max_turn_rate=1.5
)
BODY, LIDAR, DELAY = Body(radius=0.25, motor_lag=0.0), Lidar(range_max=10.0), 0.1
LENGTH = 10.0  # metres
FRAMES = 10  # between the rows of a recording, at 25 a second
NEWCOMER = 1.0  # seconds for which someone who has just appeared does not count
DENSE = 21  # people within the square that the robot crosses


class Crossing(NamedTuple):
    arrived: bool
    seconds: float
    contact: bool
    closing: bool  # whether the robot was moving towards someone that it touched
    gap: float


def recorded(path):
    """The crowd in a file of frame, person, x and y."""
    frame, person, x, y = np.loadtxt(path).T
    rows, columns = (frame // FRAMES).astype(int), np.unique(person, return_inverse=True)[1]
    places = np.full((rows.max() + 2, columns.max() + 1), np.nan, complex)
    places[rows, columns] = x + 1j * y
    return Crowd(places, FRAMES / 25)


def middle_of(crowd):
    places = crowd.places[~np.isnan(crowd.places)]
    return complex(np.median(places.real), np.median(places.imag))


def company(crowd, middle):
    """How many people are within the square that the robot crosses, in each frame."""
    offsets = crowd.places - middle
    return (np.maximum(abs(offsets.real), abs(offsets.imag)) < LENGTH / 2).sum(axis=1)


def set_off(crowd, middle, heading, time=0.0, seed=0, settings=SETTINGS, body=BODY):
    """A rig at the start of a crossing of open ground, with its goal given."""
    half = cmath.rect(LENGTH / 2, heading)
    start, goal = middle - half, middle + half
    world = World(np.zeros((60, 60)), 1.0, Pose(middle.real - 30, middle.imag - 30, 0.0))
    world.crowd = crowd
    robot = Robot(world, Pose(start.real, start.imag, heading), seed, body, LIDAR)
    robot.time = time
    navigator = Navigator(settings)
    navigator.set_goal(time, goal.real, goal.imag)
    return Rig(navigator, robot, Faults(command_delay=DELAY), scan_rate=10.0)


def cross(rig, limit=60.0):
    robot, crowd, began = rig.robot, rig.robot.world.crowd, rig.robot.time
    gap, closing = math.inf, False
    while rig.navigator.active and robot.time - began < limit:
        before = robot.pose.position
        rig.step()
        gaps = robot.gaps_to_people()
        counted = gaps < gap if gap > 0 else gaps < 0
        if counted.any():
            counted &= ~np.isnan(crowd.at(robot.time - NEWCOMER))
            gap = gaps[counted].min(initial=gap)
            towards = crowd.at(robot.time)[counted & (gaps < 0)] - robot.pose.position
            velocity = (robot.pose.position - before) / rig.period
            closing |= bool(((velocity * towards.conj()).real > 0.05 * abs(towards)).any())
    arrived = rig.navigator.status.state.value == "arrived"
    return Crossing(arrived, robot.time - began, gap < 0, closing, gap)


def crossings(crowd, middle, count, seed):
    """In each of four directions in turn, at times when people are about and the start is free."""
    rng, people = np.random.default_rng(seed), company(crowd, middle)
    ahead = np.convolve(people, np.ones(30) / 30, "valid")
    for index in range(count):
        heading = index * math.pi / 2
        while True:
            time = rng.choice(np.flatnonzero(ahead >= 2)) * crowd.period
            soon = np.concatenate([crowd.at(time + seconds) for seconds in np.arange(0, 2.1, 0.4)])
            if not (abs(soon - middle + cmath.rect(LENGTH / 2, heading)) < 1.0).any():
                break
        yield set_off(crowd, middle, heading, time, index)


def meeting(speed, degrees, aside):
    """One walker on this heading, who would meet a robot that drove straight on."""
    way, due = cmath.rect(1.0, math.radians(degrees)), 0.4 + LENGTH / 2 / SETTINGS.max_speed
    ends = [way * (1j * aside + speed * seconds) for seconds in (-due, 60.0)]
    return set_off(Crowd.walking(ends, speed), 0j, 0.0)


def walkers():
    cases = itertools.product((0.3, 0.7, 1.1, 1.5), (180, 160, 135, 90, -90, -45), (-0.2, 0.0, 0.3))
    return itertools.starmap(meeting, cases)


def report(name, rigs):
    arrived, seconds, contact, closing, gaps = np.array([cross(rig) for rig in rigs]).T
    print(
        f"| {name} | {len(gaps)} | {arrived.sum():.0f} | {contact.sum():.0f} "
        f"| {closing.sum():.0f} | {seconds.mean():.1f} | {gaps.min():.2f} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path, help="has worlds/pedestrians/*.txt")
    parser.add_argument("--crossings", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=["recorded", "dense", "walker"])
    options = parser.parse_args()
    print("| people | trips | arrived | contact | while closing in | mean s | least gap, m |")
    print("|---|---|---|---|---|---|---|")
    if options.data and "recorded" in options.only:
        paths = sorted((options.data / "worlds/pedestrians").glob("*.txt"))
        for path in paths:
            crowd, count = recorded(path), options.crossings // len(paths)
            report(path.stem, crossings(crowd, middle_of(crowd), count, options.seed))
    if "dense" in options.only:
        crowd = Crowd.crossing(0j, LENGTH, DENSE, 300.0, options.seed)
        report("simulated crowd", crossings(crowd, 0j, options.crossings, options.seed))
    if "walker" in options.only:
        report("one walker", walkers())


if __name__ == "__main__":
    main()
