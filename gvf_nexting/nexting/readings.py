"""What every learner does with raw readings."""

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.jit import inline_kernel

LARGEST_READING = 1e100  # the squares of larger ones would overflow
NEGLIGIBLE = 1e-140  # sums of its square are still normal numbers, which are fast


@inline_kernel
def clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inline_kernel
def wrapped(distance: float, turn: float) -> float:
    """The short way round a circle of `turn`; if that is 0, the distance itself."""
    return distance - turn * np.rint(distance / turn) if turn else distance


@inline_kernel
def in_units(value: float, mean_square: float, limit: float) -> float:
    """A value over its root mean square, clipped; 0 while that has not been measured."""
    return clip(value / np.sqrt(mean_square + NEGLIGIBLE), limit) if mean_square > 0 else 0.0


def held(rows: Array) -> Array:
    """(steps, columns): each column's latest reading, or NaN before its first."""
    is_reading = np.abs(rows) < LARGEST_READING
    latest = np.maximum.accumulate(is_reading * np.arange(len(rows))[:, None])
    return np.take_along_axis(np.where(is_reading, rows, np.nan), latest, axis=0)


def chunks(n_rows: int, size: int) -> list[slice]:
    """Slices that cover the rows. There is always one, even for no rows."""
    return [slice(first, first + size) for first in range(0, max(n_rows, 1), size)]
