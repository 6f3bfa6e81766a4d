"""What the real planner node does with what it has learned: plans, a choice of goals, and RViz."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from driving import Rig
from geometry_msgs.msg import PoseArray, PoseStamped
from nav_msgs.srv import GetPlan
from rclpy.time import Time
from visualization_msgs.msg import MarkerArray

from gvf_nexting import Pose
from gvf_nexting.ros.navigation_messages import LATCHED, write_pose
from gvf_nexting.sim.world import Box, World

STORED = Path(__file__).parents[2] / "stored" / "planner-model-1.npz"  # a carpet at (4, 1.5)


def two_rooms():
    world = World([[True] * 160] * 120, 0.05)
    areas = Box(0.1, 0.1, 3.9, 5.9), Box(4.1, 0.1, 7.9, 5.9), Box(3, 1, 5, 2), Box(3, 3.5, 5, 4.5)
    return World(~sum(map(world.cells, areas), False).astype(bool), 0.05)


def stamped(x, y, frame="map"):
    message = PoseStamped()
    message.header.frame_id = frame
    write_pose(Pose(x, y, 0.0), message.pose.position, message.pose.orientation)
    return message


def test_plans_goals_and_markers_follow_what_was_learned(ros):
    rig = Rig(ros, two_rooms(), start=Pose(2.5, 1.5, 0.0))
    drawn = ros.listen(MarkerArray, "/planner/learned", LATCHED)
    goals = ros.node.create_publisher(PoseArray, "/goals", 1)
    rig.publish_map()
    rig.start(model_file=str(shutil.copy(STORED, ros.folder)), max_speed=0.5)

    def plan(start, goal):
        request = GetPlan.Request(start=start, goal=goal)
        return ros.call(GetPlan, "/planner/get_plan", request).plan.poses

    def seconds(poses):
        first, last = (Time.from_msg(poses[end].header.stamp).nanoseconds for end in (0, -1))
        return (last - first) / 1e9

    assert max(p.pose.position.y for p in plan(stamped(1.0, 1.5), stamped(7.0, 1.5))) > 3.5
    assert seconds(plan(stamped(1.0, 4.0), stamped(7.0, 4.0))) == pytest.approx(12, rel=0.1)
    assert seconds(plan(stamped(2.5, 1.5), stamped(4.5, 1.5))) > 8  # 4 s on open floor
    assert not plan(stamped(1.0, 1.5), stamped(4.0, 2.8))
    assert not plan(stamped(1.0, 1.5), stamped(float("nan"), 2.8))
    assert not plan(stamped(1.0, 1.5, "nowhere"), stamped(7.0, 1.5))
    assert "no plan: the goal (4, 2.8) is in an obstacle" in rig.process.output
    assert not rig.commands
    ros.wait_for(lambda: drawn and drawn[-1].markers[-1].points)
    middle = np.mean([(point.x, point.y) for point in drawn[-1].markers[-1].points], axis=0)
    assert middle == pytest.approx((4.0, 1.5), abs=0.5)

    ros.wait_for(goals.get_subscription_count)
    goals.publish(PoseArray())
    rig.until_status("failed", "0 goals")
    poses = [stamped(*place).pose for place in [(5.2, 1.5), (4.0, 2.8), (2.0, 5.0)]]
    goals.publish(PoseArray(poses=poses))
    rig.until_moving()
    rig.until_arrived(2.0, 5.0)
