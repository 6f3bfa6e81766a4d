"""Poses in the plane."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats, Points


def wrap(angle: float) -> float:
    """The same angle, between −π and π."""
    return (angle + math.pi) % math.tau - math.pi


class Pose(NamedTuple):
    """Where one frame lies in another."""

    x: float
    y: float
    yaw: float

    @property
    def position(self) -> complex:
        return complex(self.x, self.y)

    def compose(self, other: "Pose") -> "Pose":
        """`other`, which is given in this frame, in the outer frame."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return Pose(
            self.x + cos * other.x - sin * other.y,
            self.y + sin * other.x + cos * other.y,
            wrap(self.yaw + other.yaw),
        )

    def inverse(self) -> "Pose":
        """The outer frame, in this one."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return Pose(-cos * self.x - sin * self.y, sin * self.x - cos * self.y, -self.yaw)

    def apply(self, points: Floats) -> Floats:
        """Points (n, 2), which are given in this frame, in the outer frame."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return np.asarray(points @ np.array([[cos, sin], [-sin, cos]]) + (self.x, self.y))

    def local(self, points: Points) -> Points:
        """Points x + iy, which are given in the outer frame, in this one."""
        return (points - self.position) * complex(math.cos(self.yaw), -math.sin(self.yaw))

    def shifted(self, shift: complex) -> "Pose":
        return Pose(self.x + shift.real, self.y + shift.imag, self.yaw)

    def distance(self, other: "Pose") -> float:
        return math.hypot(other.x - self.x, other.y - self.y)

    def is_finite(self) -> bool:
        return math.isfinite(self.x + self.y + self.yaw)


IDENTITY = Pose(0.0, 0.0, 0.0)


def as_complex(points: Floats) -> Points:
    """Points (n, 2) as x + iy."""
    return np.ascontiguousarray(points, np.float64).view(np.complex128)[:, 0]


def keys_of(squares: NDArray[np.number]) -> NDArray[np.int64]:
    """One number for each pair of whole numbers (n, 2). The key of a sum is the sum of the keys."""
    whole = squares.astype(np.int64)
    return np.asarray((whole[:, 0] << 32) + whole[:, 1])


def squares_of(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    x = (keys + (1 << 31)) >> 32
    return np.column_stack([x, keys - (x << 32)])
