"""What the navigator's world value function learns, against fixed habits and two rivals.

    python benchmarks/learning.py DATA_FOLDER

Times are simulated and everything is seeded. Every goal is new.
"""

import argparse
import copy
import time
from collections import Counter, defaultdict
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from learning_worlds import CASES, LONG, halls, lay, scattered
from navigation import drive_legs, table
from navigation_worlds import load_maps, world_of

from gvf_nexting import Navigator, PlannerSettings
from gvf_nexting.planning.driving.learning import experience
from gvf_nexting.planning.world.local import LocalWorldValues, Transition
from gvf_nexting.sim.robot import Body, Lidar, Robot
from gvf_nexting.sim.world import Barrier

PRACTICE, TESTS = 10, 30
SETTINGS, BODY = {"control_rate": 10.0}, {}  # the command line adds to them


class Counted(LocalWorldValues):
    """The rival that stores where each action has ended, with the same weights and sweeps."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.counts, self.largest_gap = {}, 0.0

    def observe(self, tries):
        super().observe(tries)
        for pair, _, outcome, count in tries:
            before = self.counts.get(pair, {self.targets[pair]: 1.0})
            shares = Counter({state: p * (1 - 1 / count) for state, p in before.items()})
            shares[outcome] += 1 / count
            self.counts[pair], (reward, states, chances) = shares, self.inferred[pair]
            gaps = copy.copy(shares)
            gaps.subtract(dict(zip(states, chances, strict=True)))
            self.largest_gap = max(self.largest_gap, *map(abs, gaps.values()))
            self.inferred[pair] = Transition(
                reward, *map(np.array, zip(*shares.items(), strict=True))
            )


def schedule(site, trips, seed):
    """The start, then each trip's goal and the features that are there on it."""
    rng = np.random.default_rng(seed)
    goals = [site.draw_goal(trip, rng) for trip in range(trips + 1)]
    there = [[h.feature for h in site.hindrances if rng.random() < h.chance] for _ in range(trips)]
    return goals[0], list(zip(goals[1:], there, strict=True))


def navigator_for(occupancy, **settings):
    navigator = Navigator(PlannerSettings(**SETTINGS | settings))
    navigator.set_map(occupancy)
    navigator.work()
    return navigator


def run(site, start, trips, navigator, seed):
    """For each trip: seconds, those promised, arrival, and how far north it went."""
    robot, rows = Robot(world_of(site.occupancy), start, seed, Body(**BODY), Lidar(beams=180)), []
    if not callable(navigator) and (last := navigator._motion.latest):  # it goes on where it was
        robot.time, robot.odometry = last.time + 0.1, last.wheels
        robot.correction = start.compose(last.wheels.inverse())
    for goal, features in trips:
        lay(robot.world, features, robot)
        (result,) = drive_legs(
            navigator() if callable(navigator) else navigator, robot, [goal], 1500
        )
        rows.append((result.seconds, result.predicted, result.arrived, result.track[:, 1].max()))
    return np.array(rows)


@cache
def long_way(seed):
    site = halls(None, short=False)
    _, trips = schedule(site, PRACTICE + TESTS, seed)
    navigator = navigator_for(site.occupancy, learning=False)
    return run(site, trips[PRACTICE - 1][0], trips[PRACTICE:], navigator, seed)


def better_habit(site, start, trips, seed):
    """For each direction, the faster of always trying the short way first and never doing so."""
    habits = [long_way(seed)]
    if not isinstance(site.hindrances[0].feature, Barrier):  # or it would never arrive
        afresh = partial(navigator_for, site.occupancy, learning=False)
        habits.append(run(site, start, trips, afresh, seed))
    seconds = [np.where(rows[:, 2], rows[:, 0], np.inf) for rows in habits]
    return sum(min(each[way::2].sum() for each in seconds) for way in (0, 1))


def practised(site, start, practice, seed, names):
    """Learners with the same experience: that of the default's practice trips."""
    lessons, learner = [], navigator_for(site.occupancy)

    def noting(name):
        method = getattr(experience.Experience, name)

        def note(self, *arguments, **options):
            lessons.append((self.clock, method, arguments, options))
            return method(self, *arguments, **options)

        return patch.object(experience.Experience, name, note)

    with noting("learn"), noting("learn_failure"), noting("learn_costs"):
        run(site, start, practice, learner, seed)
    learners, taught = {"default": learner}, learner._memory.experience
    for name in names:
        values = Counted if name == "counts" else LocalWorldValues
        with patch.object(experience, "LocalWorldValues", values):
            learners[name] = navigator_for(site.occupancy, inference=name == "counts")
        pupil = learners[name]._memory.experience
        for clock, method, arguments, options in lessons:
            pupil.clock = clock
            method(pupil, *arguments, **options)
        pupil.clock, pupil.retry_after = taught.clock, taught.retry_after
    return learners


