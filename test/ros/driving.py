"""A simulated robot in the test's own process, wired to a real planner node over DDS.

The test owns /clock and steps it as fast as the node answers, so no result rests on wall time.
"""

import math
import os
import time

import interfaces
import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped, Twist
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.ros.navigation_messages import LATCHED, write_pose
from gvf_nexting.ros.sim import messages as sim_messages
from gvf_nexting.sim.robot import Robot
from gvf_nexting.sim.world import Box, World

STEP = 0.05
START = Pose(1.0, 1.0, 0.0)
ENDED = ("arrived", "failed", "cancelled")
# At exit, the node waits up to a second for a reliable subscriber to acknowledge its zero.
UNACKED = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)


def room(*walls):
    """6 m by 4 m, with an outer wall."""
    floor = World(np.pad(np.zeros((76, 116)), 2, constant_values=1), 0.05)
    return World(np.any([floor.occupied, *(floor.cells(Box(*w)) for w in walls)], axis=0), 0.05)


def with_tf2_msgs():
    """Make tf2_msgs importable here, and return what a node's environment needs for the same."""
    folders = [str(interfaces.provide("tf2_msgs", interfaces.TF2_MSGS)), os.getenv("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, folders))}


class Rig:
    """`faults[topic]` edits each message before it is sent, or drops it by returning None."""

    def __init__(
        self, ros, world=None, *, tf=False, prefix="", cmd_vel=Twist, qos=UNACKED, **robot
    ):
        self.ros, self.prefix, self.qos = ros, prefix, qos
        self.robot = Robot(world or room(), robot.pop("start", START), **robot)
        self.clock, self.steps = 100.0, 0
        self.faults, self.publishers, self.environment = {}, {}, {}
        self.commands = []  # (speed, turn rate)
        self.statuses = ros.listen(DiagnosticStatus, f"{prefix}/planner/status", LATCHED)
        self.take_commands(cmd_vel)
        self._clock = ros.node.create_publisher(Clock, "/clock", 10)
        self._advertise(Odometry, "odom", qos_profile_sensor_data)
        self._advertise(LaserScan, "scan", qos_profile_sensor_data)
        self._advertise(PoseStamped, "goal_pose", 1)
        self.tf = tf
        if tf:
            self.environment = with_tf2_msgs()
            from tf2_msgs.msg import TFMessage

            self._advertise(TFMessage, "tf", 100)
            self._advertise(TFMessage, "tf_static", LATCHED)

    def take_commands(self, kind, name="cmd_vel"):
        def hear(message):
            self.last_message, twist = message, getattr(message, "twist", message)
            self.commands.append((twist.linear.x, twist.angular.z))

        topic = f"{self.prefix}/{name}"
        self.driver = self.ros.node.create_subscription(kind, topic, hear, self.qos)

    def publish_map(self, world=None, qos=LATCHED):
        if "map" not in self.publishers:
            self._advertise(OccupancyGrid, "map", qos)
        self._send("map", sim_messages.map_message(self.header("map"), world or self.robot.world))

    def publish_mount(self):
        mount = sim_messages.transform_message(
            self.header("base_link"), "laser", self.robot.lidar.mount
        )
        if self.robot.lidar.upside_down:  # half a turn about its own x axis
            q = mount.transform.rotation
            q.x, q.y, q.z, q.w = q.w, q.z, 0.0, 0.0
        self._send("tf_static", self.publishers["tf_static"].msg_type(transforms=[mount]))

    def start(self, program=("planner_node",), **parameters):
        """Start the node, and wait until it hears the robot and can command it."""
        namespace = ["--ros-args", "-r", f"__ns:={self.prefix}", "--"] if self.prefix else []
        self.statuses.clear()
        self.process = self.ros.start(
            *program, *namespace, environment=self.environment, use_sim_time=True, **parameters
        )
        needed = [p for name, p in self.publishers.items() if name in ("odom", "goal_pose", "tf")]
        self.ros.wait_for(lambda: self.statuses or self.process.poll() is not None)
        assert self.statuses, self.process.output
        self.ros.wait_for(
            lambda: (
                all(publisher.get_subscription_count() for publisher in needed)
                and "sending Twist" in self.process.output
            )
        )
        self.run(0.5)
        return self

    def send_goal(self, x, y, yaw=0.0, frame="map"):
        goal = PoseStamped(header=Header(frame_id=frame))
        write_pose(Pose(x, y, yaw), goal.pose.position, goal.pose.orientation)
        self._send("goal_pose", goal)

    def set_off(self, *goal, **frame):
        self.commands.clear()
        self.send_goal(*goal, **frame)
        self.until_moving()

    def drive_to(self, x, y, yaw=0.0, frame="map"):
        self.set_off(x, y, yaw, frame=frame)
        self.until_arrived(x, y, yaw)

    def until_arrived(self, x, y, yaw=0.0):
        self.until(lambda: self.status.startswith(ENDED))
        assert self.status.startswith("arrived")
        assert self.robot.pose.distance(Pose(x, y, yaw)) < 0.2
        assert abs(math.remainder(self.robot.pose.yaw - yaw, math.tau)) < 0.2

    def until_moving(self):
        self.until(lambda: self.command[0] > 0.15 and self.status.startswith("driving"))

    def until_status(self, *words):
        self.until(lambda: all(word in self.status for word in words))

    @property
    def status(self):
        return self.statuses[-1].message

    @property
    def command(self):
        return self.commands[-1] if self.commands else (0.0, 0.0)

    def run(self, seconds):
        for _ in range(round(seconds / STEP)):
            self.step()

    def until(self, condition, seconds=120):
        deadline = self.clock + seconds
        while not condition():
            assert self.clock < deadline, f"{self.status}\n{self.process.output}"
            self.step()

    def step(self):
        robot = self.robot
        robot.step(*self.command, STEP)
        self.clock, self.steps = self.clock + STEP, self.steps + 1
        if self.tf:
            links = [("map", "odom", robot.correction), ("odom", "base_link", robot.odometry)]
            transforms = [sim_messages.transform_message(self.header(a), *b) for a, *b in links]
            self._send("tf", self.publishers["tf"].msg_type(transforms=transforms))
        odom, lidar = ("odom", "laser") if self.tf else ("map", "base_link")
        self._send("odom", sim_messages.odometry_message(self.header(odom), robot))
        if self.steps % 2:
            self._send("scan", sim_messages.scan_message(self.header(lidar), robot))
        self._clock.publish(Clock(clock=self.header("").stamp))

        # A node that is moving the robot answers every tick. Otherwise, leave it time to plan.
        moving, answered = any(self.command), len(self.commands)
        deadline = time.monotonic() + (0.2 if moving else 0.01)
        while time.monotonic() < deadline and not (moving and len(self.commands) > answered):
            self.ros.executor.spin_once(timeout_sec=0.002)

    def header(self, frame):
        stamp = Time(nanoseconds=round(self.clock * 1e3) * 10**6).to_msg()
        return Header(stamp=stamp, frame_id=frame)

    def _advertise(self, kind, topic, qos):
        self.publishers[topic] = self.ros.node.create_publisher(kind, f"{self.prefix}/{topic}", qos)

    def _send(self, topic, message):
        if (message := self.faults.get(topic, lambda same: same)(message)) is not None:
            self.publishers[topic].publish(message)
