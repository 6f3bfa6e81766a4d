"""The rows of some recordings, kept in a temporary file.

Scoring needs the number of steps before it starts, and a recording tells that only once it has
been read. Spooling the rows keeps memory flat without decoding anything twice.
"""

import bisect
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.spool import Spool
from gvf_nexting.stream.replay import Chunk


class Stretch(NamedTuple):
    """Consecutive steps of one recording."""

    recording: int
    first_step: int  # counted over all recordings
    after_break: bool
    stamps: NDArray[np.int64]  # ns
    rows: NDArray[np.float64]
    stale: NDArray[np.bool_]  # like rows: where the node would publish NaN


class RowSpool:
    def __init__(self, file: IO[bytes], n_columns: int) -> None:
        self.steps = 0
        self.readings = np.zeros(n_columns, np.int64)
        self.lowest, self.highest = np.full((2, n_columns), np.nan)
        self.starts: dict[int, int] = {}  # each recording's first stamp
        self._spool = Spool(file)
        self._index: list[tuple[int, bool]] = []
        self._first_steps: list[int] = []

    def append(self, recording: int, chunk: Chunk) -> None:
        self._spool.append(chunk.stamps, chunk.rows, chunk.stale)
        self._index.append((recording, chunk.after_break or recording not in self.starts))
        self.starts.setdefault(recording, int(chunk.stamps[0]))
        self._first_steps.append(self.steps)
        self.steps += len(chunk.rows)
        self.readings += np.isfinite(chunk.rows).sum(axis=0)
        self.lowest = np.fmin(self.lowest, np.fmin.reduce(chunk.rows))
        self.highest = np.fmax(self.highest, np.fmax.reduce(chunk.rows))

    def following(self, stretch: Stretch, count: int) -> NDArray[np.float64]:
        """The `count` rows after a stretch, or fewer if a break or the end comes first."""
        step, rows = stretch.first_step + len(stretch.rows), stretch.rows[:0]
        while len(rows) < count and step + len(rows) < self.steps:
            index = bisect.bisect(self._first_steps, step + len(rows)) - 1
            start = step + len(rows) - self._first_steps[index]
            if start == 0 and self._index[index][1]:
                break
            rows = np.vstack([rows, self._spool[index][1][start : start + count - len(rows)]])
        return rows

    def play(self, most_steps: int) -> Iterator[Stretch]:
        """Everything that was appended, in stretches of at most `most_steps`."""
        step = 0
        for index, (recording, after_break) in enumerate(self._index):
            stamps, rows, stale = self._spool[index]
            for start in range(0, len(rows), most_steps):
                part = slice(start, start + most_steps)
                broken = after_break and start == 0
                yield Stretch(
                    recording, step + start, broken, stamps[part], rows[part], stale[part]
                )
            step += len(rows)
