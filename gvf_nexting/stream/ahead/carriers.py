"""Carries a topic's newest message forward in time, in its own type. It changes it in place."""

import math
from collections.abc import Mapping
from operator import attrgetter
from typing import Any

import numpy as np

from gvf_nexting.common.arrays import Floats
from gvf_nexting.stream.ahead.lookahead import Lookahead
from gvf_nexting.stream.ahead.motion import (
    ANGULAR,
    FRACTIONS,
    LINEAR,
    ORIENTATION,
    POSITION,
    RATES,
    Motion,
    MotionPredictor,
)
from gvf_nexting.stream.signals.messages import Message, stamp_of
from gvf_nexting.stream.signals.selectors import FieldPath

ODOMETRY, IMU, JOINT_STATE = "nav_msgs/Odometry", "sensor_msgs/Imu", "sensor_msgs/JointState"

# Where each type keeps its position, orientation, and linear and angular rate.
_PARTS = {
    ODOMETRY: (
        *("pose.pose.position", "pose.pose.orientation"),
        *("twist.twist.linear", "twist.twist.angular"),
    ),
    IMU: ("", "orientation", "linear_acceleration", "angular_velocity"),
}
_AXES = "xyz", ("roll", "pitch", "yaw"), "xyz", "xyz"
_XYZ, _XYZW = attrgetter(*"xyz"), attrgetter(*"xyzw")

Paths = Mapping[FieldPath, int]  # a topic's signals, and their columns


class JointCarrier:
    """Moves each number by its forecast change. One that is not forecast stays as it is."""

    def carry(
        self, joints: Message, paths: Paths, ask: Lookahead, seconds: float, now: int, holds: bool
    ) -> None:
        found = [
            (getattr(joints, field), index, column)
            for field in ("position", "velocity", "effort")
            for index, name in enumerate(joints.name[: len(getattr(joints, field))])
            if (column := paths.get((field, f"[{name}]"), paths.get((field, f"[{index}]"))))
            is not None
        ]
        if found:
            heard = max(ask.heard(column) for *_, column in found)
            (start, end), _ = ask.at(heard, np.array([0, seconds]), now, holds)
            changes = np.nan_to_num(end - start)
            for values, index, column in found:
                values[index] += changes[column]


class MotionCarrier:
    """For Odometry and Imu. Covariances grow by the expected error, and frames stay."""

    def __init__(self, kind: str) -> None:
        self._kind, self._predictor = kind, MotionPredictor(translates=kind == ODOMETRY)
        self._parts = [attrgetter(part) if part else None for part in _PARTS[kind]]
        self._paths = [
            (*part.split("."), axis)
            for part, axes in zip(_PARTS[kind], _AXES, strict=True)
            for axis in axes
        ]

    def carry(
        self, message: Message, paths: Paths, ask: Lookahead, seconds: float, now: int, holds: bool
    ) -> None:
        parts = [part and part(message) for part in self._parts]
        has_orientation = self._orientation(message, parts[1]) is not None
        if not (prediction := self._predict(message, paths, ask, seconds, now, holds)):
            return
        start, changes, deviations = prediction
        end = start.changed(changes[-1], start.time + seconds)
        values = end.position, end.orientation if has_orientation else (), *end.rates.reshape(2, 3)
        for part, numbers in zip(parts, values, strict=True):
            for axis, number in zip("xyzw", numbers if part else (), strict=False):
                setattr(part, axis, float(number))
        variances, axes = deviations**2, start.axes
        pose = [axes * variances[part] @ axes.T for part in (POSITION, ORIENTATION)]
        if self._kind == ODOMETRY:  # a pose's covariance is in the fixed frame's axes
            covariance = message.pose.covariance.reshape(6, 6)
            covariance[:3, :3] += pose[0]
            covariance[3:, 3:] += pose[1]
            message.twist.covariance[::7] += variances[RATES]
            return
        growths = pose[1], np.diag(variances[LINEAR]), np.diag(variances[ANGULAR])
        for field, growth in zip(_PARTS[IMU][1:], growths, strict=True):
            if (covariance := getattr(message, f"{field}_covariance"))[0] != -1:  # not measured
                covariance += growth.ravel()

    def path(
        self, message: Message, paths: Paths, ask: Lookahead, seconds: float, now: int
    ) -> list[Motion]:
        """The way from the message's pose on, with times that count from it."""
        if not (prediction := self._predict(message, paths, ask, seconds, now, holds=False)):
            return []
        start, changes, _ = prediction
        return list(map(start.changed, changes, seconds * FRACTIONS))

    def _predict(
        self, message: Message, paths: Paths, ask: Lookahead, seconds: float, now: int, holds: bool
    ) -> tuple[Motion, Floats, Floats] | None:
        """None if the message holds what is not a number."""
        columns = np.array([paths.get(path, -1) for path in self._paths])
        heard = max(map(ask.heard, paths.values()))
        position, turn, linear, angular = (part and part(message) for part in self._parts)
        numbers = np.array(
            [*(_XYZ(position) if position else (0, 0, 0)), *_XYZ(linear), *_XYZ(angular)]
        )
        if not (np.abs(numbers) < 1e15).all():
            return None
        orientation = self._orientation(message, turn)
        orientation = np.array([0, 0, 0, 1.0]) if orientation is None else orientation
        start = Motion(
            max(stamp_of(message), 0) / 1e9 or heard / 1e9, numbers[:3], orientation, numbers[3:]
        )
        forecasts, errors = (
            np.where(columns >= 0, table[:, columns], np.nan)
            for table in ask.at(heard, seconds * FRACTIONS, now, holds)
        )
        return start, *self._predictor.predict(start, seconds, forecasts, errors)

    def _orientation(self, message: Message, turn: Any) -> Floats | None:
        """As a unit quaternion, if it is measured."""
        length = math.hypot(*_XYZW(turn))
        if not 0 < length < math.inf or (
            self._kind == IMU and message.orientation_covariance[0] == -1
        ):
            return None
        return np.divide(_XYZW(turn), length, dtype=np.float64)


def carrier_for(kind: str) -> JointCarrier | MotionCarrier:
    return JointCarrier() if kind == JOINT_STATE else MotionCarrier(kind)
