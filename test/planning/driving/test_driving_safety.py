"""Every rule that stops the robot."""

import math
from dataclasses import replace

import numpy as np
import pytest
from driving_rig import (
    EAST,
    NEAR_DOOR,
    TWO_DOORS,
    WEST,
    cruising,
    room,
    run,
    setup,
    used_near_door,
)

from gvf_nexting.planning.driving.control.collision_monitor import MOTOR_DELAY, CollisionMonitor
from gvf_nexting.planning.driving.geometry import IDENTITY, Pose
from gvf_nexting.planning.driving.scan import Scan
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.driving.status import STOP, State
from gvf_nexting.sim.robot import Body, Lidar
from gvf_nexting.sim.trips import drive, sense, ticks
from gvf_nexting.sim.world import Barrier, Box, Contact, Obstacle, SlowPatch

NOWHERE = Pose(math.nan, 0.0, 0.0)


def feed(navigator, robot, seconds, odometry, scan):
    """Drive on with these functions of the robot in place of its senses. None sends nothing."""
    commands = []
    for _ in range(round(seconds / 0.05)):
        if odometry:
            navigator.set_odometry(robot.time, *odometry(robot))
        if scan:
            navigator.set_scan(robot.time, scan(robot))
        commands.append(navigator.command(robot.time))
        navigator.work()
        robot.step(*(commands[-1] or STOP), 0.05)
    return commands


def good_odometry(robot):
    return robot.odometry, robot.correction


def good_scan(robot):
    return robot.scan()


def scan_of(value):
    return lambda robot: replace(robot.scan(), ranges=np.full(360, value))


@pytest.mark.parametrize(
    ("odometry", "scan", "within", "reason"),
    [
        (None, good_scan, 0.55, "odometry is stale"),
        (lambda robot: (NOWHERE, IDENTITY), good_scan, 0.0, "odometry is not finite"),
        (lambda robot: (robot.odometry, None), good_scan, 0.0, "transform"),
        (lambda robot: (robot.odometry, NOWHERE), good_scan, 0.0, "transform"),
        (good_odometry, None, 0.65, "scan is stale"),
        *((good_odometry, scan_of(x), 0.0, "no usable beam") for x in (math.nan, math.inf, 0, -1)),
        (good_odometry, lambda robot: replace(robot.scan(), ranges=[]), 0.0, "no usable beam"),
        (good_odometry, lambda r: replace(r.scan(), angle_increment=0.0), 0.0, "no usable beam"),
        (good_odometry, lambda r: replace(r.scan(), mount=NOWHERE), 0.0, "no usable beam"),
        (good_odometry, lambda r: replace(r.scan(), ranges=[2.0] * 90), 0.0, "the way ahead"),
    ],
)
def test_a_bad_sense_stops_the_robot_until_it_is_good_again(odometry, scan, within, reason):
    navigator, robot = cruising()
    assert set(feed(navigator, robot, 2.0, odometry, scan)[round(within / 0.05) :]) == {STOP}
    assert reason in navigator.status.reason
    assert run(navigator, robot, 2.0)[-1].speed > 0.2


def test_a_sense_that_stays_bad_ends_the_goal_so_that_the_robot_does_not_start_by_surprise():
    navigator, robot = cruising()
    feed(navigator, robot, 25.0, good_odometry, None)
    assert navigator.status.state is State.FAILED
    assert "scan" in navigator.status.reason
    assert set(run(navigator, robot, 1.0)) == {None}


def test_a_scan_that_was_old_on_arrival_is_stale():
    navigator, robot = cruising()
    navigator.set_scan(robot.time, robot.scan(), age=2.0)
    assert navigator.command(robot.time) == STOP


def test_a_clock_that_jumps_back_makes_the_senses_stale():
    navigator, robot = cruising()
    robot.time = 0.0
    assert navigator.command(robot.time) == STOP
    run(navigator, robot, 35.0)
    assert navigator.status.state is State.ARRIVED


