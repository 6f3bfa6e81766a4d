"""What a pass over a whole table shows about its columns."""

import math

import numpy as np
from numpy.typing import NDArray


class Summary:
    def __init__(self, width: int) -> None:
        self.rows = 0
        self.readings = np.zeros(width, np.int64)
        self._rises = self._falls = 0  # of the time
        self._largest = np.zeros(width)
        self._largest_rise = np.zeros(width)
        self._largest_fall = np.zeros(width)

    def add(self, stamps: NDArray[np.int64], values: NDArray[np.float64]) -> None:
        self.rows += len(stamps)
        self._rises += int(np.count_nonzero(np.diff(stamps) > 0))
        self._falls += int(np.count_nonzero(np.diff(stamps) < 0))
        for column, cells in enumerate(values):
            readings = cells[np.isfinite(cells)]
            changes = np.diff(readings)
            self.readings[column] += len(readings)
            self._largest[column] = np.abs(readings).max(initial=self._largest[column])
            self._largest_rise[column] = changes.max(initial=self._largest_rise[column])
            self._largest_fall[column] = changes.min(initial=self._largest_fall[column])

    @property
    def is_newest_first(self) -> bool:
        return self._falls > self._rises

    @property
    def goes_one_way(self) -> bool:
        return min(self._rises, self._falls) <= self.rows / 20

    @property
    def readings_per_time(self) -> float:
        return float(self.readings.max() / (self._rises + self._falls + 1))

    def is_monotonic(self, column: int) -> bool:
        return bool(self._largest_rise[column]) != bool(self._largest_fall[column])

    def wraps(self, column: int) -> bool:
        """Whether it stays within ±π, and has jumped from one end to the other."""
        jump = max(self._largest_rise[column], -self._largest_fall[column])
        return bool(self._largest[column] < math.pi + 0.01 and jump > 1.5 * math.pi)
