"""What the navigator's world value function learns, against fixed habits and two rivals.

    python benchmarks/learning.py DATA_FOLDER [--ideal]

Times are simulated and everything is seeded. Every goal is new.
"""

import argparse
import copy
import time
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
from ideal_robot import glide
from learning_worlds import CASES, LONG, halls, lay, least_seconds, scattered
from navigation import drive_leg, table
from navigation_worlds import load_maps, world_of

from gvf_nexting import Navigator, PlannerSettings
from gvf_nexting.planning.driving.learning import experience
from gvf_nexting.planning.world.local import LocalWorldValues, Transition
from gvf_nexting.sim.robot import Lidar, Robot
from gvf_nexting.sim.trips import drive
from gvf_nexting.sim.world import Barrier

PRACTICE, TESTS, ON_A_MAP = 10, 30, 50
CONTROL_RATE = 5.0  # Hz: enough at 0.22 m/s, and a quarter of the default's steps to simulate
NEED_A_CONTROLLER = "people half the time", "glass"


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
    navigator = Navigator(PlannerSettings(control_rate=CONTROL_RATE, **settings))
    navigator.set_map(occupancy)
    navigator.work()
    return navigator


def run(site, start, trips, navigator, seed, clock=0.0):
    """For each trip: seconds, those promised, arrival, and how far north it went."""
    robot, rows = Robot(world_of(site.occupancy), start, seed, lidar=Lidar(beams=180)), []
    robot.time = clock
    if last := navigator._motion.latest:  # it goes on where it was
        robot.time, robot.odometry = last.time + 1 / CONTROL_RATE, last.wheels
        robot.correction = start.compose(last.wheels.inverse())
    for goal, features in trips:
        lay(robot.world, features, robot)
        result = drive_leg(navigator, robot, goal, 1500.0, glide if options.ideal else drive)
        rows.append((result.seconds, result.predicted, result.arrived, result.track[:, 1].max()))
    return np.array(rows)


@cache
def by_habit(short, start, goal, features, seed, clock):
    """Seconds for a robot that remembers nothing. For the long way, the short one is walled up."""
    if any(isinstance(each, Barrier) for each in features):  # it would never arrive
        return np.inf
    site = halls(None, short)
    navigator = navigator_for(site.occupancy, learning=False)
    ((seconds, _, arrived, _),) = run(site, start, [(goal, features)], navigator, seed, clock)
    return seconds if arrived else np.inf


def better_habit(start, trips, seed):
    """For each direction, the faster of always trying the short way first and never doing so."""
    seconds = []
    for index, (goal, features) in enumerate(trips):
        habits = (True, tuple(features)), (False, ())
        seconds.append([by_habit(h, start, goal, f, seed, 61.0 * index) for h, f in habits])
        start = goal
    return sum(np.sum(seconds[way::2], axis=0).min() for way in (0, 1))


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


def compare_in_halls(case, seeds):
    """Only a door has two outcomes. Elsewhere the three learners are the same."""
    site, results, habits, back, gap = halls(CASES[case]), defaultdict(list), [], [], 0.0
    for seed in seeds:
        start, trips = schedule(site, PRACTICE + TESTS, seed)
        later = trips[PRACTICE - 1][0], trips[PRACTICE:]
        habits.append(better_habit(*later, seed))
        rivals = ["no inference", "counts"] * ("door" in case)
        learners = practised(site, start, trips[:PRACTICE], seed, rivals)
        for name, navigator in learners.items():
            results[name].append(run(site, *later, navigator, seed))
            gap = max(gap, getattr(navigator._memory.experience.wvf, "largest_gap", 0.0))
        back.append(minutes_to_go_back(site, trips[-1][0], learners["default"], seed))
    notes = {
        "default": f"back in {np.mean(back):.0f} min, at most {max(back):.0f}",
        "counts": f"chances within {gap:.0e} of those inferred",
    }
    for name, runs in results.items():
        seconds, promised, arrived, _ = np.moveaxis(runs, -1, 0)
        ratios = seconds.sum() / sum(habits), (seconds.sum(axis=1) / habits).max()
        figures = [f"{x:.3f}" for x in (*ratios, np.nansum(promised) / seconds.sum())]
        yield case, name, f"{arrived.sum():.0f}/{arrived.size}", *figures, notes.get(name, "")


def report_habits(args):
    cases = [case for case in args.cases if not (args.ideal and case in NEED_A_CONTROLLER)]
    header = ["arrived", "time over the habit's", "worst seed", "promised over taken", ""]
    rows = (row for case in cases for row in compare_in_halls(case, args.seeds))
    table("Thirty trips after ten", ["world", "learner", *header], rows)


def compare_on_map(name, occupancy, seed):
    """Times are compared over the trips that both robots finished."""
    site = scattered(occupancy, np.random.default_rng(seed))
    start, trips = schedule(site, ON_A_MAP, seed)
    off, on, clear_off, clear_on = (
        run(site, start, each, navigator_for(occupancy, learning=learning), seed)
        for each in (trips, [(goal, []) for goal, _ in trips])
        for learning in (False, True)
    )

    def change(before, after, first=0):
        both = (before[:, 2] * after[:, 2] > 0) & (np.arange(ON_A_MAP) >= first)
        return f"{after[both, 0].sum() / before[both, 0].sum() - 1:+.1%}"

    poses, half = [start, *(goal for goal, _ in trips)], ON_A_MAP // 2
    unavoidable = least_seconds(site, poses) - least_seconds(site._replace(hindrances=[]), poses)
    return [
        name,
        seed,
        len(site.hindrances),
        f"{off[:, 2].sum():.0f}, {on[:, 2].sum():.0f}",
        change(off, on),
        change(off, on, half),
        f"{(clear_off[:, 0].sum() + unavoidable) / off[:, 0].sum() - 1:+.0%}",
        ", ".join(f"{np.nansum(each[:, 1]) / each[:, 0].sum():.2f}" for each in (on, on[half:])),
        change(clear_off, clear_on),
    ]


def report_maps(args):
    maps = load_maps(args.data)
    header = ["map", "seed", "hindrances", "arrived: off, on", "time", "last 25", "told the truth"]
    header += ["promised over taken: all, last 25", "time with no hindrances"]
    rows = (compare_on_map(name, maps[name], seed) for name in args.maps for seed in args.seeds)
    table("Fifty trips to random goals, against learning off", header, rows)


def report_cost(args):
    """Processor time of each `work` that learns, plans or does both."""
    occupancy = load_maps(args.data)["nav2_warehouse"]
    site = scattered(occupancy, np.random.default_rng(args.seeds[0]))
    navigator, times = navigator_for(occupancy), defaultdict(list)
    navigator.warm_up()
    router, work = navigator._router, navigator._router.work

    def timed():
        learns, answer, began = bool(router.events), router.answer, time.process_time()
        work()
        jobs = ["learn"] * learns + ["plan"] * (router.answer is not answer)
        times[" and ".join(jobs)].append(1e3 * (time.process_time() - began))

    with patch.object(router, "work", timed):
        run(site, *schedule(site, ON_A_MAP, args.seeds[0]), navigator, 0)
    rows = [
        [job, len(times[job]), *(f"{x:.0f}" for x in np.percentile(times[job], [50, 99, 100]))]
        for job in ("learn", "plan", "learn and plan")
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
    parser.add_argument("--maps", nargs="+", default=["nav2_depot"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[100])
    parser.add_argument("--ideal", action="store_true", help="with no controller, which is quick")
    options = parser.parse_args()
    for part in options.only:
        REPORTS[part](options)
