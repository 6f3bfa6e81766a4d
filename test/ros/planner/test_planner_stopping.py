"""The real planner node, when things go wrong. Every zero is received by another process."""

import collections
import math
import signal

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from driving import Rig
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import OccupancyGrid

from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.ros.navigation_messages import LATCHED
from gvf_nexting.sim.world import Box, Obstacle, World

ZERO = (0.0, 0.0)

# The real node, with a Navigator that hangs or raises for as long as a file exists.
SABOTAGE = """
import os, time
from gvf_nexting.planning.driving.navigator import Navigator
from gvf_nexting.ros.executables import planner_node

def sabotage(name, method):
    def sabotaged(*arguments):
        while os.path.exists(f"hang-{name}"):
            open("hanging", "w").close()
            sum(range(1_000_000))
        if os.path.exists(f"raise-{name}"):
            raise ZeroDivisionError(name)
        return method(*arguments)
    setattr(Navigator, name, sabotaged)

for name in ("work", "command", "set_scan"):
    sabotage(name, getattr(Navigator, name))
raise SystemExit(planner_node())
"""


def drop(_):
    return None


def lose_position(message):
    message.pose.pose.position.x = math.nan
    return message


def blind(value):
    def edit(message):
        message.ranges = [value] * len(message.ranges)
        return message

    return edit


def stamped_earlier(seconds):
    def edit(message):
        message.header.stamp.sec -= seconds
        return message

    return edit


def delayed(count):
    queue = collections.deque()
    return lambda message: (
        queue.append(message) or (queue.popleft() if len(queue) > count else None)
    )


def lose_localiser(message):
    del message.transforms[0]
    return message


def break_localiser(message):
    message.transforms[0].transform.rotation.w = math.nan
    return message


def mapped(ros, **options):
    rig = Rig(ros, **options)
    rig.publish_map()
    return rig


@pytest.mark.parametrize(
    ("number", "options"),
    [(signal.SIGINT, {"qos": 100}), (signal.SIGTERM, {"cmd_vel": TwistStamped})],
)
def test_it_drives_blind_if_told_to_and_a_signal_ends_in_a_zero(ros, number, options):
    rig = mapped(ros, **options)
    rig.faults["scan"] = drop
    rig.start(use_lidar=False, odometry_timeout=600).drive_to(1.6, 1.0)
    rig.set_off(5.0, 1.0)  # nothing but the signal will stop it
    assert rig.process.stop(number) == 0
    ros.wait_for(lambda: rig.command == ZERO, timeout=20)
    assert "Traceback" not in rig.process.output


def test_bad_inputs_and_a_sudden_wall_stop_it_until_they_pass(ros):
    rig = mapped(ros, tf=True)
    rig.start().send_goal(5.5, 1.0)
    rig.until_status("waiting", 'TF does not join "base_link" and "laser"')
    rig.run(1)
    assert set(rig.commands) <= {ZERO}
    rig.publish_mount()

    for topic, fault, seconds, named in [
        ("odom", drop, 0.5, "odometry"),
        ("odom", lose_position, 0.0, "odometry"),
        ("scan", drop, 0.6, "scan"),
        ("scan", stamped_earlier(2), 0.1, "scan comes over 0.3 s late"),
        ("scan", blind(math.nan), 0.1, "scan"),
        ("scan", blind(0.0), 0.1, "scan"),
        ("tf", lose_localiser, 1.0, 'from "map" to "odom" is stale'),
        ("tf", break_localiser, 1.0, '"odom" is not finite'),
        ("tf", drop, 0.5, "TF has stopped"),
    ]:
        rig.until_moving()
        rig.faults = {topic: fault}
        rig.until(lambda: rig.command == ZERO, seconds + 0.3)
        rig.until_status("waiting", named)
        rig.run(0.3)
        assert rig.command == ZERO
        rig.faults = {}

    rig.set_off(4.5, 1.0)
    wall = Obstacle(Box(rig.robot.pose.x + 0.4, 0.0, rig.robot.pose.x + 0.5, 4.0))
    rig.robot.world.add(wall)
    rig.until(lambda: rig.command[0] == 0, 2)
    rig.run(1)
    rig.robot.world.remove(wall)
    rig.until_arrived(4.5, 1.0)
    assert not rig.robot.contacts


