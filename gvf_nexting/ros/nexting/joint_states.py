"""Named numbers on a topic, as a JointState that is serialised once and then patched."""

import struct
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState

# Reliable, so that every subscriber can match, but keep-last, so that none can hold the node up.
QUEUE_DEPTH = 200

_STAMP = struct.Struct("=iI")
_LAST_SECOND = 2**31 - 1
_ENCAPSULATION_BYTES = 4  # the stamp follows them


class NamedValues:
    """Publishes several times faster than rclpy, which converts every name in every message."""

    def __init__(self, node: Node, topic: str) -> None:
        self.publisher = node.create_publisher(JointState, topic, QUEUE_DEPTH)
        self.listeners = self.publisher.handle.get_subscription_count
        self._send = self.publisher.handle.publish_raw

    def name(self, names: Sequence[str]) -> None:
        """Set the names that go with the values from now on."""
        marker = np.full(len(names), np.pi)
        self._bytes = bytearray(serialize_message(JointState(name=names, position=marker.tolist())))
        offset = self._bytes.index(marker.tobytes())
        self._positions = np.frombuffer(self._bytes, np.float64, len(names), offset)

    def publish(
        self,
        nanoseconds: int,
        values: NDArray[np.float64] | float,
        missing: NDArray[np.bool_] | None = None,
    ) -> None:
        seconds, rest = divmod(nanoseconds, 10**9)
        _STAMP.pack_into(self._bytes, _ENCAPSULATION_BYTES, min(seconds, _LAST_SECOND), rest)
        self._positions[:] = values
        if missing is not None:
            self._positions[missing] = np.nan
        self._send(bytes(self._bytes))
