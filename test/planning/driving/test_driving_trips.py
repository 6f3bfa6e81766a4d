"""Getting there: within limits, round obstacles, with and without a map."""

import math
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from driving_rig import (
    EAST,
    FAR_DOOR,
    NEAR_DOOR,
    TWO_DOORS,
    WEST,
    cruising,
    map_of,
    room,
    run,
    setup,
    used_near_door,
)

from gvf_nexting.common.errors import NextingError
from gvf_nexting.planning.driving.geometry import Pose, wrap
from gvf_nexting.planning.driving.navigator import Navigator
from gvf_nexting.planning.driving.settings import PlannerSettings
from gvf_nexting.planning.driving.status import State
from gvf_nexting.planning.maps import UNKNOWN
from gvf_nexting.sim.robot import Lidar, Robot
from gvf_nexting.sim.trips import drive, sense
from gvf_nexting.sim.world import Box, Disc, Drift, Obstacle


@pytest.mark.parametrize("speed", [0.08, 0.22, 0.8])
def test_arrives_at_the_pose_within_the_limits_and_on_time(speed):
    navigator, robot = setup(room(*TWO_DOORS), start=Pose(3.0, 3.0, 2.0), max_speed=speed)
    goal, limits = Pose(5.0, 0.8, 2.5), navigator.settings
    navigator.set_goal(0.0, *goal)
    commands = run(navigator, robot, 0.1)
    predicted = navigator.eta
    while navigator.active:
        commands += run(navigator, robot, 0.05)
    assert navigator.status.state is State.ARRIVED
    assert robot.pose.distance(goal) < limits.goal_tolerance
    assert abs(wrap(robot.pose.yaw - goal.yaw)) < limits.heading_tolerance
    assert (np.abs(commands).max(axis=0) <= (speed, limits.max_turn_rate)).all()
    changes = np.abs(np.diff(commands, axis=0)).max(axis=0) * limits.control_rate
    assert (
        changes <= np.array([limits.max_acceleration, limits.max_turn_acceleration]) + 1e-6
    ).all()
    assert min(command.speed for command in commands) >= 0
    assert predicted == pytest.approx(robot.time, rel=0.15)
    assert not robot.contacts


@pytest.mark.parametrize(
    ("start", "goal"),
    [(WEST, WEST._replace(yaw=3.0)), (Pose(0.31, 1.5, math.pi), WEST), (WEST, Pose(0.36, 1.5, 0))],
    ids=["turn only", "start against a wall", "goal beside a wall"],
)
def test_awkward_ends(start, goal):
    navigator, robot = setup(room(), start=start)
    assert drive(navigator, robot, goal).arrived
    assert robot.pose.distance(goal) < 0.1
    assert not robot.contacts


@pytest.mark.parametrize(
    ("goal", "reason"),
    [
        (Pose(4.0, 2.5, 0.0), "in an obstacle"),
        (Pose(40.0, 2.0, 0.0), "off the map"),
        (EAST, "no route"),
        (Pose(math.nan, 2.0, 0.0), "not finite"),
    ],
)
def test_an_impossible_goal_fails_at_once_with_its_reason(goal, reason):
    result = drive(*setup(room(Box(3.9, 0.0, 4.1, 6.0))), goal)
    assert result.status.state is State.FAILED
    assert reason in result.status.reason
    assert result.seconds < 0.5


def test_a_new_goal_replaces_the_old_one():
    navigator, robot = cruising()
    assert drive(navigator, robot, Pose(1.0, 3.0, 0.0)).track[:, 0].max() < 1.6
    assert robot.pose.distance(Pose(1.0, 3.0, 0.0)) < 0.1


@pytest.mark.parametrize(
    "lidar",
    [
        Lidar(),
        Lidar(mount=Pose(0.1, 0.05, math.pi)),
        Lidar(mount=Pose(0.15, 0.0, 0.3), upside_down=True, field_of_view=4.0, beams=200),
        Lidar(dropout=0.3, range_max=3.5),
    ],
)
def test_goes_round_what_only_the_lidar_shows(lidar):
    things = Obstacle(Disc(3.0, 1.6, 0.3)), Obstacle(Box(5.0, 0.0, 5.1, 2.5))
    navigator, robot = setup(room(), *things, lidar=lidar)
    assert drive(navigator, robot, EAST).arrived
    assert not robot.contacts


def test_an_obstacle_is_remembered_until_it_is_seen_to_be_gone():
    door = Obstacle(NEAR_DOOR)
    navigator, robot = setup(room(*TWO_DOORS), door)
    assert not used_near_door(drive(navigator, robot, EAST))
    robot.world.remove(door)
    run(navigator, robot, 0.4)
    assert used_near_door(drive(navigator, robot, WEST))


def test_waits_for_a_closed_way_to_open_and_gives_up_if_it_does_not():
    door = Obstacle(NEAR_DOOR)
    navigator, robot = setup(room(*TWO_DOORS, FAR_DOOR), door)
    result = drive(navigator, robot, EAST)
    assert result.status.state is State.FAILED
    assert "lidar" in result.status.reason
    navigator.set_goal(robot.time, *EAST)
    run(navigator, robot, 5.0)
    assert navigator.status.state is State.WAITING
    robot.world.remove(door)
    run(navigator, robot, 40.0)
    assert navigator.status.state is State.ARRIVED


