"""Simulated machines to ask questions about. Each returns a Case."""

from typing import NamedTuple

import numpy as np

from gvf_nexting import Question
from gvf_nexting.sim.demo_world import DEMO_START, demo_world
from gvf_nexting.sim.robot import Lidar, Robot
from gvf_nexting.sim.world import World
from gvf_nexting.stream.signals.scans import SECTORS, nearest_ranges


class Case(NamedTuple):
    columns: list[str]
    rate: float
    rows: np.ndarray
    question: Question
    formula: np.ndarray  # seconds, as the gap over the speed; NaN where it is not moving forward


def room(width, height, n_boxes=0, seed=0):
    rng, occupied = np.random.default_rng(seed), np.ones((20 * height, 20 * width), bool)
    occupied[2:-2, 2:-2] = False
    for row, column in rng.integers(40, np.array(occupied.shape) - 10, (n_boxes, 2)):
        occupied[row : row + 14, column : column + 14] = True
    return World(occupied, 0.05)


def wanderer(world=None, rate=20, speeds=(0.1, 0.5), every=3.0, curve=0.3, **options):
    """It takes a new speed and turn about `every` so many seconds, and turns away at walls."""
    seed, limit = options.get("seed", 0), options.get("limit", 0.3)
    rng, rows = np.random.default_rng(seed), []
    lidar = Lidar(beams=72, noise=options.get("noise", 0.01))
    robot = Robot(world or demo_world(), DEMO_START, seed, lidar=lidar)
    command, turning, ranges = (speeds[1], 0.0), 0.0, []
    for t in range(round(60 * options.get("minutes", 30) * rate)):
        robot.step(*command, 1 / rate)
        if is_fresh := t % options.get("scan_every", 1) == 0:
            ranges = nearest_ranges(-np.pi, np.pi / 36, 0.1, 8.0, robot.scan().ranges)
        if turning > 0:
            turning -= 1 / rate
            if turning <= 0:
                command = rng.uniform(*speeds), 0.0
        elif ranges[0] < limit or robot.contact:
            command, turning = (0.0, rng.choice([-1.5, 1.5])), rng.uniform(0.8, 2.0)
        elif rng.random() < 1 / (every * rate):
            command = rng.uniform(*speeds), rng.uniform(-curve, curve)
        seen = ranges if is_fresh else [np.nan] * len(SECTORS)
        rows.append([*seen, robot.speed, robot.turn_rate, *command, ranges[0]])
    rows = np.array(rows)
    speed = np.where(rows[:, 8] > 0.05, rows[:, 8], np.nan)
    columns = [*SECTORS, "speed", "turn", "cmd_speed", "cmd_turn"]
    question = Question(until="front", below=limit)
    return Case(columns, rate, rows[:, :-1], question, np.maximum(rows[:, -1] - limit, 0) / speed)


def cart(rate=20, every=3.0, noise=0.01, minutes=30, seed=0):
    """It runs into one wall after another, which only its bumper reports."""
    rng, rows = np.random.default_rng(seed), []
    distance, speed, command = 2.0, 0.0, 0.5
    for _ in range(round(60 * minutes * rate)):
        speed += (command - speed) / max(1, 0.2 * rate)
        distance -= speed / rate
        if rng.random() < 1 / (every * rate):
            command = rng.uniform(0.15, 1.0)
        rows.append([distance + rng.normal(0, noise), speed, command, distance <= 0])
        if distance <= 0:
            distance = rng.uniform(1, 4)
    rows, question = np.array(rows), Question(until="bumper", above=0.5)
    formula = np.maximum(rows[:, 0], 0) / rows[:, 1]
    return Case(["range", "speed", "command", "bumper"], rate, rows, question, formula)


def joint(rate=50, minutes=30, seed=0):
    """It is jogged at random, and turns back at a limit on either side."""
    rng, rows, angle, speed, command = np.random.default_rng(seed), [], 0.0, 0.0, 0.5
    for _ in range(round(60 * minutes * rate)):
        if rng.random() < 0.3 / rate or (abs(angle) > 1 and angle * command > 0):
            side = -np.sign(angle) if abs(angle) > 1 else rng.choice([-1, 1])
            command = side * rng.uniform(0.2, 1.0)
        speed += (command - speed) / (0.1 * rate)
        angle += speed / rate
        rows.append([round(angle, 3), speed + rng.normal(0, 0.01)])
    angles, speeds = (rows := np.array(rows)).T
    formula = np.maximum((np.sign(speeds) - angles) / speeds, 0)
    question = Question(until="angle", above=1.0, below=-1.0, time_scale=5.0)
    return Case(["angle", "speed"], rate, rows, question, formula)


def tank(rate=1, minutes=600, seed=0):
    """It fills at a wandering rate, and is emptied when it is full."""
    rng, rows, level, flow = np.random.default_rng(seed), [], 0.0, 0.0
    for _ in range(round(60 * minutes * rate)):
        flow += -flow / 60 + rng.normal(0, 0.1)
        level = rng.uniform(0, 40) if level > 93 else level + np.exp(flow)
        rows.append([level + rng.normal(0, 0.2), np.exp(flow)])
    rows, question = np.array(rows), Question(until="level", above=90.0, time_scale=300.0)
    return Case(
        ["level", "flow"], rate, rows, question, np.maximum(90 - rows[:, 0], 0) / rows[:, 1]
    )


def only(case, *columns):
    picked = [case.columns.index(name) for name in columns]
    return case._replace(columns=list(columns), rows=case.rows[:, picked])


TUNED = {
    "two rooms": wanderer,
    "empty room, straight runs": lambda: wanderer(room(5, 4), every=5.0, curve=0.0, seed=1),
    "hall with boxes, 10 Hz, fast": lambda: wanderer(room(12, 8, 10), 10, (0.3, 1.2), limit=0.6),
    "two rooms, one speed to each wall": lambda: wanderer(every=1e9, seed=5),
    "two rooms, three signals": lambda: only(
        wanderer(every=6.0, curve=0.0, seed=6), "front", "speed", "turn"
    ),
    "noisy front range and speed alone": lambda: only(
        wanderer(room(6, 6, 3), noise=0.04, limit=0.4, seed=3), "front", "speed"
    ),
    "cart with a bumper": cart,
}
HELD_OUT = {
    "corridor, 50 Hz, scans at 5 Hz": lambda: wanderer(room(10, 2), 50, scan_every=10, seed=2),
    "large hall, 15 Hz, wide curves": lambda: wanderer(
        room(14, 10, 6, 1), 15, (0.4, 1.0), 4.0, 0.5, seed=8
    ),
    "noisy, 30 Hz, front and commands": lambda: only(
        wanderer(room(6, 4, 1), 30, noise=0.03, seed=9), "front", "cmd_speed", "cmd_turn"
    ),
    "slow, with long runs": lambda: wanderer(room(7, 5, 2), 10, (0.08, 0.22), 15.0, 0.1, seed=4),
    "joint with two limits": joint,
    "tank, 1 Hz": tank,
}
