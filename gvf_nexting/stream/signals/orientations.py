"""Quaternions as angles, which have no sign to flip."""

import math

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.late_kernels import late_kernel


@late_kernel
def roll_pitch_yaw(x: float, y: float, z: float, w: float) -> tuple[float, float, float]:
    """Fixed-axis angles (REP 103), the same for a quaternion of any sign and length."""
    xx, yy, zz, ww = x * x, y * y, z * z, w * w
    if not 0 < xx + yy + zz + ww < math.inf:
        return math.nan, math.nan, math.nan
    sine, cosine = 2 * (w * x + y * z), ww - xx - yy + zz
    return (
        math.atan2(sine, cosine),
        math.atan2(2 * (w * y - x * z), math.sqrt(sine * sine + cosine * cosine)),
        math.atan2(2 * (w * z + x * y), ww + xx - yy - zz),
    )


@late_kernel
def _convert_in_place(parts: NDArray[np.float64]) -> None:
    for i in range(parts.shape[1]):
        angles = roll_pitch_yaw(parts[0, i], parts[1, i], parts[2, i], parts[3, i])
        parts[0, i], parts[1, i], parts[2, i] = angles


def rolls_pitches_yaws(*xyzw: NDArray[np.float64]) -> NDArray[np.float64]:
    parts = np.array(xyzw, np.float64)
    _convert_in_place(parts)
    return parts[:3]
