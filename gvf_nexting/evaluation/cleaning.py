"""Rows as the forecaster's own learners take them, so that no rival loses to a glitch."""

from collections.abc import Sequence

import numpy as np

from gvf_nexting.common.arrays import Array, Floats
from gvf_nexting.common.jit import lean_kernel
from gvf_nexting.nexting.forecasting import intake


class Cleaner:
    """Unwraps angles, holds back glitches, and takes out the leap from a placeholder."""

    def __init__(self, is_angle: Sequence[bool]) -> None:
        self._columns = intake.new_columns(np.array(is_angle))
        self._levels = np.full(len(is_angle), np.nan)

    def run(self, rows: Floats) -> tuple[Floats, Floats]:
        """The rows to learn from, and what to add to forecasts of them to get back to the log's."""
        cleaned, offsets = np.empty((2, *rows.shape))
        _clean(self._columns, self._levels, np.ascontiguousarray(rows), cleaned, offsets)
        return cleaned, offsets


@lean_kernel
def _clean(columns: Array, levels: Floats, rows: Floats, cleaned: Floats, offsets: Floats) -> None:
    for t in range(len(rows)):
        for c in range(len(columns)):
            column = columns[c]
            before, has_moved = column.level, column.gate > 0
            intake.filter_reading(column, rows[t, c])
            if np.isnan(levels[c]):
                levels[c] = column.level
            elif has_moved or not column.rescaled:
                levels[c] += intake.offset(column, column.level, before)
            cleaned[t, c], offsets[t, c] = levels[c], intake.present_level(column) - levels[c]
