"""Rows that are kept for the what-if learners, until someone asks them something."""

import math
from collections import deque

from gvf_nexting.common.arrays import Array
from gvf_nexting.nexting.what_if.model import WhatIfModel

# Readings to keep, in at most so many rows. More teach more, and the first answer takes longer.
_READINGS, _ROWS = 60_000, 3000
_SETTLING = 300  # rows after a new command; of a longer rest only as many are kept at its end


class Backlog:
    def __init__(self, n_signals: int, n_inputs: int) -> None:
        length = min(max(_READINGS // n_signals, 2 * _SETTLING), _ROWS)
        self._rows: deque[tuple[int, Array, Array, bool]] = deque(maxlen=length)
        self._resting: deque[tuple[int, Array, Array, bool]] = deque(maxlen=_SETTLING)
        self._commands = [0.0] * n_inputs
        self._count = self._changed_at = 0

    def add(self, rows: Array, forecasts: Array, learning: bool) -> None:
        for t in range(len(rows)):
            self._count += 1
            for i, command in enumerate(rows[t, forecasts.shape[2] :].tolist()):
                if command != self._commands[i] and math.isfinite(command):
                    self._commands[i], self._changed_at = command, self._count
            self._resting.append((self._count, rows[t].copy(), forecasts[t].copy(), learning))
            if self._count - self._changed_at < _SETTLING:
                self._rows += self._resting
                self._resting.clear()

    def interrupt(self) -> None:
        self._count += 1

    def teach(self, model: WhatIfModel) -> None:
        previous = 0
        for count, row, forecasts, learning in (*self._rows, *self._resting):
            if count != previous + 1:
                model.interrupt()
            model.observe(row[None], forecasts[None], learning)
            previous = count
        if previous != self._count:
            model.interrupt()
