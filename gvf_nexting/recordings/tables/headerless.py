"""Names for the columns of formats that write none: `ros2 topic echo --csv`, and TUM's poses."""

import itertools
import math
from collections.abc import Sequence

from gvf_nexting.common.errors import NextingError
from gvf_nexting.recordings.tables.cells import parse_number


def _fields(stem: str, parts: str = "xyz") -> list[str]:
    return [f"{stem}.{part}" for part in parts]


def _items(stem: str, count: int) -> list[str]:
    return [f"{stem}[{index}]" for index in range(count)]


_POSE = [*_fields("pose.position"), *_fields("pose.orientation", "xyzw")]
_UNCERTAIN_POSE = [*(f"pose.{name}" for name in _POSE), *_items("pose.covariance", 36)]
_ODOMETRY = [
    "child_frame_id",
    *_UNCERTAIN_POSE,
    *(*_fields("twist.twist.linear"), *_fields("twist.twist.angular")),
    *_items("twist.covariance", 36),
]
_IMU = [
    *(*_fields("orientation", "xyzw"), *_items("orientation_covariance", 9)),
    *(*_fields("angular_velocity"), *_items("angular_velocity_covariance", 9)),
    *(*_fields("linear_acceleration"), *_items("linear_acceleration_covariance", 9)),
]
_SCAN = "angle_min angle_max angle_increment time_increment scan_time range_min range_max"
_CUT = "..."  # ends an array that was too long to print


def known_names(rows: Sequence[Sequence[str]]) -> list[str]:
    """Those of as many of the first columns as are recognised."""
    rows = rows[:-1]  # which may be cut short
    if not rows:
        return []
    row = rows[len(rows) // 2]
    if all(len(r) == 8 and _is_unit(r[4:]) for r in rows):
        return ["", "tx", "ty", "tz", "qx", "qy", "qz", "qw"]
    if len(row) < 4 or not _is_text(row[2]) or not _are_stamps(rows):
        return []
    if len({len(r) for r in rows}) > 1:
        raise NextingError(
            "the arrays of `ros2 topic echo --csv` change in length, so a column would mix "
            "fields; echo without --csv, or record a bag"
        )
    message = _message(row[3:]) or ([] if row[-1] else _message(row[3:-1]))
    return ["header.stamp.sec", "header.stamp.nanosec", "header.frame_id", *message]


def _are_stamps(rows: Sequence[Sequence[str]]) -> bool:
    parts = [parse_number(cell, ".") or 0.0 for row in rows for cell in row[:2]]
    return not any(part % 1 for part in parts) and 1e6 < max(parts[1::2], default=0) < 1e9


def _message(cells: Sequence[str]) -> list[str]:
    texts = len(list(itertools.takewhile(_is_text, cells)))
    if texts == 1 and len(cells) == len(_ODOMETRY):
        return _ODOMETRY
    if texts:
        return _joint_state(cells, len(list(itertools.takewhile(bool, cells[:texts]))))
    if len(cells) == len(_IMU) and _is_unit(cells[:4], or_zero=True):
        return _IMU
    for pose in _POSE, _UNCERTAIN_POSE:
        if len(cells) == len(pose) and _is_unit(cells[3:7]):
            return pose
    return _scan(cells)


def _joint_state(cells: Sequence[str], joints: int) -> list[str]:
    names = _items("name", joints)
    for field in "position", "velocity", "effort":
        if len(names) < len(cells):
            names += _items(field, joints) if cells[len(names)] else [""]  # an empty array
    return names if len(names) == len(cells) else []


def _scan(cells: Sequence[str]) -> list[str]:
    if len(cells) < 16:
        return []
    start, end, step = (parse_number(cell, ".") or 0.0 for cell in cells[:3])
    beams, due = cells[7:], (end - start) / step if step else 0
    if _CUT in beams and due >= (count := beams.index(_CUT)) - 1:
        cut = ["the other ranges (echo with --full-length to keep them)"]
    elif abs(due - (count := len(beams) // 2 if beams[-1] else len(beams) - 1)) < 2:
        cut = []
    else:
        return []
    ranges = [*_items("ranges", count), *cut]
    return [*_SCAN.split(), *ranges, *_items("intensities", len(beams) - len(ranges))]


def _is_text(cell: str) -> bool:
    return not cell or parse_number(cell, ".") is None


def _is_unit(cells: Sequence[str], or_zero: bool = False) -> bool:
    length = math.hypot(*(parse_number(cell, ".") or 0.0 for cell in cells))
    return abs(length - 1) < 1e-3 or (or_zero and not length)
