"""What a pass over a whole table shows about one of its columns."""

import math

import numpy as np

from gvf_nexting.common.arrays import Array


class ColumnSummary:
    def __init__(self) -> None:
        self.readings = self.rises = self.falls = 0
        self._largest = self._largest_jump = 0.0
        self._last: Array = np.empty(0, np.int64)

    def add(self, cells: Array) -> None:
        readings = cells[np.isfinite(cells)]
        joined = np.append(self._last, readings)
        changes, self._last = np.diff(joined), joined[-1:].copy()
        self.readings += len(readings)
        self.rises += int(np.count_nonzero(changes > 0))
        self.falls += int(np.count_nonzero(changes < 0))
        self._largest = np.abs(readings).max(initial=self._largest)
        self._largest_jump = np.abs(changes).max(initial=self._largest_jump)

    @property
    def is_monotonic(self) -> bool:
        """Apart from rare restarts, as at each episode."""
        return 5 * min(self.rises, self.falls) < max(self.rises, self.falls)

    @property
    def wraps(self) -> bool:
        """Whether it stays within a turn, in radians or degrees, and has jumped by nearly one."""
        return any(
            self._largest < 1.002 * turn and 0.75 * turn < self._largest_jump < 1.002 * turn
            for turn in (2 * math.pi, 360.0)
        )
