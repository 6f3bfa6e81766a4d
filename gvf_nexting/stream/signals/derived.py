"""Signals that are computed from a message's fields: angles, sectors and checked readings."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gvf_nexting.stream.signals.messages import Message, is_array, type_of
from gvf_nexting.stream.signals.orientations import roll_pitch_yaw, rolls_pitches_yaws
from gvf_nexting.stream.signals.scans import SECTORS, distance, nearest_ranges
from gvf_nexting.stream.signals.selectors import FieldPath


class Derivation(NamedTuple):
    """`compute` takes the `sources`, of which the first is a number, and gives the `outputs`."""

    sources: tuple[str, ...]
    compute: Callable[..., Sequence[float]]
    outputs: tuple[FieldPath, ...]
    compute_stack: Callable[..., Any] | None = None  # the same on arrays, where that pays


def _position_if_fixed(status: int, *position: float) -> Sequence[float]:
    return (math.nan,) * 3 if status < 0 else position  # -1 is no fix, and -2 unknown


_DERIVATIONS = {
    "geometry_msgs/Quaternion": Derivation(
        ("x", "y", "z", "w"), roll_pitch_yaw, (("roll",), ("pitch",), ("yaw",)), rolls_pitches_yaws
    ),
    "sensor_msgs/LaserScan": Derivation(
        ("angle_min", "angle_increment", "range_min", "range_max", "ranges"),
        nearest_ranges,
        tuple(("nearest", sector) for sector in SECTORS),
    ),
    "sensor_msgs/Range": Derivation(
        ("range", "min_range", "max_range"), lambda *fields: (distance(*fields),), (("range",),)
    ),
    "sensor_msgs/NavSatFix": Derivation(
        ("status.status", "latitude", "longitude", "altitude"),
        _position_if_fixed,
        (("latitude",), ("longitude",), ("altitude",)),
    ),
}
# PX4 keeps a quaternion in an array, with w first.
ATTITUDE = Derivation(
    ("timestamp", "q"),
    lambda _, q: roll_pitch_yaw(float(q[1]), float(q[2]), float(q[3]), float(q[0])),
    (("q_roll",), ("q_pitch",), ("q_yaw",)),
    lambda _, q: rolls_pitches_yaws(q[1], q[2], q[3], q[0]),
)


def compile_kernels() -> None:
    """Compile what any signal may need, so that no message has to wait for it."""
    roll_pitch_yaw(0.0, 0.0, 0.0, 1.0)
    nearest_ranges(0.0, 1.0, 0.0, 1.0, [distance(1.0, 0.0, 1.0)])


def derived_paths(message: Message) -> tuple[FieldPath, ...]:
    derivation = _derivation(message)
    return derivation.outputs if derivation else ()


def derivation_of(message: Message, path: FieldPath) -> Derivation | None:
    if path in derived_paths(message):
        return _derivation(message)
    if type_of(message) == "sensor_msgs/LaserScan" and len(path) == 2 and path[0] == "ranges":
        return _beam(path)
    return None


def _derivation(message: Message) -> Derivation | None:
    q: Any = getattr(message, "q", None)
    if is_array(q) and len(q) == 4 and not type_of(q[0]) and hasattr(message, "timestamp"):
        return ATTITUDE
    return _DERIVATIONS.get(type_of(message))


@functools.cache
def _beam(path: FieldPath) -> Derivation | None:
    if not path[1][1:-1].removeprefix("-").isdecimal():
        return None
    index = int(path[1][1:-1])

    def compute(minimum: float, maximum: float, ranges: Sequence[float]) -> Sequence[float]:
        present = -len(ranges) <= index < len(ranges)
        return (distance(float(ranges[index]), minimum, maximum) if present else math.nan,)

    return Derivation(("range_min", "range_max", "ranges"), compute, (path,))
