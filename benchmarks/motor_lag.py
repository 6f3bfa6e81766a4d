"""Whether `what_if` knows where the robot will be better than the look-ahead's fixed lag does.

    python benchmarks/motor_lag.py

Both are told the commands of simulated crossings, and forecast the distance driven and the turn.
"""

from dataclasses import replace

import numpy as np
from people import BODY, LENGTH, set_off

from gvf_nexting import Forecaster
from gvf_nexting.planning.driving.perception.commands import MOTOR_LAG
from gvf_nexting.sim.people import Crowd
from gvf_nexting.sim.robot import Robot
from gvf_nexting.sim.world import Box, SlowPatch, World

RATE, STEPS, TRIPS = 20, 20, 3  # forecasts are for one second ahead
ROBOTS = {  # the delay, the wheels' time constant, and the share of its speed that it makes
    "0.1 s late": (0.1, 0.0, 1.0),
    "0.2 s late in all": (0.1, 0.1, 1.0),
    "0.4 s late in all": (0.2, 0.2, 1.0),
    "slipping by a fifth": (0.1, 0.0, 0.8),
}


def recorded_commands():
    crowd, commands = Crowd.crossing(0j, LENGTH, 8, 200.0, 0), []
    for trip in range(TRIPS):
        rig = set_off(crowd, 0j, 0.0, 40.0 * trip)
        while rig.navigator.active:
            rig.step()
            commands.append(tuple(rig.commands[-1]))
    return np.array(commands)


def delayed(commands, seconds):
    return np.pad(commands, ((round(seconds * RATE), 0), (0, 0)))[: len(commands)]


def errors(commands, delay, motor_lag, grip):
    """Root mean squares of the distance and the turn: with the fixed lag, and with `what_if`."""
    world = World(np.zeros((4, 4)), 100.0)
    world.add(SlowPatch(Box(0, 0, 400, 400), grip))
    robot = Robot(world, (200.0, 200.0, 0.0), body=replace(BODY, motor_lag=motor_lag))
    velocities = []
    for command in delayed(commands, delay):
        robot.step(*command, 1 / RATE)
        velocities.append((robot.speed, robot.turn_rate))
    velocities, fixed, misses = np.array(velocities), delayed(commands, MOTOR_LAG), []
    horizons = np.arange(1, STEPS + 1) / RATE
    forecaster = Forecaster(["v", "w"], RATE, [1.0], inputs=["cmd_v", "cmd_w"])
    for now in range(1, len(commands) - STEPS):
        forecaster.step([*velocities[now - 1], *commands[now]])
        ahead = slice(now, now + STEPS)
        if now > len(commands) / TRIPS:  # the first trip is for learning alone
            learned = forecaster.what_if(commands[now + 1 : now + STEPS + 1], horizons)[:, :2]
            misses.append([(f - velocities[ahead]).mean(axis=0) for f in (fixed[ahead], learned)])
    return np.sqrt(np.mean(np.square(misses), axis=0))


def main():
    commands = recorded_commands()
    print("| robot | fixed lag, cm | `what_if`, cm | fixed lag, rad | `what_if`, rad |")
    print("|---|---|---|---|---|")
    for name, robot in ROBOTS.items():
        distances, turns = errors(commands, *robot).T
        cells = [*(f"{100 * x:.1f}" for x in distances), *(f"{x:.3f}" for x in turns)]
        print(f"| {name} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
