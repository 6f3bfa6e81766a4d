"""The real planner node, as Nav2's clients use it."""

import importlib
import os

import interfaces
import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from driving import Rig, room
from geometry_msgs.msg import PoseArray, PoseStamped
from lifecycle_msgs.srv import GetState
from nav_msgs.msg import OccupancyGrid
from rclpy.action import ActionClient
from std_msgs.msg import Header

from gvf_nexting import Pose
from gvf_nexting.ros.navigation_messages import LATCHED, grid_message, write_pose

QUICK = {"max_speed": 0.5, "max_acceleration": 1.0, "max_turn_rate": 2.0}
RESULTS = {"humble": "std_msgs/Empty result", "jazzy": "uint16 error_code\nstring error_msg"}
FEEDBACK = """geometry_msgs/PoseStamped current_pose
builtin_interfaces/Duration navigation_time
builtin_interfaces/Duration estimated_time_remaining
int16 number_of_recoveries
float32 distance_remaining"""


def definitions(result):
    rest = f"string behavior_tree\n---\n{result}\n---\n{FEEDBACK}"
    return {
        "NavigateToPose": f"geometry_msgs/PoseStamped pose\n{rest}",
        "NavigateThroughPoses": f"geometry_msgs/PoseStamped[] poses\n{rest}\n"
        "int16 number_of_poses_remaining",
    }


def pose(x, y, frame="map"):
    stamped = PoseStamped(header=Header(frame_id=frame))
    write_pose(Pose(x, y, 0.0), stamped.pose.position, stamped.pose.orientation)
    return stamped


class Client:
    """A node that can import nav2_msgs, and a client of both its actions."""

    def __init__(self, ros, result=RESULTS["jazzy"]):
        folder = interfaces.provide("nav2_msgs", definitions(result))
        self.rig = rig = Rig(ros, room())
        rig.environment["PYTHONPATH"] = os.pathsep.join([str(folder), os.getenv("PYTHONPATH", "")])
        rig.publish_map()
        rig.start(**QUICK)
        self.types, self.feedback = importlib.import_module("nav2_msgs.action"), []
        self.to = ActionClient(ros.node, self.types.NavigateToPose, "navigate_to_pose")
        self.through = ActionClient(
            ros.node, self.types.NavigateThroughPoses, "navigate_through_poses"
        )
        ros.wait_for(lambda: self.to.server_is_ready() and self.through.server_is_ready())
        rig.run(0.5)

    def send(self, **goal):
        client, kind = self.to, self.types.NavigateToPose
        if "poses" in goal:
            client, kind = self.through, self.types.NavigateThroughPoses
        sent = client.send_goal_async(kind.Goal(**goal), lambda m: self.feedback.append(m.feedback))
        return self.wait(sent)

    def result(self, handle):
        return self.wait(handle.get_result_async())

    def wait(self, future):
        self.rig.until(future.done)
        return future.result()


def test_a_goal_is_driven_to_with_feedback(ros):
    client = Client(ros)
    assert ros.call(GetState, "bt_navigator/get_state").current_state.label == "active"
    outcome = client.result(client.send(pose=pose(4.0, 1.0)))
    assert (outcome.status, outcome.result.error_code) == (GoalStatus.STATUS_SUCCEEDED, 0)
    assert client.rig.robot.pose.distance(Pose(4.0, 1.0, 0.0)) < 0.2
    for feedback in client.feedback:
        left = 4.0 - feedback.current_pose.pose.position.x
        assert feedback.distance_remaining == pytest.approx(left, abs=0.15)
    promised = max(f.estimated_time_remaining.sec for f in client.feedback)
    assert promised == pytest.approx(client.feedback[-1].navigation_time.sec, abs=2)


def test_poses_are_passed_in_order(ros):
    client, stops = Client(ros), [(2.5, 3.0), (4.5, 3.0), (4.0, 1.0)]
    outcome = client.result(client.send(poses=[pose(*stop) for stop in stops]))
    assert outcome.status == GoalStatus.STATUS_SUCCEEDED
    places = [f.current_pose.pose.position for f in client.feedback]
    gaps = np.linalg.norm(np.array([(p.x, p.y) for p in places])[:, None] - stops, axis=2)
    assert gaps.min(axis=0).max() < 0.35 and np.all(np.diff(gaps.argmin(axis=0)) > 0)
    assert list(dict.fromkeys(f.number_of_poses_remaining for f in client.feedback)) == [3, 2, 1]


