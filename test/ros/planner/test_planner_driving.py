"""The real planner node, sent to goals."""

import math
import pathlib

import numpy as np
import pytest
import yaml
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from driving import START, Rig, room
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import OccupancyGrid, Path
from PIL import Image
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from std_msgs.msg import Float64
from std_srvs.srv import Trigger

from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.ros.navigation_messages import LATCHED
from gvf_nexting.sim.robot import Body, Lidar
from gvf_nexting.sim.world import Box, Disc, Obstacle, SlowPatch, World

RVIZ = pathlib.Path(__file__).parents[3] / "config" / "planner.rviz"
WALL = (2.0, 0.0, 2.2, 2.0)
QUICK = {"max_speed": 0.5, "max_acceleration": 1.0, "max_turn_rate": 2.0}


def test_it_drives_to_a_pose_within_its_limits_and_reports(ros):
    rig = Rig(ros, room(WALL), prefix="/one")
    plans = ros.listen(Path, "/one/plan", LATCHED)
    grids = ros.listen(OccupancyGrid, "/one/planner/travel_time", LATCHED)
    etas = ros.listen(Float64, "/one/planner/eta")
    diagnostics = ros.listen(DiagnosticArray, "/diagnostics")
    rig.publish_map()
    rig.start().run(1)
    assert rig.status == "idle"
    assert not rig.commands

    began = rig.clock
    rig.drive_to(3.0, 1.0, math.pi / 2)
    assert not rig.robot.contacts
    assert np.all(np.abs(rig.commands) <= [0.22 + 1e-9, 1.0 + 1e-9])
    assert np.all(np.percentile(np.abs(np.diff(rig.commands, axis=0)), 95, axis=0) < [0.026, 0.11])
    assert etas[0].data == pytest.approx(rig.clock - began, rel=0.3)
    assert etas[-1].data < 1

    plan = plans[0]
    points = np.array([(p.pose.position.x, p.pose.position.y) for p in plan.poses])
    assert plan.header.frame_id == "map"
    np.testing.assert_allclose(points[[0, -1]], [START[:2], (3, 1)], atol=0.1)
    assert points[:, 1].max() > 2.2

    cells = np.reshape(ros.wait_for(lambda: grids)[0].data, (80, 120))
    assert cells[20, 42] == -1  # in the wall
    assert 0 < cells[20, 60] < cells[50, 42] < cells[20, 20] <= 98
    ros.wait_for(lambda: any(d.status[1].message == "ok" for d in diagnostics), meanwhile=rig.step)
    assert diagnostics[-1].status[0].name == "one/planner: trip"

    view = yaml.safe_load(RVIZ.read_text())["Visualization Manager"]
    shown = {item["Topic"]["Value"] for item in view["Displays"] + view["Tools"] if "Topic" in item}
    topics = {name.removeprefix("/one/") for name, _ in ros.node.get_topic_names_and_types()}
    assert shown - topics == {"initialpose"}  # the localiser's
    assert {"goal_pose", "plan", "planner/travel_time"} <= shown

    rig.run(2)
    sent = len(rig.commands)
    rig.run(1)
    assert len(rig.commands) == sent
    assert rig.command == (0, 0)


def test_awkward_starts_and_goals_on_a_map_file(ros, tmp_path):
    occupied = room(WALL).occupied
    occupied[np.arange(40, 80), np.arange(119, 79, -1)] = True  # seals off a corner
    Image.fromarray(np.where(occupied, 0, 254).astype(np.uint8)[::-1]).save(tmp_path / "room.pgm")
    (tmp_path / "room.yaml").write_text(
        "image: room.pgm\nresolution: 0.05\norigin: [0, 0, 0]\n"
        "negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.25\n"
    )
    beside_the_wall = Pose(1.0, 0.27, 0.0)
    rig = Rig(ros, World(occupied, 0.05), start=beside_the_wall, body=Body(radius=0.1))
    rig.start(map_file=tmp_path / "room.yaml", **QUICK)

    reasons = set()
    for goal in [(2.1, 1.0), (50.0, 1.0), (5.6, 3.6), (math.nan, 1.0)]:
        rig.send_goal(*goal)
        rig.until(lambda: rig.status.startswith("failed: ") and rig.status not in reasons)
        assert rig.statuses[-1].level == DiagnosticStatus.ERROR
        reasons.add(rig.status)
    assert not np.any(rig.commands)

    rig.drive_to(1.0, 1.5)
    here = rig.robot.pose
    rig.send_goal(here.x, here.y, 1.5)
    rig.until(lambda: any(rig.command) and "arrived" not in rig.status)
    rig.until_arrived(here.x, here.y, 1.5)
    assert not rig.robot.contacts


