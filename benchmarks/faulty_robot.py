"""A simulated robot whose senses go wrong, in closed loop with a Navigator."""

import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from gvf_nexting.planning.driving.geometry import Pose


@dataclass(frozen=True)
class Faults:
    onset: float = 0.0  # seconds into the trip at which blindness and lateness begin
    blind: tuple[float, float] = (0.0, 0.0)  # a sector's middle and width, in radians from ahead
    silence: float = math.nan  # what a blind or lost beam reads
    open_is_silent: bool = False  # open space reads the same, as on a TurtleBot3
    odometry_delay: float = 0.0
    scan_delay: float = 0.0
    command_delay: float = 0.0  # from the navigator to the wheels
    stamped: bool = False  # whether the navigator is told how late the readings are
    jump: tuple[float, float, Pose] | None = None  # from when, until when, and the pose's error
    reset: float = math.inf  # when the odometry starts again from zero


class Rig:
    """`step` is one period of control. The wheels brake no harder than `braking`."""

    def __init__(self, navigator, robot, faults=None, scan_rate=5.0, braking=math.inf):
        self.navigator, self.robot, self.faults = navigator, robot, faults or Faults()
        self.period, self.braking = 1 / navigator.settings.control_rate, braking
        self.ticks_per_scan, self.ticks = round(1 / (scan_rate * self.period)), 0
        self.odometry, self.scans, self.speed = deque(), deque(), 0.0
        self.commands = deque([(0.0, 0.0)] * round(self.faults.command_delay / self.period))
        self.statuses = set()

    def drive(self, goal, limit=300.0):
        """Make a trip, and return how it ended."""
        end = self.robot.time + limit
        self.navigator.set_goal(self.robot.time, *goal)
        while self.navigator.active and self.robot.time < end:
            self.step()
        status = self.navigator.status
        self.navigator.cancel()
        return status

    def step(self):
        now, faults = self.robot.time, self.faults
        self.odometry.append((now, self._odometry()))
        if self.ticks % self.ticks_per_scan == 0:
            self.scans.append((now, self._scan()))
        for age, poses in self._due(self.odometry, faults.odometry_delay):
            self.navigator.set_odometry(now, *poses, age=age)
        for age, scan in self._due(self.scans, faults.scan_delay):
            self.navigator.set_scan(now, scan, age=age)
        self.commands.append(self.navigator.command(now) or (0.0, 0.0))
        speed, turn_rate = self.commands.popleft()
        self.navigator.work()
        self.speed = max(speed, self.speed - self.braking * self.period)
        self.robot.step(self.speed, turn_rate, self.period)
        self.statuses.add(self.navigator.status)
        self.ticks += 1

    def _due(self, queue, delay):
        now = self.robot.time
        while queue and now - queue[0][0] >= delay * (now >= self.faults.onset) - 1e-6:
            taken, reading = queue.popleft()
            yield (now - taken) * self.faults.stamped, reading

    def _odometry(self):
        robot, jump = self.robot, self.faults.jump
        if robot.time >= self.faults.reset:
            self.faults = replace(self.faults, reset=math.inf)
            robot.correction = robot.correction.compose(robot.odometry)
            robot.odometry = Pose(0.0, 0.0, 0.0)
        if jump and jump[0] <= robot.time < jump[1]:
            wrong = robot.correction.compose(robot.odometry).compose(jump[2])
            return robot.odometry, wrong.compose(robot.odometry.inverse())
        return robot.odometry, robot.correction

    def _scan(self):
        scan, faults = self.robot.scan(), self.faults
        ranges = np.array(scan.ranges)
        silent = np.isnan(ranges) | (faults.open_is_silent & (ranges == np.inf))
        if self.robot.time >= faults.onset:
            angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
            bearings = scan.mount.yaw + (-angles if scan.upside_down else angles)
            middle, width = faults.blind
            silent |= np.abs(np.angle(np.exp(1j * (bearings - middle)))) < width / 2
        return replace(scan, ranges=np.where(silent, faults.silence, ranges))
