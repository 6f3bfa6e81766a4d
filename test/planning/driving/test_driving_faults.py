"""Senses that mislead: blind lidars, slip, late readings and wrong poses."""

import math
from dataclasses import replace

import numpy as np
import pytest
import safety
from driving_rig import EAST, NEAR_DOOR, TWO_DOORS, WEST, room, setup, used_near_door
from faulty_robot import Faults, Rig

from gvf_nexting import Pose
from gvf_nexting.planning.driving.perception.scan_matching import match, patches
from gvf_nexting.planning.driving.status import BLIND, State
from gvf_nexting.sim.robot import Body, Lidar, Robot
from gvf_nexting.sim.trips import drive
from gvf_nexting.sim.world import Box, Drift, Obstacle

CRATE = Obstacle(Box(3.0, 1.2, 3.4, 1.8))
SHORT = Lidar(range_max=3.5)
MIDDLE, BEYOND = Pose(5.0, 8.0, 0.0), Pose(11.0, 8.0, 0.0)  # of a hall


def hall():
    return room(width=16.0, height=16.0)


def rig_of(world, *features, faults=None, **options):
    return Rig(*setup(world, *features, **options), faults, braking=1.0)


def arrives(rig, goal=EAST):
    status = rig.drive(goal)
    assert not rig.robot.contacts
    return status.state is State.ARRIVED and rig.robot.pose.distance(goal) < 0.2


def altered(rig, change):
    scan = rig.robot.scan
    rig.robot.scan = lambda: change(scan())
    return rig


@pytest.mark.parametrize("degrees", [80, 180, 359])
@pytest.mark.parametrize(("silence", "onset"), [(math.nan, 0.0), (0.0, 2.0)])
@pytest.mark.parametrize(("use_map", "open_is_silent"), [(True, 0), (True, 1), (False, 1)])
def test_a_blind_lidar_stops_it_and_says_so(degrees, silence, onset, use_map, open_is_silent):
    faults = Faults(onset, (0.0, math.radians(degrees)), silence, bool(open_is_silent))
    rig = rig_of(room(), CRATE, faults=faults, use_map=use_map, lidar=SHORT)
    assert not arrives(rig)
    assert "blind" in rig.navigator.status.reason
    assert rig.robot.pose.x < 1.8


def test_blindness_is_found_where_the_blind_beams_had_nothing_to_hit():
    faults = Faults(blind=(0.0, 1.4), open_is_silent=True)
    crate, start = Obstacle(Box(3.0, 7.7, 3.4, 8.3)), MIDDLE._replace(x=1.0)
    rig = rig_of(hall(), crate, faults=faults, lidar=SHORT, start=start)
    assert not arrives(rig, BEYOND)
    assert "blind" in rig.navigator.status.reason


def test_it_drives_on_when_the_lidar_sees_again():
    rig = rig_of(room(), CRATE, faults=Faults(blind=(0.0, 1.4)))
    rig.navigator.set_goal(0.0, *EAST)
    for _ in range(200):
        rig.step()
    assert BLIND in rig.statuses
    rig.faults = Faults()
    assert arrives(rig)


@pytest.mark.parametrize("silence", [math.nan, 0.0])
@pytest.mark.parametrize(("x", "use_map"), [(1.0, True), (1.0, False), (5.0, True)])
def test_a_lidar_that_reports_open_space_by_silence_crosses_a_hall(silence, x, use_map):
    faults, start = Faults(silence=silence, open_is_silent=True), MIDDLE._replace(x=x)
    crate = Obstacle(Box(9.0, 7.7, 9.4, 8.3))
    rig = rig_of(hall(), crate, faults=faults, lidar=SHORT, start=start, use_map=use_map)
    assert arrives(rig, BEYOND)


@pytest.mark.parametrize(("speed", "trips"), [(0.22, 1), (1.5, 6)])  # fast trips vary by 5%
def test_beams_lost_at_random_cost_next_to_no_time(speed, trips):
    def seconds(lidar):
        rigs = [rig_of(room(), CRATE, max_speed=speed, lidar=lidar, seed=s) for s in range(trips)]
        assert all(map(arrives, rigs))
        return sum(rig.robot.time for rig in rigs)

    assert seconds(Lidar(dropout=0.2)) < 1.03 * seconds(Lidar(dropout=0.0))


def test_with_no_map_infinity_means_free():
    rig = rig_of(hall(), lidar=SHORT, start=MIDDLE, use_map=False)
    assert not len(rig.robot.scan().returns)
    assert arrives(rig, BEYOND)


@pytest.mark.parametrize("reading", [0.15, -math.inf])
@pytest.mark.parametrize("bearings", [(45, 135, 225, 315), (180, 60, 300)])
def test_its_own_posts_are_ignored(reading, bearings):
    def with_posts(scan):
        scan.ranges[np.add.outer(bearings, range(-3, 4))] = reading
        return scan

    assert arrives(altered(rig_of(room(), CRATE), with_posts))


def test_a_pole_inside_the_footprint_is_not_taken_for_a_post():
    rig = rig_of(room(), Obstacle(Box(1.15, 1.5, 1.2, 1.55)), body=Body(radius=0.12))
    rig.drive(EAST)
    assert not rig.robot.contacts