def test_goals_are_preempted_cancelled_and_aborted_with_their_reasons(ros):
    client = Client(ros)
    rig, first = client.rig, client.send(pose=pose(5.0, 1.0))
    rig.until_moving()
    second = client.send(poses=[pose(5.0, 3.0)])
    outcome = client.result(first)
    assert outcome.status == GoalStatus.STATUS_ABORTED and "preempted" in outcome.result.error_msg

    rig.until_moving()
    assert client.wait(second.cancel_goal_async()).goals_canceling
    assert client.result(second).status == GoalStatus.STATUS_CANCELED
    rig.run(0.1)
    assert rig.command == (0, 0)

    third = client.send(pose=pose(5.0, 1.0))
    rig.until_moving()
    rig.send_goal(1.0, 3.0)
    assert "preempted" in client.result(third).result.error_msg

    goals = ros.node.create_publisher(PoseArray, "/goals", 1)
    ros.wait_for(goals.get_subscription_count)
    fourth = client.send(pose=pose(5.0, 1.0))
    rig.until_moving()
    goals.publish(PoseArray(poses=[pose(5.0, 3.0).pose, pose(1.0, 3.0).pose]))
    assert "preempted" in client.result(fourth).result.error_msg
    assert client.result(client.send(poses=[])).result.error_msg == "the goal has no poses"

    rig.until_moving()
    outcome = client.result(client.send(pose=pose(40.0, 1.0)))
    assert outcome.status == GoalStatus.STATUS_ABORTED and outcome.result.error_code
    assert "off the map" in outcome.result.error_msg
    rig.run(0.1)
    assert rig.command == (0, 0)

    last = client.send(pose=pose(5.0, 1.0)).get_result_async()
    rig.until_moving()
    assert rig.process.stop() == 0
    ros.wait_for(last.done)
    assert "shut down" in last.result().result.error_msg


def test_the_fields_of_humble_work_too(ros):
    """A process can load one nav2_msgs only, so this one's client runs apart."""
    folder = interfaces.build("nav2_msgs", definitions(RESULTS["humble"]))
    rig = Rig(ros, room())
    rig.environment["PYTHONPATH"] = os.pathsep.join([str(folder), os.getenv("PYTHONPATH", "")])
    rig.publish_map()
    rig.start(**QUICK)
    script = """
import rclpy
from nav2_msgs.action import NavigateToPose
from rclpy.action import ActionClient

rclpy.init()
node = rclpy.create_node("client")
client, goal = ActionClient(node, NavigateToPose, "navigate_to_pose"), NavigateToPose.Goal()
client.wait_for_server()
for goal.pose.pose.position.x in 40.0, 1.5:
    goal.pose.pose.position.y = 1.0
    rclpy.spin_until_future_complete(node, sent := client.send_goal_async(goal))
    rclpy.spin_until_future_complete(node, ended := sent.result().get_result_async())
    print("status", ended.result().status)
"""
    client = ros.start("python", "-c", script, environment=rig.environment)
    ros.wait_for(lambda: client.poll() is not None, meanwhile=rig.step)
    statuses = GoalStatus.STATUS_ABORTED, GoalStatus.STATUS_SUCCEEDED
    assert "".join(f"status {status}\n" for status in statuses) in client.output


def test_a_keepout_mask_is_driven_round(ros):
    rig, cells = Rig(ros, room()), np.full((12, 5), 100, np.int8)
    mask = grid_message(Header(frame_id="map"), cells, 0.2, Pose(2.5, 0.0, 0.0))
    publisher = ros.node.create_publisher(OccupancyGrid, "keepout_filter_mask", LATCHED)
    publisher.publish(mask)
    rig.publish_map()
    rig.start(**QUICK).set_off(5.0, 1.0)
    rig.until(lambda: rig.robot.pose.x > 3.0)
    assert rig.robot.pose.y > 2.6
    rig.until_arrived(5.0, 1.0)
    rig.send_goal(3.0, 1.0)
    rig.until_status("failed", "keep-out zone")
    served = (interfaces.PREFIX / "share" / "nav2_msgs").exists()
    assert rig.process.output.count("Nav2's actions are not served") == (not served)
