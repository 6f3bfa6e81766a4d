import math

import numpy as np
import pytest

from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.sim.robot import Body, Lidar, Robot
from gvf_nexting.sim.world import Barrier, Box, Contact, Disc, Drift, Obstacle, SlowPatch, World

START = Pose(1.0, 3.0, 0.0)
BAND = Box(3.0, 0.0, 3.5, 6.0)
EXACT = {"noise": 0.0, "dropout": 0.0}


def hall(*features):
    world = World(np.zeros((120, 200)), 0.05)
    for feature in features:
        world.add(feature)
    return world


def drive(robot, seconds, speed=0.5, turn_rate=0.0):
    for _ in range(round(seconds / 0.02)):
        robot.step(speed, turn_rate, 0.02)
    return robot


def cluttered(seed):
    """A rotated random world, a point in it, and its solid cells' corners in the grid's frame."""
    random = np.random.default_rng(seed)
    occupied = random.random((30, 40)) < 0.03
    world = World(occupied, 0.1, Pose(*random.uniform(-3, 3, 3)))
    corners = (np.argwhere(np.pad(occupied, 1, constant_values=True))[:, ::-1] - 1) * 0.1
    return world, Pose(*random.uniform(0.5, 2.5, 3)), corners


@pytest.mark.parametrize("seed", range(10))
def test_rays_match_intersections_with_every_cell(seed):
    world, sensor, corners = cluttered(seed)
    angles = np.linspace(0, 6, 50)
    rays = np.column_stack([np.cos(angles + sensor.yaw), np.sin(angles + sensor.yaw)])
    sides = np.stack([corners, corners + 0.1])[:, :, None] - np.array(sensor[:2])
    enter, leave = (sides / rays).min(0).max(-1), (sides / rays).max(0).min(-1)
    expected = np.where((enter <= leave) & (leave > 0), enter.clip(0), np.inf).min(0)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    ranges = world.ranges(world.origin.compose(sensor), directions, 2.0)
    np.testing.assert_allclose(ranges, np.where(expected <= 2.0, expected, np.inf), atol=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_contact_begins_at_the_nearest_cell(seed):
    world, point, corners = cluttered(seed)
    gap = np.hypot(*(np.clip(point[:2], corners, corners + 0.1) - point[:2]).T).min()
    x, y, _ = world.origin.compose(point)
    assert world.contact(np.array([complex(x, y)]), gap + 1e-6) == Contact.VISIBLE
    assert gap == 0 or world.contact(np.array([complex(x, y)]), gap - 1e-6) == Contact.NONE


def test_areas_are_in_the_frame_of_the_map():
    world = World(np.zeros((10, 10)), 1.0, Pose(20.0, 0.0, math.pi / 2))
    assert np.argwhere(world.cells(Disc(17.5, 6.5, 0.1))).tolist() == [[2, 6]]


@pytest.mark.parametrize(
    ("feature", "contact", "ahead"),
    [(Obstacle(BAND), Contact.VISIBLE, 0.2), (Barrier(BAND), Contact.HIDDEN, 7.2)],
)
def test_solid_things_stop_the_robot_until_they_are_removed(feature, contact, ahead):
    robot = drive(Robot(hall(feature), START, lidar=Lidar(**EXACT)), 6)
    assert robot.pose.x == pytest.approx(2.8, abs=0.011)
    assert robot.contacts == {contact: 1}
    assert robot.scan().ranges[180] == pytest.approx(ahead, abs=0.011)
    assert not robot.world.occupied.any()
    robot.world.remove(feature)
    assert drive(robot, 3).pose.x > 4


def test_a_slow_patch_costs_distance():
    free, slowed = (drive(Robot(hall(*f), START), 12) for f in ([], [SlowPatch(BAND, 0.25)]))
    assert free.pose.x - slowed.pose.x == pytest.approx(1.5, abs=0.04)


@pytest.mark.parametrize(("wheel_slip", "measured"), [(False, 0.1), (True, 0.0)])
def test_drift_moves_a_driving_robot_sideways(wheel_slip, measured):
    body = Body(wheel_slip=wheel_slip, odometry_bias=0.0, turn_noise=0.0)
    robot = drive(Robot(hall(Drift(BAND, (0.0, 0.1))), START, body=body), 8)
    assert robot.pose.y - START.y == pytest.approx(0.1, abs=0.005)
    assert robot.odometry.y - START.y == pytest.approx(measured, abs=0.005)


def test_odometry_drifts_and_the_correction_undoes_it():
    robot = drive(Robot(hall(), Pose(5.0, 1.0, 0.0), body=Body(odometry_bias=0.05)), 60, 0.5, 0.25)
    assert math.dist(robot.odometry[:2], robot.pose[:2]) > 0.1
    assert math.dist(robot.correction.compose(robot.odometry)[:2], robot.pose[:2]) < 0.06


@pytest.mark.parametrize(
    ("lidar", "beam", "distance"),
    [
        (Lidar(**EXACT), 270, 1.0),
        (Lidar(**EXACT, upside_down=True), 90, 1.0),
        (Lidar(**EXACT, mount=Pose(0.0, 0.1, math.pi)), 90, 0.9),
    ],
)
def test_the_lidar_sees_from_its_mount(lidar, beam, distance):
    robot = Robot(hall(), Pose(5.0, 5.0, 0.0), lidar=lidar)
    assert robot.scan().ranges[beam] == pytest.approx(distance)


def test_the_imu_feels_a_turn():
    rates, accelerations = drive(Robot(hall(), Pose(5.0, 1.0, 0.0)), 2, 0.5, 1.0).imu()
    assert rates == pytest.approx((0, 0, 1), abs=0.03)
    assert accelerations == pytest.approx((0, 0.5, 9.81), abs=0.15)


def test_seeds_repeat():
    first, again, other = (drive(Robot(hall(), START, seed), 2) for seed in (1, 1, 2))
    assert first.odometry == again.odometry != other.odometry
    np.testing.assert_array_equal(first.scan().ranges, again.scan().ranges)
