"""The demo's user of the nodes: it sends goals, and records what it hears."""

import functools
import math
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import Imu, JointState, LaserScan
from std_msgs.msg import Float64, Header
from visualization_msgs.msg import MarkerArray

from gvf_nexting.common.errors import NextingError
from gvf_nexting.planning.driving.status import State
from gvf_nexting.ros.navigation_messages import LATCHED, write_pose
from gvf_nexting.ros.planner.frames import Frames
from gvf_nexting.ros.planner.stamps import stamp_seconds
from gvf_nexting.ros.planner.transforms import Transforms
from gvf_nexting.sim.demo_record import HORIZONS, SIGNALS, Record, TripRecord
from gvf_nexting.sim.demo_world import DEMO_GOALS
from gvf_nexting.stream.settings import horizon_name
from gvf_nexting.stream.signals.extractors import RowExtractor

NAMESPACE = "/gvf_nexting_demo"
QUEUE = 200  # messages: enough to wait while the table is drawn


class Operator(Node):
    def __init__(self) -> None:
        super().__init__("operator", namespace=NAMESPACE)
        self.record = Record()
        self._state: State | None = None
        self._under_way = False
        self._names = [f"{NAMESPACE}/{signal}" for signal in SIGNALS]
        self._extractor = RowExtractor(self._names)
        self._frames = Frames(Transforms(self, lambda: 0.0, math.inf), "map")
        self._goals = self.create_publisher(PoseStamped, "goal_pose", 1)
        for kind, topic in ((Imu, "imu"), (LaserScan, "scan")):
            self.create_subscription(kind, topic, functools.partial(self._on_sensor, topic), QUEUE)
        self.create_subscription(Odometry, "odom", self._on_odometry, QUEUE)
        self.create_subscription(DiagnosticStatus, "planner/status", self._on_status, LATCHED)
        self.create_subscription(Float64, "planner/eta", self._on_eta, 1)
        self.create_subscription(MarkerArray, "planner/learned", self._on_learned, LATCHED)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        for index, horizon in enumerate(HORIZONS):
            topic = f"nexting/forecast/{horizon_name(horizon)}"
            hear = functools.partial(self._on_forecast, index)
            self.create_subscription(JointState, topic, hear, QUEUE)

    def ready(self) -> bool:
        heard = self._state is not None and np.isfinite(self.record.forecasts).all()
        learns = self.count_publishers("nexting/alarms") > 0  # until then, it only echoes
        return bool(heard) and learns and self._goals.get_subscription_count() > 0

    def start_trip(self) -> None:
        goal = DEMO_GOALS[len(self.record.trips) % len(DEMO_GOALS)]
        message = PoseStamped(header=Header(frame_id="map"))
        write_pose(goal, message.pose.position, message.pose.orientation)
        self.record.trips.append(TripRecord())
        self._goals.publish(message)

    def arrived(self) -> bool:
        if self._state is State.FAILED:
            raise NextingError(f"the planner {self.record.status}")
        return self.record.trips[-1].finished

    def _on_sensor(self, topic: str, message: Any) -> None:
        row = np.array(self._extractor.read(f"{NAMESPACE}/{topic}", message))
        np.copyto(self.record.readings, row, where=~np.isnan(row))

    def _on_odometry(self, message: Odometry) -> None:
        self._on_sensor("odom", message)
        pose, correction, _ = self._frames.locate(message, 0.0)
        if self._under_way and correction:
            x, y, _ = correction.compose(pose)
            time, speed = stamp_seconds(message.header), message.twist.twist.linear.x
            self.record.trips[-1].track.append((time, x, y, speed))

    def _on_forecast(self, horizon: int, message: JointState) -> None:
        by_name = dict(zip(message.name, message.position, strict=True))
        self.record.forecasts[horizon] = [by_name.get(name, math.nan) for name in self._names]

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if errors := [float(v.value) for v in status.values if v.key.startswith("skill")]:
                self.record.errors[status.name.rsplit("/")[-1]] = errors

    def _on_status(self, message: DiagnosticStatus) -> None:
        self.record.status = message.message
        self._state = State(message.values[0].value)
        if self._state is State.DRIVING:
            self._under_way = True
        elif self._state is State.ARRIVED and self._under_way:
            self._under_way, self.record.trips[-1].finished = False, True

    def _on_learned(self, message: MarkerArray) -> None:
        for trip in self.record.trips[-1:]:
            trip.arrows = [
                (point.x, point.y, 1 - colour.g)
                for marker in message.markers
                for point, colour in zip(marker.points, marker.colors, strict=True)
            ]
            trip.labels = [
                (m.pose.position.x, m.pose.position.y, m.text) for m in message.markers if m.text
            ]

    def _on_eta(self, message: Float64) -> None:
        if self._under_way and math.isnan((trip := self.record.trips[-1]).predicted):
            trip.predicted = trip.seconds + message.data