def test_the_subscribers_type_and_the_goal_may_change_but_parameters_are_fixed(ros):
    rig = Rig(ros, cmd_vel=TwistStamped)
    plans = ros.listen(Path, "/plan", LATCHED)
    rig.publish_map()
    rig.start(**QUICK).set_off(5.0, 1.0)
    header = rig.last_message.header
    assert header.frame_id == "base_link"
    assert header.stamp.sec + header.stamp.nanosec * 1e-9 == pytest.approx(rig.clock, abs=0.5)
    rig.drive_to(1.5, 2.0)
    assert rig.robot.pose.x < 2

    rig.set_off(5.0, 2.0)
    assert ros.call(Trigger, "/planner/cancel").success
    rig.until_status("cancelled")
    rig.run(2)
    assert rig.command == (0, 0)
    assert rig.robot.pose.x < 2.5
    ros.wait_for(lambda: plans and not plans[-1].poses)

    rig.set_off(5.0, 2.0)
    ros.node.destroy_subscription(rig.driver)
    rig.take_commands(Twist)
    ros.wait_for(lambda: isinstance(rig.last_message, Twist), meanwhile=rig.step)
    rig.until_moving()

    slower = SetParameters.Request(
        parameters=[Parameter("max_speed", value=0.1).to_parameter_msg()]
    )
    assert not ros.call(SetParameters, "/planner/set_parameters", slower).results[0].successful


def test_with_no_map_it_builds_its_world_in_the_odom_frame(ros):
    def in_odom(message):
        message.header.frame_id = "odom"
        return message

    rig = Rig(ros, room(WALL))
    rig.faults["odom"] = in_odom
    rig.start(**QUICK).drive_to(3.0, 1.0, frame="odom")
    assert not rig.robot.contacts

    rig.send_goal(1.0, 1.0, frame="moon")
    ros.wait_for(lambda: rig.status.startswith("failed"), meanwhile=rig.step)
    assert '"moon"' in rig.status


@pytest.mark.parametrize(
    ("prefix", "lidar"),
    [
        ("", Lidar(mount=Pose(0.12, -0.05, math.pi))),
        ("/one", Lidar(mount=Pose(-0.1, 0.0, 1.0), upside_down=True)),
    ],
    ids=["backwards", "upside down, with TF in a namespace"],
)
def test_pose_and_lidar_mount_come_from_tf(ros, prefix, lidar):
    def unfiltered(message):  # TF has the robot's filtered odometry; the topic is far from it
        message.pose.pose.position.y += 5.0
        return message

    world = room()
    rig = Rig(ros, world, tf=True, prefix=prefix, lidar=lidar, body=Body(odometry_bias=0.04))
    rig.faults["odom"] = unfiltered
    rig.robot.odometry = Pose(-7.0, 3.0, 2.0)
    rig.robot.step(0.0, 0.0, 1.0)  # localises
    world.add(Obstacle(Disc(3.0, 1.3, 0.4)))
    rig.publish_map()
    rig.publish_mount()
    rig.start(**QUICK).set_off(4.5, 1.0)

    before = rig.robot.correction
    rig.robot.carry_to(rig.robot.pose.compose(Pose(0.0, 0.4, 0.3)))
    rig.until_arrived(4.5, 1.0)
    assert rig.robot.correction.distance(before) > 0.3
    assert not rig.robot.contacts


def test_what_it_learns_outlives_it_and_damage_to_its_file(ros):
    def goes_round(plans):
        plan = ros.wait_for(lambda: plans, meanwhile=rig.step)[0]
        return max(stamped.pose.position.y for stamped in plan.poses) > 2.0

    world = room((2.0, 0.0, 3.0, 0.6), (2.0, 1.4, 3.0, 1.8))
    world.add(SlowPatch(Box(2.0, 0.0, 3.0, 1.5), 0.2))
    rig = Rig(ros, world)
    plans = ros.listen(Path, "/plan")
    rig.publish_map()
    rig.start(**QUICK).drive_to(4.0, 1.0)
    assert not goes_round(plans)
    assert ros.call(Trigger, "/planner/save").success
    assert rig.process.stop() == 0
    (saved,) = (ros.folder / "ros" / "gvf_nexting").glob("planner*.npz")

    saved.write_bytes(saved.read_bytes()[:1000])
    rig.robot.carry_to(START)
    rig.robot.step(0.0, 0.0, 1.0)
    rig.start(**QUICK)
    plans.clear()
    rig.send_goal(4.0, 1.0)
    assert goes_round(plans)
    ros.wait_for(lambda: f"resuming from {saved}.previous" in rig.process.output)
    assert rig.process.stop() == 0