def minutes_to_go_back(site, start, navigator, seed):
    """Of driving with the hindrance gone, before four trips in a row take the short way."""
    _, trips = schedule(site._replace(hindrances=[]), 40, seed + 1000)
    seconds, short = [], 0
    for trip in trips:
        ((taken, _, _, north),) = run(site, start, [trip], navigator, seed)
        start, short = trip[0], (short + 1) * (north < LONG.y0)
        seconds.append(taken)
        if short == 4:
            return sum(seconds[:-4]) / 60
    return np.inf


def report_habits(args):
    """Only a door or glass has two outcomes. Elsewhere the three learners are the same."""
    gap = 0.0
    header = ["arrived", "time over the habit's", "worst seed", "promised over taken"]
    table("Thirty trips after ten", ["world", "learner", *header, "minutes to go back"], [])
    for case in args.cases:
        site, results, habits, back = halls(CASES[case]), defaultdict(list), [], []
        rivals = ["no inference", "counts"] * ("door" in case and not args.no_rivals)
        for seed in args.seeds:
            start, trips = schedule(site, PRACTICE + TESTS, seed)
            later = site, trips[PRACTICE - 1][0], trips[PRACTICE:]
            habits.append(better_habit(*later, seed))
            learners = practised(site, start, trips[:PRACTICE], seed, rivals)
            for name, navigator in learners.items():
                results[name].append(run(*later, navigator, seed))
                gap = max(gap, getattr(navigator._memory.experience.wvf, "largest_gap", 0.0))
            back.append(minutes_to_go_back(site, trips[-1][0], learners["default"], seed))
        for name, runs in results.items():
            seconds, promised, arrived, _ = np.moveaxis(runs, -1, 0)
            ratios = seconds.sum() / sum(habits), (seconds.sum(axis=1) / habits).max()
            figures = [f"{x:.3f}" for x in (*ratios, np.nansum(promised) / seconds.sum())]
            figures.append(", ".join(f"{x:.0f}" for x in back) if name == "default" else "")
            row = case, name, f"{arrived.sum():.0f}/{arrived.size}", *figures
            print("| " + " | ".join(row) + " |", flush=True)
    print(f"\nThe inferred chances differ from the counted ones by at most {gap:.1g}.")


def report_maps(args):
    rows, maps = [], load_maps(args.data)
    for name in args.maps:
        site = scattered(maps[name], np.random.default_rng(args.seeds[0]))
        for each in site, site._replace(hindrances=[]):
            start, trips = schedule(each, 50, args.seeds[0])
            off, on = (
                run(each, start, trips, navigator_for(site.occupancy, learning=learning), 0)
                for learning in (False, True)
            )
            both = (off[:, 2] * on[:, 2]) > 0
            late = both & (np.arange(50) >= 25)
            rows.append(
                [
                    name,
                    len(each.hindrances),
                    f"{off[:, 2].sum():.0f}, {on[:, 2].sum():.0f}",
                    f"{off[both, 0].mean():.0f}",
                    *(
                        f"{on[kept, 0].sum() / off[kept, 0].sum() - 1:+.1%}"
                        for kept in (both, late)
                    ),
                    f"{on[both, 1].sum() / on[both, 0].sum():.3f}",
                ]
            )
    header = ["map", "hindrances", "arrived: off, on", "mean s, off", "with learning", "last 25"]
    table("Fifty trips to random goals", [*header, "promised over taken"], rows)


def report_cost(args):
    """Processor time of each `work` that learns or plans, and of the two when they coincide."""
    occupancy = load_maps(args.data)["nav2_warehouse"]
    site = scattered(occupancy, np.random.default_rng(args.seeds[0]))
    navigator, times = navigator_for(occupancy), defaultdict(list)
    navigator.warm_up()

    def timed(name):
        method = getattr(navigator._router, name)

        def call(*arguments):
            began = time.process_time()
            result = method(*arguments)
            times[name].append(1e3 * (time.process_time() - began))
            return result

        return patch.object(navigator._router, name, call)

    with timed("_learn"), timed("_answer"):
        run(site, *schedule(site, 30, args.seeds[0]), navigator, 0)
    rows = [
        [label, len(times[name]), *(f"{x:.1f}" for x in np.percentile(times[name], [50, 99, 100]))]
        for label, name in (("learn from an attempt", "_learn"), ("plan", "_answer"))
    ]
    table("Milliseconds on the warehouse", ["", "times", "median", "99th percentile", "most"], rows)


REPORTS = {
    "habits": report_habits,
    "maps": report_maps,
    "cost": report_cost,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds maps/")
    parser.add_argument("--only", nargs="+", choices=REPORTS, default=list(REPORTS))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--maps", nargs="+", default=["nav2_warehouse", "den312d"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[100, 101, 102])
    parser.add_argument("--no-rivals", action="store_true")
    parser.add_argument("--speed", type=float, default=0.22, help="m/s")
    parser.add_argument("--position-noise", type=float, default=0.01, help="of the localiser, m")
    options = parser.parse_args()
    SETTINGS["max_speed"], BODY["position_noise"] = options.speed, options.position_noise
    for part in options.only:
        REPORTS[part](options)
