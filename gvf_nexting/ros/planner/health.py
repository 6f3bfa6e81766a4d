"""The planner node's health, on /diagnostics and in its log."""

import math
import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from gvf_nexting.planning.driving.settings import PlannerSettings

DISCOVERY_TIME = 3.0  # seconds from the start in which silence is not worth logging


class Health:
    def __init__(self, node: Node, settings: PlannerSettings) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._timeouts = {"odom": settings.odometry_timeout}
        if settings.use_lidar:
            self._timeouts["scan"] = settings.scan_timeout
        self._heard = dict.fromkeys(self._timeouts, -math.inf)
        self._started = self._ticked = self._reported = time.monotonic()
        self._ticks = 0
        self._logged: set[str] = set()

    def hear(self, topic: str, now: float) -> None:
        self._heard[topic] = now

    def tick(self) -> None:
        self._ticks, self._ticked = self._ticks + 1, time.monotonic()

    @property
    def clock_stopped(self) -> bool:
        """Control runs on the node's clock, so nothing times out while /clock stands still."""
        return time.monotonic() - self._ticked > 2 * self._timeouts["odom"]

    def report(
        self, now: float, trip: DiagnosticStatus, known: list[str], delays: dict[str, float]
    ) -> None:
        """Publish the trip's status and every problem, and log each problem as it begins."""
        problems = list(dict.fromkeys(filter(None, known)))
        if self.clock_stopped:
            problems.append("the clock is not running; is /clock published?")
        wall = time.monotonic()
        values = {"control rate (Hz)": self._ticks / (wall - self._reported)}
        values |= {f"{topic} delay (s)": delay for topic, delay in delays.items()}
        self._ticks, self._reported = 0, wall
        for topic, timeout in self._timeouts.items():
            age = values[f"{topic} age (s)"] = now - self._heard[topic]
            if age > timeout:
                problems.append(f"nothing is arriving on {self._node.resolve_topic_name(topic)}")
        if wall - self._started > DISCOVERY_TIME:
            for problem in set(problems) - self._logged:
                self._node.get_logger().warning(problem)
            self._logged = set(problems)

        health = DiagnosticStatus(
            name=f"{trip.hardware_id[1:]}: health",
            hardware_id=trip.hardware_id,
            level=DiagnosticStatus.WARN if problems else DiagnosticStatus.OK,
            message="; ".join(problems) or "ok",
            values=[KeyValue(key=key, value=f"{value:.3g}") for key, value in values.items()],
        )
        report = DiagnosticArray(status=[trip, health])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)
