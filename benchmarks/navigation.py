"""Whether the navigator reaches goals on real maps, among obstacles that they do not show.

    python benchmarks/navigation.py DATA_FOLDER

Times are simulated and everything is seeded, so the load on the machine changes nothing.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from navigation_worlds import load_maps, tour, world_of

from gvf_nexting import Navigator, PlannerSettings
from gvf_nexting.sim.robot import Robot
from gvf_nexting.sim.trips import drive
from gvf_nexting.sim.world import Contact


def drive_leg(navigator, robot, goal, limit=600.0, drive=drive):
    """After a failure the robot is carried to the goal, so that every planner has the same legs."""
    result = drive(navigator, robot, goal, limit)
    if not result.arrived:
        robot.carry_to(goal)
        for _ in range(25):
            robot.step(0.0, 0.0, 0.05)
    return result


def reached(result, goal):
    """Judged by where the robot really is, give or take its localisation error."""
    return result.arrived and np.linalg.norm(result.track[-1] - goal[:2]) < 0.15


def run_tour(occupancy, seed, trips, settings):
    poses, obstacles = tour(occupancy, trips, np.random.default_rng([seed, 1]), clutter=True)
    navigator, robot = Navigator(settings), Robot(world_of(occupancy, obstacles), poses[0], seed)
    navigator.set_map(occupancy)
    return Counter(
        trips=trips,
        obstacles=len(obstacles),
        reached=sum(reached(drive_leg(navigator, robot, goal), goal) for goal in poses[1:]),
        contacts=robot.contacts[Contact.VISIBLE],
    )


def table(title, header, rows):
    """Prints each row as it comes."""
    print(f"\n### {title}\n")
    for part in [header, ["---"] * len(header)], rows:
        for row in part:
            print("| " + " | ".join(map(str, row)) + " |", flush=True)


def tours(maps, seed, trips):
    for label, count, use_map in ("with the map", trips, True), ("no map", trips // 4, False):
        settings = PlannerSettings(use_map=use_map)
        total = sum((run_tour(each, seed, count, settings) for each in maps), Counter())
        yield [label, *(total[key] for key in ("trips", "obstacles", "reached", "contacts"))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds maps/")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--trips", type=int, default=13, help="on each map")
    args = parser.parse_args()
    header = ["", "trips", "unmapped obstacles", "reached", "contacts"]
    table("Reaching goals", header, tours(load_maps(args.data).values(), args.seed, args.trips))