def test_a_seam_straight_ahead_between_the_last_beam_and_the_first_does_not_stop_it():
    def as_on_a_turtlebot(scan):
        return replace(scan, ranges=np.roll(scan.ranges, 180)[4:-2], angle_min=math.radians(4))

    assert arrives(altered(rig_of(room(), CRATE), as_on_a_turtlebot))


@pytest.mark.parametrize("range_max", [0.0, math.nan, math.inf])
def test_with_no_range_max_the_finite_ranges_count(range_max):
    assert arrives(altered(rig_of(room(), CRATE), lambda s: replace(s, range_max=range_max)))


@pytest.mark.parametrize("push", [0.15, -0.3])
@pytest.mark.parametrize("speed", [0.22, 0.6, 1.5])
@pytest.mark.parametrize("localised", [1.0, math.inf])
def test_a_drift_that_the_wheels_miss_is_countered_or_named(push, speed, localised):
    drift, body = Drift(Box(3, 0, 9, 3), (0.0, push)), Body(wheel_slip=True)
    body, start = replace(body, localisation_period=localised, odometry_bias=0), Pose(1, 1.1, 0)
    rig = rig_of(room(width=12, height=2.2), drift, start=start, body=body, max_speed=speed)
    assert arrives(rig, Pose(11.0, 1.1, 0.0)) == (speed > abs(push))
    assert speed > abs(push) or "drift" in rig.navigator.status.reason


@pytest.mark.parametrize("seed", range(5))
def test_matching_scans_finds_the_true_motion(seed):
    rng = np.random.default_rng(seed)
    robot = Robot(room(*TWO_DOORS), Pose(2.0, 3.0, rng.uniform(-3, 3)), seed)
    before, motion = patches(robot.scan()), Pose(*rng.uniform(-0.1, 0.1, 3))
    robot.carry_to(robot.pose.compose(motion))
    found = match(before, patches(robot.scan()), Pose(0.0, 0.0, 0.0))
    assert found.moved == pytest.approx(motion, abs=0.005)


def test_a_bare_corridor_shows_motion_across_it_and_not_along_it():
    robot = Robot(room(width=30, height=2.2), Pose(15.0, 1.1, 0.0))
    before = patches(robot.scan())
    robot.carry_to(Pose(15.2, 1.15, 0.0))
    found = match(before, patches(robot.scan()), Pose(0.1, 0.0, 0.0))
    assert found.moved == pytest.approx((0.1, 0.05, 0.0), abs=0.005)
    assert not found.shows_progress


@pytest.mark.parametrize("stamped", [True, False])
@pytest.mark.parametrize("speed", [0.22, 1.0])
@pytest.mark.parametrize("delays", [(0.5, 0.5), (0.0, 0.5), (0.4, 0.0), (0.9, 0.9)])
def test_late_senses_are_made_up_for_or_named(delays, speed, stamped):
    faults = Faults(odometry_delay=delays[0], scan_delay=delays[1], stamped=stamped)
    rig = rig_of(room(*TWO_DOORS), CRATE, faults=faults, max_speed=speed)
    assert arrives(rig) == (max(delays) <= 0.5)
    assert max(delays) <= 0.5 or "late" in rig.navigator.status.reason
    assert not rig.navigator.hindrances().doors()  # no barrier was learned


@pytest.mark.parametrize("start", [0.0, 3.0])
@pytest.mark.parametrize("error", [(0, -1.45), (0, -5), (5.5, 0), (0, 3.5)], ids=str)
def test_a_pose_that_is_wrong_for_a_moment_is_waited_out(start, error):
    """It lands in a wall, off the map, on the goal, and in a closed room."""
    faults = Faults(jump=(start + 0.05, start + 0.55, Pose(*error, 0.0)))
    assert arrives(rig_of(room(Box(0, 4.0, 8, 4.1)), faults=faults))


def test_a_pose_that_stays_in_a_wall_ends_the_goal_with_that_reason():
    rig = rig_of(room(), faults=Faults(jump=(0.0, math.inf, Pose(0.0, -1.45, 0.0))))
    assert "badly localised" in rig.drive(EAST).reason
    assert rig.robot.time >= rig.navigator.settings.patience


def test_a_door_that_was_seen_shut_is_tried_again_though_it_is_out_of_sight():
    door, world = Obstacle(NEAR_DOOR), room(*TWO_DOORS[:1], Box(3.9, 2.0, 4.1, 7.5), height=9.0)
    navigator, robot = setup(world, door, max_speed=0.5, lidar=Lidar(range_max=1.2))
    assert not used_near_door(drive(navigator, robot, EAST))
    world.remove(door)
    assert any(used_near_door(drive(navigator, robot, goal)) for goal in [WEST, EAST] * 4)


@pytest.mark.parametrize("index", range(16))
def test_mixed_faults_end_in_arrival_or_their_true_cause(index):
    kinds = safety.kinds_of(index, seed=5)
    assert safety.verdict(*safety.trip([5, index], kinds), kinds) in ("arrived", "named")