@pytest.mark.parametrize(("x", "view"), [(3.0, math.tau), (0.6, math.pi)])
def test_seeing_nothing_is_believed_where_the_map_shows_open_floor(x, view):
    lidar = Lidar(range_max=2.0, field_of_view=view)
    navigator, robot = setup(room(), start=Pose(x, 3.0, 0.0), lidar=lidar)
    assert not len(robot.scan().returns)
    assert drive(navigator, robot, Pose(5.0, 3.0, 0.0)).arrived


@pytest.mark.parametrize("use_lidar", [True, False])
def test_moving_with_no_scan_takes_an_explicit_setting(use_lidar):
    navigator, robot = setup(room(), use_lidar=use_lidar)
    navigator.set_goal(0.0, *EAST)
    assert np.any(feed(navigator, robot, 2.0, good_odometry, None)) != use_lidar


@pytest.mark.parametrize("end", [lambda n: n.cancel(), lambda n: n.fail("why")])
def test_the_end_of_a_trip_is_zeros_and_then_silence(end):
    navigator, robot = cruising()
    end(navigator)
    assert run(navigator, robot, 1.0) == [STOP] * 5 + [None] * 15


def test_silent_with_no_goal():
    navigator, robot = setup(room())
    navigator.cancel()
    assert set(run(navigator, robot, 1.0)) == {None}


