"""A node with no parameters, on a robot whose sensors come 0.2 s late."""

import math
from collections import deque

import numpy as np
import pytest
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry, Path
from probing import Health, connect, latest, nanoseconds, sensor
from rclpy.duration import Duration
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

RATE, LATE = 20, 4
SPEED = "/odom.twist.twist.linear.x"


class Cart:
    """It drives along y, on a clock of its own that waits for each answer."""

    def __init__(self, ros):
        self.ros, self.step, self.speed, self.places = ros, 2000, 0.0, {}
        self.clock, self.cmd_vel = sensor(ros, Clock, "/clock"), sensor(ros, Twist, "/cmd_vel")
        self.odom, self.delayed = sensor(ros, Odometry, "/odom"), deque()
        self.now = ros.listen(Odometry, "/nexting/now/odom")  # reliable, as Nav2 listens

    def drive(self, command, waits=True):
        self.step += 1
        stamp = Time(nanoseconds=self.step * 10**9 // RATE)
        place = next(reversed(self.places.values()), 0.0) + self.speed / RATE
        message = Odometry(child_frame_id="base_link")
        message.header.stamp, message.header.frame_id = stamp.to_msg(), "odom"
        pose, self.places[stamp.nanoseconds] = message.pose.pose, place
        pose.position.y, pose.orientation.z, pose.orientation.w = place, 0.707, 0.707
        message.twist.twist.linear.x, message.pose.covariance[7] = self.speed, 0.01
        self.delayed.append(message)
        self.speed += 0.4 * (command - self.speed)
        self.clock.publish(Clock(clock=stamp.to_msg()))
        self.ros.spin(0.004)
        twist, count = Twist(), len(self.now)
        twist.linear.x = float(command)
        self.cmd_vel.publish(twist)
        if len(self.delayed) > LATE:
            self.odom.publish(self.delayed.popleft())
            self.ros.wait_for(lambda: len(self.now) > count or not waits)


def plan(name, *points):
    return JointTrajectory(
        joint_names=[name],
        points=[
            JointTrajectoryPoint(positions=[value], time_from_start=Duration(seconds=t).to_msg())
            for t, value in points
        ],
    )


def test_it_finds_the_commands_makes_up_for_the_delay_and_follows_a_plan(ros):
    node, cart, health = ros.start("nexting_node", use_sim_time=True), Cart(ros), Health(ros)
    forecasts = ros.listen(JointState, "/nexting/forecast/h1000ms")
    paths = ros.listen(Path, "/nexting/path")
    previews = ros.listen(Odometry, "/nexting/preview/h500ms/odom")
    ros.wait_for(lambda: "found /cmd_vel" in node.output and "found /odom" in node.output)
    connect(ros, cart.odom)
    while not (cart.now and paths and previews):
        assert node.poll() is None, node.output
        cart.drive(0.0, waits=False)
    connect(ros, cart.odom)  # an answer still on its way would let the clock run ahead for good
    ros.spin(0.2)
    for command in np.repeat(np.random.default_rng(0).uniform(0, 1, 140), 5):
        cart.drive(command)

    stamps = [nanoseconds(message) for message in cart.now]
    assert stamps == sorted(stamps)
    missed = [m.pose.pose.position.y - cart.places[nanoseconds(m)] for m in cart.now[-200:]]
    assert np.abs(missed).mean() < 0.008  # holding the twist misses by 0.02 m
    for message in cart.now[-1], previews[-1]:
        assert (message.header.frame_id, message.child_frame_id) == ("odom", "base_link")
        q = message.pose.pose.orientation
        assert math.hypot(q.x, q.y, q.z, q.w) == pytest.approx(1, abs=1e-9)
        assert message.pose.covariance[7] - 0.01 > 100 * message.pose.covariance[0]
    assert "found /nexting" not in node.output

    plans = ros.node.create_publisher(JointTrajectory, "/nexting/plan", 10)
    connect(ros, plans)

    def forecast_after(trajectory, steps=5):
        if trajectory:
            plans.publish(trajectory)
        for _ in range(steps):
            cart.drive(0.2)
        return latest(forecasts)[SPEED]

    usual = forecast_after(None, 20)
    assert forecast_after(plan("cmd_vel.linear.x", (0.3, 0.9), (2, 0.9))) == pytest.approx(
        0.9, abs=0.1
    )
    ends = [paths[-1].poses[i].pose.position.y for i in (0, -1)]
    assert paths[-1].header.frame_id == "odom" and ends[1] - ends[0] > 0.5
    assert forecast_after(plan("/cmd_vel.linear.x", (0, math.nan))) == pytest.approx(0.9, abs=0.1)
    ros.wait_for(lambda: "must be a finite number" in health["plan"].message)
    assert "ignoring a plan: point 0 has nan for /cmd_vel.linear.x" in node.output
    assert 0.1 < forecast_after(None, 40) < usual + 0.15  # it may learn that 0.2 is held
    assert health["/cmd_vel"].level == health["/cmd_vel"].OK


def test_a_sensor_on_another_clock_is_repeated_unchanged(ros):
    node = ros.start("nexting_node", inputs="[none]")
    imu, joints = sensor(ros, Imu, "/imu"), sensor(ros, JointState, "/joint_states")
    sensor(ros, Twist, "/cmd_vel")
    imus = ros.listen(Imu, "/nexting/now/imu")
    arms = ros.listen(JointState, "/nexting/now/joint_states")
    old, arm, stamps = Imu(), JointState(name=["elbow"], position=[0.5]), []
    old.header.stamp.sec, old.orientation_covariance[0] = 5, -1.0

    def publish():
        arm.header.stamp = (ros.node.get_clock().now() - Duration(seconds=0.5)).to_msg()
        stamps.append(nanoseconds(arm))
        imu.publish(old)
        joints.publish(arm)

    ros.wait_for(lambda: imus and arms, meanwhile=publish)
    assert imus[-1] == old and "not from this node's clock" in node.output
    assert nanoseconds(arms[0]) not in stamps
    assert (arms[-1].name, list(arms[-1].position)) == (["elbow"], [0.5])
    assert "/cmd_vel" not in node.output
