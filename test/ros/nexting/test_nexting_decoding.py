import struct

import numpy as np
import pytest
from geometry_msgs.msg import Twist, WrenchStamped
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Imu, JointState, LaserScan, NavSatFix, Range
from std_msgs.msg import Empty

from gvf_nexting.ros.nexting.decoding import UNREADABLE, decoder
from gvf_nexting.stream.signals.messages import type_of


def scrambled(message, random):
    for name in message.get_fields_and_field_types():
        value = getattr(message, name)
        if hasattr(value, "get_fields_and_field_types"):
            scrambled(value, random)
        elif isinstance(value, str):
            setattr(message, name, "é"[: random.integers(2)] + "x" * random.integers(9))
        elif isinstance(value, int | float):
            setattr(message, name, type(value)(random.uniform(0, 100)))
        elif isinstance(value, np.ndarray):
            value[:] = random.normal(size=len(value))
    return message


def assert_same(ours, theirs):
    if hasattr(theirs, "get_fields_and_field_types"):
        assert type_of(ours) == type_of(theirs)
        for name in theirs.get_fields_and_field_types():
            assert_same(getattr(ours, name), getattr(theirs, name))
    else:
        np.testing.assert_equal(ours, theirs)


@pytest.mark.parametrize(
    "kind", [Imu, Odometry, Range, Twist, WrenchStamped, NavSatFix, JointState, LaserScan, Empty]
)
def test_it_decodes_as_rclpy_does(kind):
    decode, random = decoder(kind), np.random.default_rng(0)
    for _ in range(40):
        data = serialize_message(scrambled(kind(), random))
        assert_same(decode(data), deserialize_message(data, kind))


def test_xcdr2_is_read():
    fields = struct.pack("<iII", 1, 2, 5) + b"base\0\0\0\0" + struct.pack("<6d", *range(6))
    assert decoder(WrenchStamped)(b"\x00\x07\x00\x00" + fields).wrench.torque.z == 5


def test_a_message_cut_short_anywhere_is_unreadable():
    decode, data = decoder(Imu), serialize_message(Imu())
    for length in range(2, 300):
        with pytest.raises(UNREADABLE):
            decode(data[:length])
