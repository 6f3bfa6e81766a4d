"""A table's numbers in a temporary file, with a summary of each column."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import numpy as np

from gvf_nexting.common.arrays import Floats, Indices
from gvf_nexting.common.spool import Spool
from gvf_nexting.recordings.tables.summary import ColumnSummary

Rows = tuple[Indices, dict[str, Floats]]  # stamps, and named columns

_SAMPLE_BLOCKS = 16


def label_column(name: str) -> str:
    """The name under which a column of text is stored as codes. No header can hold it."""
    return f"\n{name}"


class ColumnStore:
    def __init__(self, file: IO[bytes], blocks: Iterable[Rows]) -> None:
        self._spool = Spool(file)
        self.time = ColumnSummary()
        self.summaries: dict[str, ColumnSummary] = defaultdict(ColumnSummary)
        first = last = 0
        for stamps, columns in blocks:
            first, last = first if self._spool else stamps[0], stamps[-1]
            self._spool.append(stamps, np.array(list(columns)), np.array(list(columns.values())))
            self.time.add(stamps)
            for name, cells in columns.items():
                self.summaries[name].add(cells)
        self.is_backwards = self.time.falls > self.time.rises and last < first

    def __len__(self) -> int:
        return len(self._spool)

    def blocks(self, names: Sequence[str], every: int = 1) -> Iterator[tuple[Indices, Floats]]:
        """Stamps, and a row of values for each of these columns, from the oldest on."""
        order = -1 if self.is_backwards else 1
        for index in range(len(self))[:: order * every]:
            stamps, present, values = self._spool[index]
            columns = dict(zip(present.tolist(), values, strict=True))
            absent = np.full(len(stamps), np.nan)
            yield stamps[::order], np.array([columns.get(name, absent)[::order] for name in names])

    def sample(self, names: Sequence[str]) -> tuple[Indices, Floats]:
        """Blocks from all over the table, end to end."""
        stamps, values = zip(*self.blocks(names, len(self) // _SAMPLE_BLOCKS + 1), strict=True)
        return np.concatenate(stamps), np.hstack(values)
