"""A differential-drive robot with noisy odometry, localisation, lidar and IMU."""

import cmath
import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Floats, Points
from gvf_nexting.planning.driving.footprint import Footprint
from gvf_nexting.planning.driving.geometry import IDENTITY, Pose
from gvf_nexting.planning.driving.scan import Scan
from gvf_nexting.sim.world import Contact, World

GRAVITY = 9.81
FULL_DRIFT_SPEED = 0.1  # m/s; drift comes from rolling wheels, so a parked robot stays put


@dataclass(frozen=True)
class Body:
    """The drive and its own sensors. Each noise is a standard deviation."""

    radius: float = 0.2
    footprint: str = ""  # a polygon, as in PlannerSettings, in place of the circle
    motor_lag: float = 0.08  # seconds for the wheels to close 63% of a change in the command
    odometry_bias: float = 0.01  # of the distance, of the turn, and in rad/m; drawn once
    speed_noise: float = 0.005  # m/s
    turn_noise: float = 0.01  # rad/s
    wheel_slip: bool = False  # odometry counts wheel turns, so it misses drift and stalls
    localisation_period: float = 1.0
    position_noise: float = 0.01  # m, of each localisation
    heading_noise: float = 0.005  # rad
    gyro_noise: float = 0.005  # rad/s
    accelerometer_noise: float = 0.03  # m/s²


@dataclass(frozen=True)
class Lidar:
    beams: int = 360
    field_of_view: float = math.tau
    range_min: float = 0.1
    range_max: float = 8.0
    noise: float = 0.01  # m
    dropout: float = 0.02  # the share of beams that come back as NaN
    mount: Pose = IDENTITY
    upside_down: bool = False


class Inertial(NamedTuple):
    angular_velocity: tuple[float, float, float]
    linear_acceleration: tuple[float, float, float]


