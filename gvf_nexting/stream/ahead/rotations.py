"""Rotations, as matrices, as quaternions (x, y, z, w) and as vectors of axis times angle.

SciPy's Rotation would cost the node more time to import, and per message, than all the rest.
"""

import math

import numpy as np

from gvf_nexting.common.arrays import Floats

_CROSS = -np.cross(np.eye(3)[:, None], np.eye(3)).reshape(3, 9)  # a vector -> its cross matrix


def matrices(vectors: Floats) -> Floats:
    """(..., 3) -> (..., 3, 3), by Rodrigues' formula."""
    angles = np.sqrt((vectors * vectors).sum(axis=-1))[..., None, None] + 1e-30
    cross = (vectors @ _CROSS).reshape(*vectors.shape, 3) / angles
    return np.asarray(np.eye(3) + np.sin(angles) * cross + (1 - np.cos(angles)) * (cross @ cross))


def quaternion(vector: Floats) -> Floats:
    angle = math.hypot(*vector) + 1e-30
    return np.array([*(vector * (math.sin(angle / 2) / angle)), math.cos(angle / 2)])


def from_angles(roll: float, pitch: float, yaw: float) -> Floats:
    x, y, z = (quaternion(turn) for turn in np.diag([roll, pitch, yaw]))
    return product(z, product(y, x))


def vector(q: Floats) -> Floats:
    """The short way round."""
    sine = math.hypot(*q[:3]) + 1e-30
    return q[:3] * (math.copysign(2, q[3]) * math.atan2(sine, abs(q[3])) / sine)


def product(first: Floats, then: Floats) -> Floats:
    """`then` is about the axes that `first` has turned."""
    (x, y, z, w), (a, b, c, d) = first.tolist(), then.tolist()
    return np.array(
        [
            w * a + x * d + y * c - z * b,
            w * b + y * d + z * a - x * c,
            w * c + z * d + x * b - y * a,
            w * d - x * a - y * b - z * c,
        ]
    )


def between(start: Floats, end: Floats) -> Floats:
    """The vector that turns one quaternion into another, in the first's own axes."""
    return vector(product(start * (-1, -1, -1, 1), end))
