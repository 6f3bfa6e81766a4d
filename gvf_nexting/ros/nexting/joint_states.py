"""Named numbers on a topic, as a JointState that is serialised once and then patched."""

import struct
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node
from sensor_msgs.msg import JointState

# Reliable, so that every subscriber can match, but keep-last, so that none can hold the node up.
QUEUE_DEPTH = 200

_STAMP = struct.Struct("<iI")
_LENGTH = struct.Struct("<I")
_LITTLE_ENDIAN_CDR = b"\x00\x01\x00\x00"
_LAST_SECOND = 2**31 - 1
_ENCAPSULATION_BYTES = 4  # the stamp follows them


class JointStatePublisher:
    """Publishes several times faster than rclpy, which converts every name in every message."""

    def __init__(self, node: Node, topic: str) -> None:
        self.publisher = node.create_publisher(JointState, topic, QUEUE_DEPTH)
        self.listeners = self.publisher.handle.get_subscription_count
        self._send = self.publisher.handle.publish_raw

    def name(self, names: Sequence[str]) -> None:
        """Set the names that go with the values from now on."""
        # rclpy's serialize_message leaves uninitialised memory in the padding and after the end.
        data = bytearray(_LITTLE_ENDIAN_CDR + bytes(_STAMP.size))
        data += _string("") + _LENGTH.pack(len(names)) + b"".join(map(_string, names))
        data += _LENGTH.pack(len(names))
        data += bytes((_ENCAPSULATION_BYTES - len(data)) % 8)
        self._bytes = data + bytes(8 * len(names) + 2 * _LENGTH.size)  # no velocity, no effort
        self._positions = np.frombuffer(self._bytes, "<f8", len(names), len(data))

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


def _string(text: str) -> bytes:
    data = text.encode() + b"\0"
    return _LENGTH.pack(len(data)) + data + bytes(-len(data) % _LENGTH.size)
