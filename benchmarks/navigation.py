"""The navigator in closed loop with a noisy simulated robot, on real maps.

    python benchmarks/navigation.py DATA_FOLDER

Times are simulated and everything is seeded, so the load on the machine changes nothing.
"""

import argparse
import itertools
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
from navigation_worlds import load_maps, scenario, tour, world_of

from gvf_nexting.planning.driving.navigator import Navigator
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.sim.robot import Robot
from gvf_nexting.sim.trips import drive
from gvf_nexting.sim.world import Contact

KINDS = ("slow patch", "drift", "barrier")
LEARNING_MAPS = ("nav2_depot", "nav2_warehouse", "den312d")  # the others have no way round
PRACTICE, TESTS = 10, 8
PATIENCE = 120  # trips in which to notice that a patch has gone
PLANNERS = {
    "learning off": {"learning": False},
    "no inference": {"inference": False},
    "default": {},
    "told the truth": {"learning": False},
}

maps_in = cache(load_maps)


def start(occupancy, world, pose, seed, **settings):
    navigator = Navigator(PlannerSettings(**settings))
    navigator.set_map(occupancy)
    return navigator, Robot(world, pose, seed)


def drive_legs(navigator, robot, poses, limit=600.0):
    """After a failure the robot is carried to the goal, so that every planner has the same legs."""
    results = []
    for goal in poses:
        results.append(drive(navigator, robot, goal, limit))
        if not results[-1].arrived:
            robot.carry_to(goal)
            for _ in range(25):
                robot.step(0.0, 0.0, 0.05)
    return results


def reached(result, goal):
    """Judged by where the robot really is, give or take its localisation error."""
    return result.arrived and np.linalg.norm(result.track[-1] - goal[:2]) < 0.15


def run_tour(folder, name, seed, trips, clutter, settings):
    occupancy = maps_in(folder)[name]
    poses, obstacles = tour(occupancy, trips, np.random.default_rng([seed, clutter]), clutter)
    navigator, robot = start(occupancy, world_of(occupancy, obstacles), poses[0], seed, **settings)
    results = drive_legs(navigator, robot, poses[1:])
    return Counter(
        trips=trips,
        obstacles=len(obstacles),
        reached=sum(map(reached, results, poses[1:])),
        contacts=robot.contacts[Contact.VISIBLE],
        seconds=sum(result.seconds for result in results),
    )


def run_scenario(folder, kind, name, seed):
    """For each planner: seconds, predicted seconds and success of each test trip; and contacts."""
    case = scenario(maps_in(folder)[name], kind, PRACTICE + TESTS, np.random.default_rng(seed))
    outcomes = {}
    for planner, settings in PLANNERS.items():
        occupancy = case.truth() if planner == "told the truth" else case.occupancy
        poses = case.poses if settings.get("learning", True) else case.poses[PRACTICE:]
        world = world_of(case.occupancy, [case.feature])
        navigator, robot = start(occupancy, world, poses[0], seed, **settings)
        tests = drive_legs(navigator, robot, poses[1:])[-TESTS:]
        rows = [
            (result.seconds, result.predicted, reached(result, goal))
            for result, goal in zip(tests, poses[-TESTS:], strict=True)
        ]
        outcomes[planner] = np.array(rows), robot.contacts[Contact.VISIBLE]
    return outcomes


