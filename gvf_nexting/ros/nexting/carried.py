"""Odometry, Imu and JointState messages carried forward: `~/now`, their previews, and `~/path`.

Nothing is worked out, or learned, for a topic that nobody listens to.
"""

from typing import Any, NamedTuple

from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion
from nav_msgs.msg import Odometry, Path
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from rclpy.time import Time
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Header

from gvf_nexting.stream.ahead.carriers import IMU, JOINT_STATE, ODOMETRY, Paths, carrier_for
from gvf_nexting.stream.ahead.lookahead import Lookahead
from gvf_nexting.stream.model import Model
from gvf_nexting.stream.settings import horizon_name
from gvf_nexting.stream.signals.messages import short_type, stamp_of
from gvf_nexting.stream.signals.selectors import columns_by_topic

_CLASSES = {ODOMETRY: Odometry, IMU: Imu, JOINT_STATE: JointState}
_PATH = "~/path"
_QUEUE_DEPTH = 50  # reliable, as Nav2's odometry subscribers require
_REWIND = 10**9  # nanoseconds; a stamp that goes back by more was not just overtaken


class _View(NamedTuple):
    publisher: Any
    carrier: Any
    seconds: float | None  # ahead; None for the present


class CarriedMessages:
    def __init__(self, node: Node) -> None:
        self._node, self._clock = node, node.get_clock()
        self._views: dict[tuple[str, str], _View] = {}  # by source and name
        self._sources: dict[str, tuple[Any, Paths, list[_View]]] = {}
        self._newest: dict[object, tuple[int, int]] = {}  # the stamps that came, and that went

    def arrange(self, model: Model) -> None:
        retired, self._views, self._sources = self._views, {}, {}
        topics, horizons = columns_by_topic(model.forecaster.signals), model.settings.horizons
        kinds = {topic: short_type(model.topics.get(topic, "")) for topic in sorted(topics)}
        odometries = [topic for topic, kind in kinds.items() if kind == ODOMETRY]
        leader = min(odometries, key=lambda t: (not t.endswith("/odom"), len(t)), default=None)
        for topic, kind in kinds.items():
            if kind not in _CLASSES:
                continue
            ahead: dict[str, float | None] = {f"~/now{topic}": None}
            if kind != JOINT_STATE:  # previews.py draws those
                ahead |= {f"~/preview/{horizon_name(h)}{topic}": h for h in horizons}
            if topic == leader:
                ahead[_PATH] = max(horizons)
            for name, seconds in ahead.items():
                view = retired.pop((topic, name), None) or self._new_view(name, kind)
                self._views[topic, name] = view._replace(seconds=seconds)
            paths = {selector.path: column for column, selector in topics[topic].items()}
            self._sources[topic] = _CLASSES[kind], paths, [self._views[topic, n] for n in ahead]
        for view in retired.values():
            self._node.destroy_publisher(view.publisher)

    def publish(self, topic: str, data: bytes, ask: Lookahead | None) -> None:
        """Call this once the stream has heard the serialised message."""
        if not (ask and topic in self._sources):
            return
        message_class, paths, views = self._sources[topic]
        for publisher, carrier, seconds in views:
            if not publisher.handle.get_subscription_count():
                continue
            message, now = deserialize_message(data, message_class), self._clock.now().nanoseconds
            if publisher.msg_type is Path:
                message = _path(message.header, carrier.path(message, paths, ask, seconds, now))
            elif seconds is not None:  # it keeps its stamp, as RViz would hold back a later one
                carrier.carry(message, paths, ask, seconds, now, holds=False)
            elif (age := self._age(topic, message, now, ask.forecaster.max_horizon)) is None:
                continue
            elif age:
                carrier.carry(message, paths, ask, age / 1e9, now, holds=True)
                message.header.stamp = Time(nanoseconds=now).to_msg()
            publisher.publish(message)

    def _age(self, topic: str, message: Any, now: int, reach: float) -> int | None:
        """How far to carry a message. None leaves it out, so that stamps never go back."""
        stamp, source = stamp_of(message), (topic, *getattr(message, "name", ()))
        age = max(now - stamp, 0) if stamp else 0
        if not stamp or abs(now - stamp) > reach * 1e9:
            age = 0
            self._node.get_logger().warning(
                f"~/now{topic} repeats {topic} unchanged, as its stamps are not from this node's "
                "clock; have its driver stamp it, synchronise the clocks, or set use_sim_time",
                throttle_duration_sec=30,
            )
        came, went = self._newest.get(source, (0, 0))
        is_rewound = stamp < came - _REWIND and (age == 0 or now < went)
        if (stamp < came or stamp + age < went) and not (is_rewound or now < went - _REWIND):
            return None
        self._newest[source] = stamp, stamp + age
        return age

    def _new_view(self, name: str, kind: str) -> _View:
        message_class = Path if name == _PATH else _CLASSES[kind]
        publisher = self._node.create_publisher(message_class, name, _QUEUE_DEPTH)
        return _View(publisher, carrier_for(kind), None)


def _path(header: Header, motions: list[Any]) -> Path:
    """Each pose is stamped with the time that it is for."""
    path, start = Path(header=header), max(Time.from_msg(header.stamp).nanoseconds, 0)
    for seconds, position, orientation, _ in motions:
        stamp = Time(nanoseconds=start + round(seconds * 1e9)).to_msg()
        pose = Pose(
            position=Point(**dict(zip("xyz", position.tolist(), strict=True))),
            orientation=Quaternion(**dict(zip("xyzw", orientation.tolist(), strict=True))),
        )
        path.poses.append(
            PoseStamped(header=Header(stamp=stamp, frame_id=header.frame_id), pose=pose)
        )
    return path
