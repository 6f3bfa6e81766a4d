"""A robot that is not round."""

import math

import numpy as np
import pytest
from driving_rig import room, run, setup
from matplotlib.path import Path

from gvf_nexting import NextingError, PlannerSettings, Pose, Scan
from gvf_nexting.planning.driving.control.collision_monitor import MOTOR_DELAY, CollisionMonitor
from gvf_nexting.planning.driving.footprint import Footprint, gaps
from gvf_nexting.planning.driving.geometry import IDENTITY, as_complex
from gvf_nexting.sim.robot import Body, Robot
from gvf_nexting.sim.trips import drive
from gvf_nexting.sim.world import Box, Contact

CART = "[[0.45, 0.25], [0.45, -0.25], [-0.45, -0.25], [-0.45, 0.25]]"
LONG_NOSE = "[[0.7, 0.25], [0.7, -0.25], [-0.2, -0.25], [-0.2, 0.25]]"
FORKS = "[[.6, .3], [.6, .2], [.2, .2], [.2, -.2], [.6, -.2], [.6, -.3], [-.3, -.3], [-.3, .3]]"
DOOR = Box(3.9, 0.0, 4.1, 2.55), Box(3.9, 3.45, 4.1, 6.0)  # 0.9 m wide


def cart_in(world, start, footprint=CART, **settings):
    return setup(
        world, start=start, body=Body(footprint=footprint), footprint=footprint, **settings
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[[0.4, 0.2], [0.4, -0.2]", "list of corners"),
        ("0.3", "list of corners"),
        ("[[1, 1, 0], [1, -1, 0], [-1, 0, 0]]", "list of corners"),
        ("[[0.4, 0.2], [0.4, -0.2]]", "2 corners"),
        ("[[450, 250], [450, -250], [-450, 0]]", "in metres"),
        ("[[.nan, 1], [1, -1], [-1, 0]]", "in metres"),
        ("[[0.4, 0.2], [-0.4, -0.2], [0.4, -0.2], [-0.4, 0.2]]", "sides cross"),
        ("[[0, 0], [0.9, 0], [0.9, 0.5], [0, 0.5]]", "surround"),
        ("[[-1, 0], [0.5, 0], [1, 0]]", "surround"),
    ],
)
def test_a_bad_footprint_is_refused_with_the_reason(text, reason):
    with pytest.raises(NextingError, match=f"footprint is .*{reason}"):
        PlannerSettings(footprint=text)


def test_a_footprint_overrides_the_radius_unless_it_is_empty():
    assert PlannerSettings(footprint=CART[:-1] + ", [0.45, 0.25]]").robot_radius == 0.25
    assert PlannerSettings(footprint="[]", robot_radius=0.3).body.radius == 0.3


@pytest.mark.parametrize("text", [CART, FORKS])
def test_gaps_are_the_signed_distances_to_the_outline(text):
    body, points = Footprint.parse(text), np.random.default_rng(0).uniform(-1, 1, (300, 2))
    inside = Path(body.corners.view(float).reshape(-1, 2)).contains_points(points)
    distances = abs(as_complex(points)[:, None] - body.outline(0.001)).min(axis=1)
    found = gaps(body.corners, 0.0, as_complex(points))
    assert found == pytest.approx(np.where(inside, -distances, distances), abs=1e-3)


@pytest.mark.parametrize("text", [CART, LONG_NOSE, FORKS])
def test_braking_from_the_monitors_limits_touches_nothing(text):
    """Checked against a plain step-by-step stop, along an arc and on the spot."""
    rng, settings = np.random.default_rng(0), PlannerSettings(max_speed=1.0, footprint=text)
    outline, limited = Path(settings.body.corners.view(float).reshape(-1, 2)), 0
    for _ in range(40):
        ranges = np.where(rng.random(90) < 0.1, rng.uniform(0.3, 1.2, 90), np.inf)
        ends = np.nan_to_num(ranges, posinf=9) * np.exp(1j * np.arange(90) * math.tau / 90)
        ranges[gaps(settings.body.corners, 0.0, ends) < 0.03] = np.inf
        scan, monitor = Scan(ranges, 0.0, math.tau / 90, 0.05, 9.0), CollisionMonitor(settings)
        monitor.see(0.0, scan, IDENTITY)
        bend, way = rng.uniform(-2, 2), rng.choice([-1.0, 1.0])
        speed = min(monitor.speed_limit(IDENTITY, 0.0, bend, 0.0).speed, 1.0)
        rate = min(monitor.turn_limit(IDENTITY, 0.0, way, 0.0), 2.0)
        limited += 0 < rate < 2.0
        arc = (
            np.linspace(0, speed * MOTOR_DELAY + speed**2 / (2 * settings.max_acceleration)) * bend
        )
        spin = np.linspace(0, rate * MOTOR_DELAY + rate**2 / (2 * settings.max_turn_acceleration))
        poses = [Pose(math.sin(a) / bend, (1 - math.cos(a)) / bend, a) for a in arc]
        for pose in poses + [Pose(0.0, 0.0, way * angle) for angle in spin]:
            assert not outline.contains_points(pose.inverse().apply(scan.returns)).any()
    assert limited


def test_the_simulated_body_is_the_polygon():
    robot = Robot(room(*DOOR), Pose(4.0, 3.0, 0.0), body=Body(footprint=CART))
    for _ in range(40):
        robot.step(0.0, 1.0, 0.05)
    assert robot.contacts[Contact.VISIBLE]
    assert 0.5 < robot.pose.yaw < 1.1


@pytest.mark.parametrize("use_map", [True, False])
@pytest.mark.parametrize(
    ("footprint", "start", "goal", "speed"),
    [
        (CART, Pose(2.0, 3.0, 0.0), Pose(6.0, 3.0, 3.0), 0.22),
        (CART, Pose(3.0, 1.0, 1.5), Pose(5.0, 1.0, -1.5), 0.5),
        (CART, Pose(1.5, 5.0, 3.0), Pose(6.0, 1.0, 0.0), 1.0),
        (LONG_NOSE, Pose(2.8, 1.0, 1.5), Pose(5.2, 5.0, 1.5), 0.5),
    ],
)
def test_a_cart_passes_a_door_that_its_circle_would_not(footprint, start, goal, speed, use_map):
    navigator, robot = cart_in(room(*DOOR), start, footprint, max_speed=speed, use_map=use_map)
    assert drive(navigator, robot, goal, limit=90).arrived
    assert not robot.contacts


def test_a_cart_does_not_turn_round_where_there_is_no_room():
    navigator, robot = cart_in(room(height=1.1), Pose(2.0, 0.55, 0.0))
    result = drive(navigator, robot, Pose(3.0, 0.55, 3.0))
    assert not robot.contacts
    assert "obstacle" in result.status.reason


def test_a_cart_beside_a_wall_draws_away_before_it_turns_round():
    navigator, robot = cart_in(room(), Pose(4.0, 0.5, 0.0), max_speed=0.5)
    assert drive(navigator, robot, Pose(1.5, 1.5, 3.0), limit=60).arrived
    assert not robot.contacts


def test_posts_at_a_carts_corners_are_its_own():
    navigator, robot = cart_in(room(), Pose(2.0, 3.0, 0.0))
    scan = robot.scan

    def with_posts():
        found = scan()
        found.ranges[np.add.outer([28, 152, 208, 332], range(-1, 2))] = 0.46
        return found

    robot.scan = with_posts
    navigator.set_goal(0.0, 4.0, 3.0)
    run(navigator, robot, 25.0)
    assert robot.pose.x > 3.8
