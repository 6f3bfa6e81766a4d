"""Range readings: their special values (REP 117), and a scan's nearest range per sector."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.late_kernels import late_kernel

# Equal slices of the full circle, counter-clockwise, the first centred on the scanner's x axis.
SECTORS = ("front", "front_left", "left", "rear_left", "rear", "rear_right", "right", "front_right")
_COUNT = len(SECTORS)
_PER_RADIAN = _COUNT / math.tau


@late_kernel
def distance(reading: float, minimum: float, maximum: float) -> float:
    """Nothing in range reads as the maximum, too close as the minimum, and a fault as NaN."""
    if 0 < minimum == maximum < math.inf and math.isinf(reading):  # a switch: it tells only whether
        return maximum if reading > 0 else 0.0
    if not minimum < maximum < math.inf:  # the publisher gave no limits
        return reading if 0 < reading < math.inf else math.nan
    if reading == -math.inf:
        return minimum
    return min(reading, maximum) if reading >= minimum and reading > 0 else math.nan


@late_kernel
def _find_nearest(
    start: float, step: float, minimum: float, maximum: float, ranges: Array, nearest: Array
) -> None:
    for sector in range(_COUNT):
        nearest[sector] = math.nan
    for beam in range(len(ranges)):
        metres = distance(float(ranges[beam]), minimum, maximum)
        place = (start + beam * step) * _PER_RADIAN + 0.5
        sector = math.floor(place) % _COUNT if abs(place) < math.inf else 0
        if metres < nearest[sector] or math.isnan(nearest[sector]):
            nearest[sector] = metres


def nearest_ranges(start: float, step: float, minimum: float, maximum: float, ranges: Any) -> Any:
    nearest = np.empty(_COUNT)
    # The copy gives one signature to compile, whatever kind of array the message holds.
    _find_nearest(start, step, minimum, maximum, np.array(ranges, np.float32), nearest)
    return nearest.tolist()


def sector_of_beams(angle_min: float, angle_increment: float, count: int) -> NDArray[np.intp]:
    """For each beam, its index in SECTORS."""
    angles = np.nan_to_num(angle_min + np.arange(count) * angle_increment)
    sectors: NDArray[np.intp] = (np.floor(angles * _PER_RADIAN + 0.5) % _COUNT).astype(np.intp)
    return sectors
