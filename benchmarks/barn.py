"""The BARN worlds: clutter that no map shows, at up to 2 m/s.

    python benchmarks/barn.py DATA [--every 6] [--odometry-error 0.03]

Times are simulated, so the load on the machine changes nothing.
"""

import argparse
import math
from pathlib import Path

import numpy as np
from faulty_robot import Faults, Rig

from gvf_nexting import Navigator, PlannerSettings, Pose
from gvf_nexting.sim.people import Crowd
from gvf_nexting.sim.robot import Body, Lidar, Robot
from gvf_nexting.sim.world import World

FOOTPRINT = "[[0.21, 0.165], [0.21, -0.165], [-0.21, -0.165], [-0.21, 0.165]]"
SETTINGS = PlannerSettings(
    use_map=False,
    footprint=FOOTPRINT,
    max_speed=2.0,
    max_acceleration=2.0,
    max_turn_rate=2.0,
    max_turn_acceleration=4.0,
)
LIDAR = Lidar(beams=720, field_of_view=math.radians(270), range_max=10.0, dropout=0.0)
START, GOAL = Pose(-2.25, 3.0, math.pi / 2), Pose(-2.25, 13.0, 0.0)
DELAY, LIMIT = 0.15, 100.0  # seconds


def run(grid, seed, error, settings=SETTINGS):
    """The seconds taken, or why it did not finish."""
    rows, cols = np.nonzero(grid)
    world = World(np.zeros((60, 60)), 1.0, Pose(-30.0, -30.0, 0.0))
    cylinders = 0.15 * cols - 4.425 + 1j * (0.15 * rows + 0.075)
    world.crowd = Crowd(cylinders[None], radius=0.075)  # exact circles, where cells would be square
    body = Body(
        footprint=FOOTPRINT, motor_lag=0.0, odometry_bias=error, localisation_period=math.inf
    )
    robot, navigator = Robot(world, START, seed, body, LIDAR), Navigator(settings)
    rig, began = Rig(navigator, robot, Faults(command_delay=DELAY), scan_rate=10.0), 0.0
    navigator.set_goal(0.0, GOAL.x, GOAL.y)
    while navigator.active and robot.time - began < LIMIT and not robot.contacts:
        rig.step()
        if robot.pose.distance(START) < 0.1:
            began = robot.time
        if robot.pose.distance(GOAL) < 1.0:
            return robot.time - began
    status = navigator.status
    return "contact" if robot.contacts else f"{status.state.value} {status.reason}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="has worlds/barn/barn.npz")
    parser.add_argument("--every", type=int, default=6, help="6 gives the test worlds")
    parser.add_argument("--odometry-error", type=float, default=0.0)
    options = parser.parse_args()
    worlds, scores = np.load(options.data / "worlds/barn/barn.npz"), []
    for index in range(0, len(worlds["grids"]), options.every):
        result = run(worlds["grids"][index], index, options.odometry_error)
        best = worlds["path_lengths"][index] / SETTINGS.max_speed
        if isinstance(result, str):
            print(f"world {index}: {result}")
        scores.append(
            0.0 if isinstance(result, str) else best / np.clip(result, 2 * best, 8 * best)
        )
    print(f"{np.count_nonzero(scores)} of {len(scores)} finished; score {np.mean(scores):.3f}")


if __name__ == "__main__":
    main()
