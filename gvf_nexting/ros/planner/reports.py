"""What the planner node tells its operator: status, time left, plan and travel times."""

import math
import time

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from nav_msgs.msg import OccupancyGrid, Path
from rclpy.node import Node
from std_msgs.msg import Float64, Header

from gvf_nexting.planning.driving.navigator import Navigator
from gvf_nexting.planning.driving.status import State
from gvf_nexting.ros.navigation_messages import LATCHED, path_message, travel_time_message

GRID_PERIOD = 2.0  # seconds; a grid costs a sweep of the whole map
LEVELS = {
    State.WAITING: DiagnosticStatus.WARN,
    State.RECOVERING: DiagnosticStatus.WARN,
    State.FAILED: DiagnosticStatus.ERROR,
}


class Reports:
    def __init__(self, node: Node, navigator: Navigator) -> None:
        self._node, self._navigator = node, navigator
        self._name = node.get_fully_qualified_name()
        self._status = node.create_publisher(DiagnosticStatus, "~/status", LATCHED)
        self._eta = node.create_publisher(Float64, "~/eta", 10)
        self._plan = node.create_publisher(Path, "plan", LATCHED)
        self._grid = node.create_publisher(OccupancyGrid, "~/travel_time", LATCHED)
        self._message = ""
        self._shown: object = None
        self._gridded: object = None
        self._grid_due = 0.0

    def progress(self, causes: list[str], repeat: bool = False) -> DiagnosticStatus:
        """Publish the status if it has changed. `causes` explain a wait or a failure further."""
        status = self._describe(causes)
        changed = status.message != self._message
        if changed:
            self._message = status.message
            self._node.get_logger().info(status.message)
        if changed or repeat:
            self._status.publish(status)
        eta = 0.0 if self._navigator.status.state is State.ARRIVED else self._navigator.eta
        if not math.isnan(eta) and (changed or self._navigator.active):
            self._eta.publish(Float64(data=float(eta)))
        return status

    def route(self, frame: str) -> None:
        """Publish a new route, and its travel times if anyone looks. For the planning thread."""
        route = self._navigator.route
        abandoned = self._navigator.status.state in (State.CANCELLED, State.FAILED)
        if route is not self._shown and (route or abandoned):
            self._shown, header = route, self._header(frame)
            self._plan.publish(path_message(header, route.points) if route else Path(header=header))
        if (
            route is not None
            and route is not self._gridded
            and time.monotonic() > self._grid_due
            and self._grid.get_subscription_count()
            and (field := self._navigator.travel_times())
        ):
            self._grid.publish(travel_time_message(self._header(frame), *field))
            self._gridded, self._grid_due = route, time.monotonic() + GRID_PERIOD

    def _describe(self, causes: list[str]) -> DiagnosticStatus:
        state, reason = self._navigator.status
        reason = "; ".join(filter(None, [reason, *(causes if state in LEVELS else [])]))
        return DiagnosticStatus(
            name=f"{self._name[1:]}: trip",
            hardware_id=self._name,
            level=LEVELS.get(state, DiagnosticStatus.OK),
            message=f"{state.value}: {reason}" if reason else state.value,
            values=[KeyValue(key="state", value=state.value), KeyValue(key="reason", value=reason)],
        )

    def _header(self, frame: str) -> Header:
        return Header(stamp=self._node.get_clock().now().to_msg(), frame_id=frame)
