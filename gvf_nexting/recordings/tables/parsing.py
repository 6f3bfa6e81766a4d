"""One pass over a table's text, in blocks of numbers."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.errors import NextingError
from gvf_nexting.recordings.events import BATCH
from gvf_nexting.recordings.tables.cells import parse_column
from gvf_nexting.recordings.tables.clock import NO_TIME, Clock
from gvf_nexting.recordings.tables.layout import Layout, Row, open_text, split_lines

_BLOCK_CELLS = 1 << 18


class Parser:
    """Iterates over stamps and values, and keeps count of what it could not use."""

    def __init__(self, path: Path, layout: Layout, clock: Clock) -> None:
        self._path, self._layout, self._clock = path, layout, clock
        self._width = len(layout.names)
        self.texts = np.zeros(self._width, np.int64)  # cells of text in each column
        self.first_text: dict[int, tuple[int, str]] = {}  # its line and content
        self.timeless: list[int] = []  # lines
        self.is_cut_short = False
        self._latest_line = ""

    def __iter__(self) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float64]]]:
        numbered = self._rows()
        while block := list(
            itertools.islice(numbered, min(BATCH, _BLOCK_CELLS // self._width + 1))
        ):
            stamps = self._clock.read(list(zip(*(row for _, row in block), strict=True)))
            if not (has_time := stamps != NO_TIME).all():
                self.timeless += [line for line, _ in itertools.compress(block, ~has_time)]
                block = list(itertools.compress(block, has_time))
            if block:
                yield stamps[has_time], self._values(block)

    def _values(self, block: list[tuple[int, Row]]) -> NDArray[np.float64]:
        values = np.full((self._width, len(block)), np.nan)
        for column, cells in enumerate(zip(*(row for _, row in block), strict=True)):
            if column not in self._clock.columns:
                values[column], texts = parse_column(cells, self._layout.decimal)
                if texts:
                    self.texts[column] += len(texts)
                    self.first_text.setdefault(column, (block[texts[0]][0], cells[texts[0]]))
        return values

    def _rows(self) -> Iterator[tuple[int, Row]]:
        layout, width = self._layout, self._width
        with open_text(self._path) as file:
            reader = split_lines(self._lines(file), layout.separator)
            for row in reader:
                if not any(row) or row[0].startswith(("#", "//")):
                    continue
                line = layout.first_line + reader.line_num
                if len(row) > width:
                    if any(map(str.strip, row[width:])):
                        raise NextingError(
                            f"line {line} of {self._path} has {len(row)} cells, but there are "
                            f"{width} columns; cells that hold the separator need quotes"
                        )
                    del row[width:]
                elif len(row) < width:
                    if not self._latest_line.endswith("\n"):  # its last number may be cut too
                        self.is_cut_short = True
                        return
                    row += [""] * (width - len(row))
                yield line, row

    def _lines(self, file: TextIO) -> Iterator[str]:
        for line in itertools.islice(file, self._layout.first_line, None):
            self._latest_line = line
            yield line
