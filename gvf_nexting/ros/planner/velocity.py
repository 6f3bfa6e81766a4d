"""Velocity commands, in the message type that the robot's driver takes."""

import time
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.duration import Duration
from rclpy.node import Node

from gvf_nexting.planning.driving.status import STOP, Command

TYPES = {"twist": Twist, "twist_stamped": TwistStamped}
_BY_NAME = {f"geometry_msgs/msg/{kind.__name__}": kind for kind in TYPES.values()}
_ONLOOKERS = ("_", "rosbag2_recorder")  # `ros2 topic echo` and `ros2 bag record`, by node name


class VelocityPublisher:
    """With type "auto" it advertises nothing until a subscriber shows which type is wanted."""

    def __init__(self, node: Node, cmd_vel_type: str) -> None:
        self._node, self._fixed = node, TYPES.get(cmd_vel_type)
        self.topic = node.resolve_topic_name("cmd_vel")
        self._publisher: Any = None
        self.problem = ""
        self.last: Command | None = None
        self.follow_subscribers()

    def follow_subscribers(self) -> None:
        subscribers = self._node.get_subscriptions_info_by_topic("cmd_vel")  # it remaps
        drivers = [s for s in subscribers if not s.node_name.startswith(_ONLOOKERS)] or subscribers
        wanted = {_BY_NAME[s.topic_type] for s in drivers if s.topic_type in _BY_NAME}
        current = self._publisher.msg_type if self._publisher else None
        kind: Any = self._fixed or current
        if not self._fixed and wanted and current not in wanted:
            kind = TwistStamped if TwistStamped in wanted else Twist
        if current and kind is not current:
            # DDS allows a process one type per topic, and the executor lets go of a publisher
            # only when it next wakes. So the next call makes the new one.
            self._node.destroy_publisher(self._publisher)
            self._publisher = None
        elif kind is not current:
            self._publisher = self._node.create_publisher(kind, "cmd_vel", 10)
            self._node.get_logger().info(f"sending {kind.__name__} on {self.topic}")
        if not wanted:
            self.problem = f"nothing takes Twist or TwistStamped on {self.topic}"
        elif wanted != {kind}:
            self.problem = f"a subscriber of {self.topic} takes another type; set cmd_vel_type"
        else:
            self.problem = ""

    def send(self, command: Command | None, frame: str) -> None:
        """Publish the command. None is silence, which leaves the topic to teleoperation."""
        self.last = command
        if command is None or self._publisher is None:
            return
        message = twist = self._publisher.msg_type()
        if isinstance(message, TwistStamped):
            message.header.stamp = self._node.get_clock().now().to_msg()
            message.header.frame_id, twist = frame, message.twist
        twist.linear.x, twist.angular.z = map(float, command)
        self._publisher.publish(message)

    def stop_for_good(self, frame: str) -> None:
        """If the robot is being driven, send zero and see that it arrives before the exit."""
        if self.last is None or self._publisher is None:
            return
        for _ in range(3):  # best-effort subscribers acknowledge nothing
            self.send(STOP, frame)
            time.sleep(0.02)
        self._publisher.wait_for_all_acked(Duration(seconds=1))
