"""Publishes a playlist over DDS."""

import array
import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import rclpy
from rclpy.duration import Duration
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from rclpy.signals import SignalHandlerOptions
from rosgraph_msgs.msg import Clock

from gvf_nexting.common.errors import NextingError
from gvf_nexting.recordings.bags.playlist import Playlist
from gvf_nexting.recordings.bags.source import Source
from gvf_nexting.ros.message_types import message_class
from gvf_nexting.stream.signals.messages import Message, fields_of, type_of

_DISCOVERY = 1.0  # seconds for subscribers to find the publishers
_FLUSH = 1.0
_CLOCK_PERIOD = 0.005
_QUEUE = 1000  # messages
_QUEUE_BYTES = 64 << 20


@contextlib.contextmanager
def open_player(playlist: Playlist, speed: float, with_clock: bool) -> Iterator["Player"]:
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    node = Node("player", context=context, enable_rosout=False, start_parameter_services=False)
    try:
        yield Player(node, playlist, speed, with_clock)
    finally:
        node.destroy_node()
        context.try_shutdown()


class Player:
    def __init__(self, node: Node, playlist: Playlist, speed: float, with_clock: bool) -> None:
        self._playlist, self._speed = playlist, speed
        self._outlets: dict[Source, _Outlet] = {}
        for source in list(playlist.sources):
            try:
                self._outlets[source] = _Outlet(node, source)
            except (NextingError, InvalidTopicNameException) as error:
                playlist.drop(source, str(error))
        self.topics = [source.name for source in self._outlets]
        self._clock = node.create_publisher(Clock, "/clock", 10) if with_clock else None

    def wait_for_subscribers(self, forever: bool) -> None:
        publishers = [outlet.publisher for outlet in self._outlets.values()]
        while forever and not any(p.get_subscription_count() for p in publishers):
            time.sleep(0.05)
        time.sleep(_DISCOVERY)

    def play(self, show_progress: Callable[[float], None]) -> None:
        start = time.monotonic()
        for cue in self._playlist:
            while (wait := start + cue.due / self._speed - time.monotonic()) > 0:
                self._tell_time(cue.stamp - round(wait * self._speed * 1e9))
                time.sleep(min(wait, _CLOCK_PERIOD) if self._clock else wait)
            self._tell_time(cue.stamp)
            self._outlets[cue.source].publish(cue.data)
            show_progress(cue.progress)

    def flush(self) -> None:
        """Give subscribers a moment to fetch the last messages."""
        time.sleep(_FLUSH / 2)  # a best-effort one sends no acknowledgement to wait for
        deadline = time.monotonic() + _FLUSH
        for outlet in self._outlets.values():
            left = max(deadline - time.monotonic(), 0)
            outlet.publisher.wait_for_all_acked(Duration(seconds=left))

    def _tell_time(self, stamp: int) -> None:
        if self._clock:
            message = Clock()
            message.clock.sec, message.clock.nanosec = divmod(stamp, 10**9)
            self._clock.publish(message)


class _Outlet:
    """One topic's publisher. Reliable, so that subscribers of either kind hear it."""

    def __init__(self, node: Node, source: Source) -> None:
        self._type = _installed_type(source.type)
        # ROS 1 messages need converting, as do those whose definition has changed since.
        self._decoder = None if self._is_native(source) else source.decoder
        largest = max(map(len, source.examples), default=1)
        qos = QoSProfile(depth=max(2, min(_QUEUE, _QUEUE_BYTES // max(largest, 1))))
        if source.channel.is_latched:
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        self.publisher = node.create_publisher(self._type, source.name, qos)

    def publish(self, data: bytes) -> None:
        if self._decoder is None:
            self.publisher.publish(data)
        elif (recorded := self._decoder.decode(data)) is not None:
            self.publisher.publish(_copy(recorded, self._type()))

    def _is_native(self, source: Source) -> bool:
        if source.channel.encoding != "cdr" or not source.examples:
            return False
        try:
            deserialize_message(source.examples[0], self._type)
        except RuntimeError:
            return False
        return True


def _installed_type(name: str) -> Any:
    return message_class(name.replace("tf/msg/tfMessage", "tf2_msgs/msg/TFMessage"))


def _copy(recorded: Message, message: Message) -> Message:
    """Fill an rclpy message with the fields that the recorded one has too."""
    names = {name.lower(): name for name in fields_of(recorded)}  # ROS 1 has CameraInfo.K
    for field in fields_of(message):
        if field in names:
            value = _converted(getattr(recorded, names[field]), getattr(message, field))
            setattr(message, f"_{field}", value)  # Humble's setters check each element, slowly
    return message


def _converted(value: Any, blank: Any) -> Any:
    if type_of(value):
        return _copy(value, blank)
    if isinstance(blank, array.array):
        return array.array(blank.typecode, np.asarray(value, blank.typecode).tobytes())
    if isinstance(blank, np.ndarray):
        return np.array(value, blank.dtype)
    if isinstance(blank, bytes):
        return bytes([value & 0xFF])
    if isinstance(value, np.ndarray):  # of bools or bytes
        return (
            value.tolist() if value.dtype == bool else [bytes([v & 0xFF]) for v in value.tolist()]
        )
    if isinstance(value, list):
        return [_copy(v, _installed_type(v.__msgtype__)()) if type_of(v) else v for v in value]
    return type(blank)(value)
