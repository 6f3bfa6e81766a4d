"""What a message holds, whether rclpy or rosbags made it."""

import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from gvf_nexting.stream.timing import NO_STAMP

Message = Any

_NAME_LISTS = ("name", "joint_names")  # beside an array, as in JointState
_NAME_FIELDS = ("child_frame_id", "name")  # in each element, as in TFMessage
KEY_FIELDS = {*_NAME_LISTS, *_NAME_FIELDS}
MAX_MICROSECONDS = 2**52  # a wild stamp must still fit in 64 bits


def type_of(value: object) -> str:
    """A message's type without the middle part, such as "sensor_msgs/Imu", or else ""."""
    if hasattr(value, "__msgtype__"):
        return short_type(value.__msgtype__)
    if hasattr(value, "get_fields_and_field_types"):
        return f"{type(value).__module__.partition('.')[0]}/{type(value).__name__}"
    return ""


def short_type(name: str) -> str:
    return name.replace("/msg/", "/")


def stamp_of(message: Message) -> Any:
    """The header's stamp, or PX4's, in nanoseconds, or NO_STAMP. A stack gives an array."""
    try:
        stamp = message.header.stamp
        seconds = stamp.sec if isinstance(stamp.sec, int) else stamp.sec.astype(np.int64)
        return seconds * 10**9 + stamp.nanosec
    except AttributeError:
        if not hasattr(message, "timestamp") or not type_of(message).startswith("px4_msgs/"):
            return NO_STAMP
        microseconds = message.timestamp % MAX_MICROSECONDS
        return 1000 * (
            microseconds if isinstance(microseconds, int) else microseconds.astype(np.int64)
        )


def fields_of(message: Message) -> list[str]:
    if hasattr(message, "get_fields_and_field_types"):
        names = message.get_fields_and_field_types()
    else:
        names = vars(message)
    return [name for name in names if not name.startswith(("__", "structure_needs_"))]


def is_number(value: object) -> bool:
    # rclpy gives a `byte` field as bytes.
    return isinstance(value, (int, float, np.number, np.bool_, bytes))


def is_array(value: object) -> bool:
    return isinstance(value, (list, array.array, np.ndarray))


def keys_of(owner: Message, elements: Sequence[Any]) -> Sequence[str]:
    """The names by which an array's elements are found whatever their order, if they have any."""
    for field in _NAME_LISTS:
        names = getattr(owner, field, None)
        if isinstance(names, list) and len(names) == len(elements):
            return names
    if isinstance(elements, list) and elements:
        for field in _NAME_FIELDS:
            if isinstance(getattr(elements[0], field, None), str):
                return [getattr(element, field) for element in elements]
    return ()


def element_names(message: Message) -> set[str]:
    """The joints, frames and the like that a message carries."""
    arrays = filter(is_array, (getattr(message, field) for field in fields_of(message)))
    return {key for elements in arrays for key in keys_of(message, elements)}


def usable_keys(owner: Message, elements: Sequence[Any]) -> Sequence[str]:
    keys = keys_of(owner, elements)
    distinct = {key for key in keys if key and isinstance(key, str)}
    return keys if len(distinct) == len(keys) else ()


def position_of(key: str, keys: Sequence[str], length: int) -> int | None:
    """Where the element with that name, or else that index, is."""
    if key in keys:
        return keys.index(key)
    if key.removeprefix("-").isdecimal() and -length <= int(key) < length:
        return int(key)
    return None