def test_stamps_and_clocks_that_misbehave(ros):
    def unstamped(message):
        message.header.stamp.sec = message.header.stamp.nanosec = 0
        return message

    rig = mapped(ros)
    rig.faults = {"odom": unstamped, "scan": unstamped}
    rig.start().set_off(2.5, 1.0)
    ros.wait_for(lambda: rig.command == ZERO)  # /clock has paused
    rig.until_moving()
    rig.clock -= 50
    rig.until_arrived(2.5, 1.0)


def test_with_both_sensors_late_it_arrives_or_names_the_lateness(ros):
    rig, diagnostics = mapped(ros), ros.listen(DiagnosticArray, "/diagnostics")
    rig.faults = {"odom": delayed(10), "scan": delayed(5)}  # half a second
    rig.start(patience=3).run(1)
    rig.send_goal(2.0, 1.0)
    rig.until(lambda: rig.status.startswith(("arrived", "failed")))
    assert rig.status.startswith("arrived") or "odom comes over 0.3 s late" in rig.status
    assert "stalled" not in rig.status
    ros.wait_for(lambda: any("scan comes over" in d.status[1].message for d in diagnostics))


def test_it_waits_for_a_remapped_map_and_warns_of_its_yaw(ros):
    rig = Rig(ros)
    rules = "map:=/shared/map", "wheels:=elsewhere", "cmd_vel:=wheels"  # each applies once
    rig.take_commands(Twist, "wheels")
    rig.start(("planner_node", "--ros-args", *(word for rule in rules for word in ("-r", rule))))
    rig.send_goal(3.0, 1.0)
    rig.until_status("waiting", "no map")
    rig.run(1)
    assert set(rig.commands) == {ZERO}
    rig.publishers["map"] = ros.node.create_publisher(OccupancyGrid, "/shared/map", LATCHED)
    rig.publish_map(World(rig.robot.world.occupied, 0.05, Pose(0.0, 0.0, 0.02)))
    rig.until_moving()
    ros.wait_for(lambda: "AMCL ignores" in rig.process.output, meanwhile=rig.step)


def test_a_broken_map_is_reported_and_a_later_one_is_used_though_neither_is_latched(ros):
    def cut_short(message):
        message.data = message.data[:100]
        return message

    rig = Rig(ros)
    rig.faults["map"] = cut_short
    rig.publish_map(qos=1)
    rig.start().send_goal(5.0, 1.0)
    ros.wait_for(rig.publishers["map"].get_subscription_count)
    rig.until(lambda: rig.publish_map() or "120 x 80" in rig.status)
    rig.until_status("waiting", "120 x 80 cells, but holds 100")
    assert set(rig.commands) <= {ZERO}
    rig.faults = {}
    rig.publish_map()
    rig.until_moving()


def test_control_outlasts_slow_planning_and_internal_errors_end_in_a_zero(ros):
    rig = mapped(ros)
    rig.start(("python", "-c", SABOTAGE)).set_off(5.5, 1.0)
    (ros.folder / "hang-work").touch()
    rig.until((ros.folder / "hanging").exists)
    sent, place = len(rig.commands), rig.robot.pose
    rig.until(lambda: len(rig.commands) >= sent + 20, 3)
    assert rig.robot.pose.distance(place) > 0.15
    (ros.folder / "hang-work").unlink()

    for name in ("work", "command", "set_scan"):
        (ros.folder / f"raise-{name}").touch()
        rig.until(lambda: rig.command == ZERO)
        rig.until_status("failed", f"ZeroDivisionError('{name}')")
        (ros.folder / f"raise-{name}").unlink()
        rig.run(0.5)
        rig.set_off(5.5, 1.0)


@pytest.mark.parametrize(
    ("parameter", "advice"),
    [({"robot_raduis": 0.3}, "did you mean robot_radius"), ({"map_file": "no.yaml"}, "no.yaml")],
)
def test_a_bad_parameter_stops_the_start(ros, parameter, advice):
    process = ros.start("planner_node", **parameter)
    assert process.wait(timeout=120) == 1
    assert advice in process.output
    assert "Traceback" not in process.output