class Robot:
    """`pose` is the truth. `odometry` drifts from it; `correction` (odom in map) undoes that."""

    def __init__(
        self,
        world: World,
        pose: Pose,
        seed: int = 0,
        body: Body | None = None,
        lidar: Lidar | None = None,
    ) -> None:
        self.world, self.body, self.lidar = world, body or Body(), lidar or Lidar()
        self.pose = self.odometry = Pose(*pose)
        self.correction = IDENTITY
        self.time = self.speed = self.turn_rate = 0.0  # the last two as odometry measures them
        self.contact = Contact.NONE
        self.contacts: Counter[Contact] = Counter()  # separate touches so far
        text = self.body.footprint
        shape = Footprint.parse(text) if text else Footprint.circle(self.body.radius)
        self._outline, self._padding = shape.outline(0.01), shape.padding
        self._bumped = False
        # A stream per sensor, so that reading one doesn't change another's noise.
        self._drive_noise, self._lidar_noise, self._imu_noise = (
            np.random.default_rng([seed, stream]) for stream in range(3)
        )
        self._biases = self._drive_noise.normal(0.0, self.body.odometry_bias, 3).tolist()
        self._wheel_speed = self._wheel_turn_rate = self._ground_speed = self._acceleration = 0.0
        self._localised = 0.0
        self._angle_step = self.lidar.field_of_view / self.lidar.beams
        angles = np.arange(self.lidar.beams) * self._angle_step - self.lidar.field_of_view / 2
        handedness = -1.0 if self.lidar.upside_down else 1.0
        self._beams = np.column_stack([np.cos(angles), handedness * np.sin(angles)])

    def step(self, speed: float, turn_rate: float, dt: float) -> None:
        """Follow a command for `dt` seconds. Anything solid stops the robot; people do not."""
        response = dt / (dt + self.body.motor_lag)
        self._wheel_speed += response * (speed - self._wheel_speed)
        self._wheel_turn_rate += response * (turn_rate - self._wheel_turn_rate)
        forward, sideways = self._move(dt)
        self._acceleration, self._ground_speed = (forward - self._ground_speed) / dt, forward
        if self.body.wheel_slip:
            forward, sideways = self._wheel_speed, 0.0
        self._measure(forward, sideways, dt)
        self.time += dt
        bumped = bool((self.gaps_to_people() < 0).any())
        if bumped and not self._bumped:
            self.contacts[Contact.PERSON] += 1
        self._bumped = bumped
        if self.time - self._localised >= self.body.localisation_period:
            self._localise()

    def carry_to(self, pose: Pose) -> None:
        """Put the robot elsewhere. Odometry doesn't notice; the next localisation does."""
        self.pose = Pose(*pose)

    def touches(self, pose: Pose) -> Contact:
        """What the robot would overlap at this pose."""
        return self.world.contact(self._outline_at(pose), self._padding)

    def gaps_to_people(self) -> Floats:
        """Metres from the robot's outline to each person's; NaN for those who are away."""
        crowd = self.world.crowd
        if crowd is None:
            return np.empty(0)
        distances = abs(crowd.at(self.time)[:, None] - self._outline_at(self.pose))
        return np.asarray(distances.min(axis=1) - self._padding - crowd.radius)

    def scan(self) -> Scan:
        lidar, sensor = self.lidar, self.pose.compose(self.lidar.mount)
        ranges = self.world.ranges(sensor, self._beams, lidar.range_max, self.time)
        ranges += self._lidar_noise.normal(0.0, lidar.noise, lidar.beams)
        ranges[ranges < lidar.range_min] = -np.inf  # REP 117
        ranges[self._lidar_noise.random(lidar.beams) < lidar.dropout] = np.nan
        return Scan(
            ranges,
            -lidar.field_of_view / 2,
            self._angle_step,
            lidar.range_min,
            lidar.range_max,
            lidar.mount,
            lidar.upside_down,
        )

    def imu(self) -> Inertial:
        roll, pitch, yaw = self._imu_noise.normal(0.0, self.body.gyro_noise, 3).tolist()
        x, y, z = self._imu_noise.normal(0.0, self.body.accelerometer_noise, 3).tolist()
        centripetal = self._ground_speed * self._wheel_turn_rate
        return Inertial(
            (roll, pitch, yaw + self._wheel_turn_rate),
            (x + self._acceleration, y + centripetal, z + GRAVITY),
        )

    def _outline_at(self, pose: Pose) -> Points:
        return pose.position + self._outline * cmath.rect(1.0, pose.yaw)

    def _move(self, dt: float) -> tuple[float, float]:
        """Advance the true pose, and return the velocity made good: forward and to the left."""
        x, y, yaw = self.pose
        cos, sin = math.cos(yaw), math.sin(yaw)
        drift_x, drift_y = self.world.drift(x, y)
        rolling = min(abs(self._wheel_speed) / FULL_DRIFT_SPEED, 1.0)
        forward = self._wheel_speed * self.world.speed_factor(x, y)
        forward += rolling * (cos * drift_x + sin * drift_y)
        sideways = rolling * (cos * drift_y - sin * drift_x)
        ahead = _advance(self.pose, forward, sideways, self._wheel_turn_rate, dt)
        contact = self.touches(ahead)
        if contact and contact != self.contact:
            self.contacts[contact] += 1
        self.contact = contact
        if contact:  # it may still be able to turn
            ahead = Pose(x, y, ahead.yaw)
            if self.touches(ahead) and not self.touches(self.pose):
                ahead, self._wheel_turn_rate = self.pose, 0.0
        self.pose = ahead
        return (0.0, 0.0) if contact else (forward, sideways)

    def _measure(self, forward: float, sideways: float, dt: float) -> None:
        stretch, overturn, veer = self._biases
        self.speed = forward * (1 + stretch)
        self.turn_rate = self._wheel_turn_rate * (1 + overturn) + forward * veer
        if abs(self._wheel_speed) + abs(self._wheel_turn_rate) > 1e-3:  # still encoders are quiet
            self.speed += self.body.speed_noise * self._drive_noise.standard_normal()
            self.turn_rate += self.body.turn_noise * self._drive_noise.standard_normal()
        self.odometry = _advance(self.odometry, self.speed, sideways, self.turn_rate, dt)

    def _localise(self) -> None:
        spread = [self.body.position_noise, self.body.position_noise, self.body.heading_noise]
        error = Pose(*self._drive_noise.normal(0.0, spread).tolist())
        self.correction = self.pose.compose(error).compose(self.odometry.inverse())
        self._localised = self.time


def _advance(pose: Pose, forward: float, sideways: float, turn_rate: float, dt: float) -> Pose:
    """Move along the heading that the robot has halfway through the step."""
    heading = pose.yaw + turn_rate * dt / 2
    cos, sin = math.cos(heading), math.sin(heading)
    return Pose(
        pose.x + (cos * forward - sin * sideways) * dt,
        pose.y + (sin * forward + cos * sideways) * dt,
        math.remainder(pose.yaw + turn_rate * dt, math.tau),
    )
