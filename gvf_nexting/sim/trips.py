"""A Navigator and a simulated robot in closed loop, with no ROS and as fast as they will go."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Floats
from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.driving.navigator import Navigator
from gvf_nexting.planning.driving.status import STOP, Command, State, Status
from gvf_nexting.sim.robot import Robot

SCAN_RATE = 5.0  # Hz, as on a TurtleBot3


class TripResult(NamedTuple):
    status: Status
    seconds: float
    predicted: float  # seconds, as the navigator said on setting off
    track: Floats  # (n, 2), the robot's true positions

    @property
    def arrived(self) -> bool:
        return self.status.state is State.ARRIVED


def sense(navigator: Navigator, robot: Robot) -> None:
    """Hand over the robot's odometry, and a scan if one is due."""
    navigator.set_odometry(robot.time, robot.odometry, robot.correction)
    rate = navigator.settings.control_rate
    if round(robot.time * rate) % max(round(rate / SCAN_RATE), 1) == 0:
        navigator.set_scan(robot.time, robot.scan())


def ticks(navigator: Navigator, robot: Robot, seconds: float) -> Iterator[Command | None]:
    """Run the loop for this long, yielding each command after the robot has followed it."""
    rate = navigator.settings.control_rate
    for _ in range(round(seconds * rate)):
        sense(navigator, robot)
        command = navigator.command(robot.time)
        navigator.work()
        robot.step(*(command or STOP), 1 / rate)
        yield command


def drive(navigator: Navigator, robot: Robot, goal: Pose, limit: float = 600.0) -> TripResult:
    """Make one trip, which is cancelled if it takes more than `limit` seconds."""
    start, predicted, track = robot.time, math.nan, []
    navigator.set_goal(start, *goal)
    for _ in ticks(navigator, robot, limit):
        track.append(robot.pose[:2])
        if math.isnan(predicted):
            predicted = robot.time - start + navigator.eta
        if not navigator.active:
            break
    navigator.cancel()
    return TripResult(navigator.status, robot.time - start, predicted, np.array(track))