def test_goes_to_look_when_an_old_obstacle_out_of_sight_closes_the_only_way():
    door, hidden = Obstacle(NEAR_DOOR), Pose(3.5, 5.3, 0.0)
    navigator, robot = setup(room(*TWO_DOORS, FAR_DOOR, Box(2.5, 3.0, 4.0, 3.2)), door)
    assert drive(navigator, robot, hidden).arrived
    robot.world.remove(door)
    assert drive(navigator, robot, EAST).arrived


def test_finds_its_way_out_of_a_trap_with_no_map():
    trap = Box(3.0, 0.0, 3.1, 4.0), Box(1.5, 3.9, 3.1, 4.0)
    navigator, robot = setup(room(*trap), use_map=False)
    assert drive(navigator, robot, EAST).arrived
    assert not robot.contacts
    assert "100 m" in drive(navigator, robot, Pose(1e6, 0.0, 0.0)).status.reason


def test_waits_for_a_map_unless_told_to_go_without():
    navigator, robot = Navigator(), Robot(room(), WEST)
    navigator.set_goal(0.0, *EAST)
    assert not np.any(run(navigator, robot, 1.0))
    assert "no map" in navigator.status.reason
    navigator.go_without_map()
    assert run(navigator, robot, 2.0)[-1].speed > 0
    navigator.set_map(map_of(robot.world))
    run(navigator, robot, 35.0)
    assert navigator.status.state is State.ARRIVED


def test_starts_from_a_spot_that_slam_has_not_seen():
    navigator, robot = setup(room())
    occupancy = map_of(robot.world)
    occupancy.cells[27:33, 17:23] = UNKNOWN
    navigator.set_map(occupancy)
    assert drive(navigator, robot, Pose(2.0, 1.5, 0.0)).arrived


def test_being_carried_is_followed_by_a_new_route_and_teaches_nothing():
    navigator, robot = cruising()
    run(navigator, robot, 4.0)
    robot.carry_to(Pose(2.0, 4.5, 2.0))
    run(navigator, robot, 40.0)
    assert navigator.status.state is State.ARRIVED
    assert not len(navigator.pace_map()[0])


@pytest.mark.parametrize("push", [-0.1, -0.2, -0.3])
def test_a_drift_does_not_carry_it_into_a_wall(push):
    drift = Drift(Box(3.0, 0.0, 5.0, 6.0), (0.0, push))
    navigator, robot = setup(room(), drift, start=Pose(2.0, 0.6, 0.0))
    result = drive(navigator, robot, Pose(6.0, 0.6, 0.0), limit=80.0)
    assert not robot.contacts
    assert result.arrived or -push > navigator.settings.max_speed


def test_commands_go_on_while_planning_is_stuck_in_another_thread(monkeypatch):
    navigator, robot = cruising()
    entered, release = threading.Event(), threading.Event()
    monkeypatch.setattr(
        "gvf_nexting.planning.driving.learning.memory.Experience.bind",
        lambda *_: (entered.set(), release.wait(30)),
    )
    run(navigator, robot, 3.0)
    navigator.set_map(map_of(robot.world))
    worker = threading.Thread(target=navigator.work)
    worker.start()
    assert entered.wait(30)
    for _ in range(60):
        sense(navigator, robot)
        robot.step(*navigator.command(robot.time), 0.05)
    assert worker.is_alive()
    assert robot.speed > 0.2
    release.set()
    worker.join()


def test_nothing_is_left_to_compile_after_warming_up():
    script = """
import gc
from driving_rig import *
from gvf_nexting.sim.trips import drive
from gvf_nexting.sim.world import Barrier, Disc, Obstacle

def compiled():
    kernels = [k for k in gc.get_objects() if type(k).__name__ == "CPUDispatcher"]
    return {k: len(k.signatures) for k in kernels if ".planning." in k.__module__}

Robot(room(), WEST).scan()  # the simulator casts rays on another type of grid
Navigator().warm_up()
before = compiled()
things = Barrier(NEAR_DOOR), Obstacle(Disc(6, 2.5, 0.2))
assert drive(*setup(room(*TWO_DOORS), *things), EAST).arrived
assert before and compiled() == before, [k for k in compiled().items() if k not in before.items()]
"""
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent, check=True)


def test_travel_times_fall_to_zero_at_the_goal():
    navigator, _ = cruising()
    seconds, resolution, origin = navigator.travel_times()
    assert (resolution, origin) == (0.05, (0.0, 0.0, 0.0))
    assert seconds[30, 140] < 0.5
    assert seconds[30, 20] == pytest.approx(6.0 / 0.22, rel=0.02)


@pytest.mark.parametrize(
    "bad",
    [
        {"max_speed": 0.0},
        {"robot_radius": math.nan},
        {"scan_timeout": math.inf},
        {"clearance": -1.0},
        {"control_rate": 1.0},
        {"use_map": False, "use_lidar": False},
        {"use_map": False, "map_file": "office.yaml"},
    ],
)
def test_bad_settings_are_refused_by_name(bad):
    with pytest.raises(NextingError, match=next(iter(bad))):
        PlannerSettings(**bad)
