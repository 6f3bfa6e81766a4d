"""`~/plan`: the commands that a controller knows in advance."""

from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from trajectory_msgs.msg import JointTrajectory

from gvf_nexting.common.errors import NextingError
from gvf_nexting.ros.nexting.names import resolved_selector
from gvf_nexting.stream.ahead.plans import read_plan
from gvf_nexting.stream.live import LiveStream


class PlanTopic:
    def __init__(self, node: Node, stream: LiveStream) -> None:
        self.refusal: str | None = None  # of the last plan: "" if it was taken, None if none came
        self._node, self._stream = node, stream
        # Best effort, which matches every publisher.
        node.create_subscription(JointTrajectory, "~/plan", self._hear, qos_profile_sensor_data)

    def _hear(self, trajectory: JointTrajectory) -> None:
        node, ask = self._node, self._stream.lookahead
        inputs, now = ask.forecaster.inputs if ask else [], node.get_clock().now().nanoseconds
        try:
            names = [self._input(name, inputs) for name in trajectory.joint_names]
            plan = read_plan(trajectory, names, inputs, now)
        except NextingError as error:
            before, self.refusal = self.refusal, f"ignoring a plan: {error}"
            if self.refusal != before:  # a controller sends many a second
                node.get_logger().error(self.refusal)
            return
        self.refusal = ""
        if ask:
            ask.plan = plan

    def _input(self, name: str, inputs: list[str]) -> str:
        """As in `inputs`, a name may be relative to the node's namespace."""
        try:
            return name if name in inputs else resolved_selector(self._node, name)
        except NextingError:
            return name