def run_removal(folder, kind, name, seed):
    """Minutes of driving until a round of four trips takes within 2% of its time on open floor."""
    case = scenario(maps_in(folder)[name], kind, PRACTICE + TESTS, np.random.default_rng(seed))
    world = world_of(case.occupancy, [case.feature])
    navigator, robot = start(case.occupancy, world, case.poses[0], seed)
    drive_legs(navigator, robot, case.poses[1 : PRACTICE + 1])
    world.remove(case.feature)
    loop = [*case.poses[PRACTICE + 1 : PRACTICE + 4], case.poses[PRACTICE]]
    plain = start(case.occupancy, world, loop[-1], seed, learning=False)
    best = sum(result.seconds for result in drive_legs(*plain, loop))
    removed = robot.time
    for _ in range(PATIENCE // len(loop)):
        minutes = (robot.time - removed) / 60
        if sum(result.seconds for result in drive_legs(navigator, robot, loop)) < 1.02 * best:
            return minutes
    return np.inf


def table(title, header, rows):
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def each(pool, function, jobs):
    return list(pool.map(function, *zip(*jobs, strict=True)))


def report_safety(pool, folder, seed):
    names, rows = list(maps_in(folder)), []
    for label, trips, settings in ("with the map", 26, {}), ("no map", 6, {"use_map": False}):
        tours = each(pool, run_tour, [(folder, n, seed, trips, True, settings) for n in names])
        total = sum(tours, Counter())
        rows.append([label, *(total[key] for key in ("trips", "obstacles", "reached", "contacts"))])
    table("Reaching goals", ["", "trips", "unmapped obstacles", "reached", "contacts"], rows)


def report_cost(pool, folder, seed):
    rows = []
    for learning in False, True:
        jobs = [(folder, n, seed, 13, False, {"learning": learning}) for n in maps_in(folder)]
        total = sum(each(pool, run_tour, jobs), Counter())
        rows.append([total[key] for key in ("trips", "reached", "contacts", "seconds")])
    table(
        "A world that matches its map",
        ["learning", "trips", "reached", "contacts", "seconds", "cost"],
        [
            [label, *row[:3], f"{row[3]:.0f}", f"{row[3] / rows[0][3] - 1:+.2%}"]
            for label, row in zip(("off", "on"), rows, strict=True)
        ],
    )


def report_learning(pool, folder, seed, worlds_per_map=2):
    rows = []
    for kind in KINDS:
        cases = itertools.product(LEARNING_MAPS, range(seed, seed + worlds_per_map))
        worlds = each(pool, run_scenario, [(folder, kind, *case) for case in cases])
        trips = {name: np.array([world[name][0] for world in worlds]) for name in PLANNERS}
        for name in PLANNERS:
            seconds, predicted, success = np.moveaxis(trips[name], -1, 0)
            success = success > 0
            errors = np.abs(predicted / seconds - 1)[success]
            rows.append(
                [
                    kind,
                    name,
                    f"{success.sum()}/{success.size}",
                    sum(world[name][1] for world in worlds),
                    f"{seconds[success].mean():.1f}" if success.any() else "-",
                    _change(trips[name], trips["learning off"]),
                    _change(trips[name], trips["told the truth"]),
                    max(map(_change, trips[name], trips["told the truth"]), key=_number),
                    f"{errors.mean():.1%}" if success.any() else "-",
                    f"{np.sum(errors <= 0.1)}/{len(errors)}",
                ]
            )
    header = ["world", "planner", "reached", "contacts", "mean s", "vs learning off", "vs truth"]
    table(
        "After ten trips",
        [*header, "worst world vs truth", "mean ETA error", "ETA within 10%"],
        rows,
    )


def _change(trips, others):
    """The change in total time, over the trips that both planners finished."""
    both = (trips[..., 2] > 0) & (others[..., 2] > 0)
    return f"{trips[both, 0].sum() / others[both, 0].sum() - 1:+.1%}" if both.any() else "-"


def _number(change):
    return -np.inf if change == "-" else float(change.rstrip("%"))


def report_removal(pool, folder, seed):
    rows = []
    for kind in KINDS:
        minutes = each(pool, run_removal, [(folder, kind, name, seed) for name in LEARNING_MAPS])
        rows.append([kind, *(f"{value:.0f}" for value in minutes)])
    table("Minutes of driving to find that it has gone", ["", *LEARNING_MAPS], rows)


REPORTS = {
    "safety": report_safety,
    "cost": report_cost,
    "learning": report_learning,
    "removal": report_removal,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds maps/")
    parser.add_argument("--only", nargs="+", choices=REPORTS, default=list(REPORTS))
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    with ProcessPoolExecutor(args.jobs) as processes:
        for part in args.only:
            REPORTS[part](processes, args.data, args.seed)