def test_an_error_while_planning_stops_the_robot(monkeypatch):
    navigator, robot = cruising()
    monkeypatch.setattr("gvf_nexting.planning.driving.router.Obstacles.see", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(navigator, robot, 1.0)
    assert navigator.command(robot.time) == STOP
    assert "internal error" in navigator.status.reason


@pytest.mark.parametrize(("speed", "gap"), [(0.22, 0.12), (0.22, 1.0), (1.0, 1.5)])
@pytest.mark.parametrize("range_min", [0.1, 0.3])
def test_stops_for_a_sudden_obstacle_even_if_planning_never_answers(speed, gap, range_min):
    navigator, robot = cruising(max_speed=speed, lidar=Lidar(range_min=range_min))
    front = robot.pose.x + 0.2 + gap
    robot.world.add(Obstacle(Box(front, 0.0, front + 0.1, 6.0)))
    for _ in range(200):
        sense(navigator, robot)
        robot.step(*navigator.command(robot.time), 0.05)
    assert not robot.contacts


@pytest.mark.parametrize("unmeasured", [math.nan, math.inf, 0.0])
def test_what_enters_the_blind_zone_of_the_lidar_is_not_forgotten(unmeasured):
    monitor = CollisionMonitor(PlannerSettings())
    monitor.see(0.0, Scan([0.45] * 5, -0.1, 0.05, 0.4, 5.0), IDENTITY)
    closer = Pose(0.2, 0.0, 0.0)
    monitor.see(60.0, Scan([unmeasured] * 41, -1.0, 0.05, 0.4, 5.0), closer)
    assert monitor.speed_limit(closer, 0.0, 0.0, 0.0).speed == 0
    monitor.see(61.0, Scan([3.0] * 41, -1.0, 0.05, 0.4, 5.0), closer)
    assert monitor.speed_limit(closer, 0.0, 0.0, 0.0).speed > 0.22


@pytest.mark.parametrize("seed", range(5))
def test_braking_from_the_speed_limit_touches_nothing(seed):
    """Checked against a plain step-by-step stop along the arc."""
    rng, settings = np.random.default_rng(seed), PlannerSettings(max_speed=1.0)
    limits = []
    for _ in range(40):
        ranges = np.where(rng.random(90) < 0.1, rng.uniform(0.26, 1.5, 90), np.inf)
        scan, monitor = Scan(ranges, 0.0, math.tau / 90, 0.05, 9.0), CollisionMonitor(settings)
        monitor.see(0.0, scan, IDENTITY)
        curvature = rng.uniform(-1.5, 1.5)
        limits.append(speed := min(monitor.speed_limit(IDENTITY, 0.0, curvature, 0.0).speed, 1.0))
        distance = speed * MOTOR_DELAY + speed**2 / (2 * settings.max_acceleration)
        angles = np.linspace(0, distance, 100) * curvature
        arc = np.column_stack([np.sin(angles), 1 - np.cos(angles)]) / curvature
        gaps = np.linalg.norm(arc[:, None] - scan.returns, axis=2)
        assert gaps.min(initial=np.inf) > settings.robot_radius
    assert np.median(limits) > 0.2


def seconds_of_pushing(navigator, robot):
    for _ in ticks(navigator, robot, 30.0):
        if robot.contacts[Contact.HIDDEN]:
            break
    return 0.05 * [command.speed for command in run(navigator, robot, 4.0)].index(0.0)


@pytest.mark.parametrize("rate", [5.0, 20.0, 50.0])
def test_stops_pushing_within_a_second(rate):
    navigator, robot = cruising(Barrier(Box(2.0, 0.0, 2.1, 6.0)), control_rate=rate)
    assert seconds_of_pushing(navigator, robot) * 20 / rate < 1.0


@pytest.mark.parametrize(("use_lidar", "seconds"), [(True, 1.0), (False, 3.0)])
@pytest.mark.parametrize("seed", range(3))
def test_the_lidar_or_else_localisation_shows_a_stall_in_which_the_wheels_spin(
    use_lidar, seconds, seed
):
    glass = Barrier(Box(2.0 + seed * 0.05, 0.0, 2.3, 6.0))
    navigator, robot = cruising(glass, body=Body(wheel_slip=True), use_lidar=use_lidar, seed=seed)
    assert seconds_of_pushing(navigator, robot) < seconds


def jittery(seed):
    noise = np.random.default_rng(seed)
    return lambda robot: (Pose(*(robot.pose + noise.normal(0.0, [0.02, 0.02, 0.01]))), IDENTITY)


@pytest.mark.parametrize("seed", range(3))
def test_a_jittery_pose_causes_no_stall_on_a_slow_floor(seed):
    navigator, robot = cruising(SlowPatch(Box(2, 0, 3, 6), 0.3))
    odometry = jittery(seed)
    feed(navigator, robot, 2.0, odometry, good_scan)
    assert all(command.speed > 0 for command in feed(navigator, robot, 20.0, odometry, good_scan))


@pytest.mark.parametrize("lidar", [Lidar(), Lidar(noise=0.0, dropout=0.0)])
@pytest.mark.parametrize("seed", range(3))
def test_a_jittery_pose_hides_no_stall(lidar, seed):
    navigator, robot = cruising(Barrier(Box(2.5, 0.0, 2.6, 6.0)), lidar=lidar)
    odometry = jittery(seed)
    while not robot.contacts and robot.time < 20:
        feed(navigator, robot, 0.05, odometry, good_scan)
    feed(navigator, robot, 0.95, odometry, good_scan)
    assert navigator.status.state is State.RECOVERING


def test_a_noisy_localiser_causes_no_stall_on_a_slow_floor():
    navigator, robot = cruising(SlowPatch(Box(1.5, 0, 6, 6), 0.3), body=Body(position_noise=0.02))
    assert all(navigator.status.state is not State.RECOVERING for _ in ticks(navigator, robot, 60))


def test_wheels_that_stopped_while_the_control_loop_was_held_up_have_not_stalled():
    navigator, robot = cruising()
    for _ in range(30):
        robot.step(*STOP, 0.05)
    commands = feed(navigator, robot, 1.0, good_odometry, good_scan)
    assert commands[0] == STOP
    assert commands[-1].speed > 0.2


@pytest.mark.parametrize("no_return", [0.0, math.nan])
def test_an_obstacle_is_seen_to_be_gone_with_nothing_in_range_behind_it(no_return):
    def scan(robot):
        real = robot.scan()
        return replace(real, ranges=np.where(real.beams == np.inf, no_return, real.beams))

    crate = Obstacle(Box(2.0, 0.0, 2.2, 1.2))
    start, lidar = Pose(1.0, 0.6, 0.0), Lidar(range_max=3.5)
    navigator, robot = setup(room(height=1.2), crate, start=start, lidar=lidar)
    navigator.set_goal(0.0, 4.0, 0.6)
    feed(navigator, robot, 3.0, good_odometry, scan)
    assert "close every way" in navigator.status.reason
    robot.world.remove(crate)
    feed(navigator, robot, 18.0, good_odometry, scan)
    assert navigator.status.state is State.ARRIVED


def test_a_stream_of_goals_does_not_hide_a_stall():
    navigator, robot = cruising(Barrier(Box(1.7, 0.0, 1.8, 6.0)))
    commands = []
    for step in range(6):
        navigator.set_goal(robot.time, 7.0, 1.5 + step / 100)
        commands += run(navigator, robot, 0.4)
    assert robot.contacts[Contact.HIDDEN]
    assert not any(command.speed > 0 for command in commands[30:])


def test_a_scan_with_no_features_is_no_sign_of_a_stall():
    navigator, robot = setup(room())
    navigator.set_goal(0.0, *EAST)
    commands = feed(navigator, robot, 5.0, good_odometry, scan_of(7.5))
    assert all(command.speed > 0 for command in commands[1:])


def test_slipping_on_a_slow_floor_is_not_a_stall():
    navigator, robot = cruising(SlowPatch(Box(2, 0, 3, 6), 0.3), body=Body(wheel_slip=True))
    assert all(command.speed > 0 for command in run(navigator, robot, 20.0))


@pytest.mark.parametrize(
    ("lidar", "behind", "reverses"),
    [
        (Lidar(), False, True),
        (Lidar(), True, False),
        (Lidar(field_of_view=4.7), False, False),
        (Lidar(range_max=1.6), False, True),
    ],
)
def test_backs_off_only_into_space_seen_to_be_free(lidar, behind, reverses):
    navigator, robot = cruising(Barrier(Box(2.0, 0.0, 2.1, 6.0)), lidar=lidar)
    while navigator.status.state is not State.RECOVERING:
        run(navigator, robot, 0.05)
    if behind:
        robot.world.add(Obstacle(Box(1.4, 0.0, 1.55, 6.0)))
    assert any(command.speed < 0 for command in run(navigator, robot, 3.0)) == reverses
    assert not robot.contacts[Contact.VISIBLE]


def override(navigator, robot, seconds, command):
    """The wheels follow `command`, whatever the navigator says. Returns what it said."""
    said = []
    for _ in range(round(seconds / 0.05)):
        sense(navigator, robot)
        said.append(navigator.command(robot.time) or STOP)
        navigator.work()
        robot.step(*command, 0.05)
    return said


def before_the_near_door():
    navigator, robot = setup(room(*TWO_DOORS), start=Pose(2.5, 1.5, 0.0))
    navigator.set_goal(0.0, *EAST)
    run(navigator, robot, 6.0)
    return navigator, robot


@pytest.mark.parametrize("command", [STOP, (-0.15, 0.0), (0.0, -0.5)])
@pytest.mark.parametrize("seconds", [4.0, 10.0])
def test_an_emergency_stop_or_teleoperation_leaves_no_barrier(command, seconds):
    navigator, robot = before_the_near_door()
    said = override(navigator, robot, seconds, command)
    assert not any(command.speed > 0 for command in said[20:])
    run(navigator, robot, 40.0)
    assert navigator.status.state is State.ARRIVED
    assert navigator.pace_map()[1].max(initial=1.0) < 1.5
    assert used_near_door(drive(navigator, robot, WEST))


def test_a_long_emergency_stop_ends_the_goal():
    navigator, robot = before_the_near_door()
    override(navigator, robot, 25.0, STOP)
    assert navigator.status.state is State.FAILED
    assert "does not obey" in navigator.status.reason


def test_a_stop_too_brief_to_tell_from_a_barrier_does_not_close_the_only_door():
    navigator, robot = setup(room(*TWO_DOORS[:1], Box(3.9, 2.0, 4.1, 6.0)), start=Pose(2.5, 1.5, 0))
    navigator.set_goal(0.0, *EAST)
    run(navigator, robot, 6.0)
    override(navigator, robot, 1.2, STOP)
    run(navigator, robot, 30.0)
    assert navigator.status.state is State.ARRIVED


def test_gives_up_at_a_barrier_with_no_way_round():
    walls = *TWO_DOORS[:1], Box(3.9, 2.0, 4.1, 6.0)
    result = drive(*setup(room(*walls), Barrier(NEAR_DOOR), start=Pose(3.0, 1.5, 0.0)), EAST)
    assert result.status.state is State.FAILED
    assert result.seconds < 90
    assert "stalled" in result.status.reason
