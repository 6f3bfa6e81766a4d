"""One pass over a table's text, in blocks of numbers."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.errors import NextingError
from gvf_nexting.recordings.events import BATCH
from gvf_nexting.recordings.tables.cells import list_items, parse_column
from gvf_nexting.recordings.tables.clock import NO_TIME, Clock
from gvf_nexting.recordings.tables.derived import find_derived
from gvf_nexting.recordings.tables.layout import Layout, Row, open_text, split_lines

_BLOCK_CELLS = 1 << 18
_JOINT_NAME = re.compile(r"(.*)name([\W_]*\d*\W*)")


class Parser:
    """Iterates over stamps and values, and keeps count of what it could not use.

    `names` has the file's columns, then the items of those that hold lists, then derived ones.
    """

    def __init__(self, path: Path, layout: Layout, clock: Clock) -> None:
        self._path, self._layout, self._clock = path, layout, clock
        longest = (
            max(map(len, map(list_items, cells))) for cells in zip(*layout.head, strict=True)
        )
        self._lists = {column: length for column, length in enumerate(longest) if length}
        items = [f"{layout.names[c]}[{i}]" for c, size in self._lists.items() for i in range(size)]
        self.derived = find_derived([*layout.names, *items])
        self.names = [*layout.names, *items, *(name for d in self.derived for name in d.outputs)]
        self._column = {name: column for column, name in enumerate(self.names)}
        self._joints = {  # the joint that each column of names starts with
            column: layout.head[0][column]
            for column, match in enumerate(map(_JOINT_NAME.fullmatch, layout.names))
            if match and f"{match[1]}position{match[2]}" in layout.names and layout.head
        }
        self.texts = np.zeros(len(self.names), np.int64)  # cells of text in each column
        self.first_text: dict[int, tuple[int, str]] = {}  # its line and content
        self.timeless: list[int] = []  # lines
        self.is_cut_short = False
        self._latest_line = ""

    def __iter__(self) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float64]]]:
        numbered = self._rows()
        while block := list(
            itertools.islice(numbered, min(BATCH, _BLOCK_CELLS // len(self.names) + 1))
        ):
            stamps = self._clock.read(list(zip(*(row for _, row in block), strict=True)))
            if not (has_time := stamps != NO_TIME).all():
                self.timeless += [line for line, _ in itertools.compress(block, ~has_time)]
                block = list(itertools.compress(block, has_time))
            if block:
                yield stamps[has_time], self._values(block)

    def _values(self, block: list[tuple[int, Row]]) -> NDArray[np.float64]:
        values = np.full((len(self.names), len(block)), np.nan)
        for column, cells in enumerate(zip(*(row for _, row in block), strict=True)):
            if column in self._lists:
                first = self._column[f"{self.names[column]}[0]"]
                items = itertools.zip_longest(*map(list_items, cells), fillvalue="")
                for index, item in zip(range(self._lists[column]), items, strict=False):
                    values[first + index] = parse_column(item, ".")[0]
            elif column not in self._clock.columns:
                values[column], texts = parse_column(cells, self._layout.decimal)
                if texts:
                    self.texts[column] += len(texts)
                    self.first_text.setdefault(column, (block[texts[0]][0], cells[texts[0]]))
        for sources, compute, outputs, *_ in self.derived:
            given = values[[self._column[name] for name in sources]]
            values[[self._column[name] for name in outputs]] = compute(given)
        return values

    def _rows(self) -> Iterator[tuple[int, Row]]:
        layout, width = self._layout, len(self._layout.names)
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
                self._check_joints(line, row)
                yield line, row

    def _check_joints(self, line: int, row: Row) -> None:
        """A flattened JointState is in the order of its names, which may differ by message."""
        for column, joint in self._joints.items():
            if joint and row[column] not in (joint, "", self.names[column]):
                raise NextingError(
                    f'on line {line} of {self._path}, {self.names[column]} changes from "{joint}" '
                    f'to "{row[column]}", so a column would mix joints; read the bag itself, or '
                    "keep only the rows with the same names"
                )

    def _lines(self, file: TextIO) -> Iterator[str]:
        for line in itertools.islice(file, self._layout.first_line, None):
            self._latest_line = line
            yield line
