"""One pass over a table's rows, in blocks of named columns of numbers."""

import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from gvf_nexting.common.arrays import Floats, Indices
from gvf_nexting.common.errors import NextingError
from gvf_nexting.recordings.events import BATCH
from gvf_nexting.recordings.tables.cells import list_items, parse_column
from gvf_nexting.recordings.tables.clock import NO_TIME, TimeColumns
from gvf_nexting.recordings.tables.derived import Derived, find_derived
from gvf_nexting.recordings.tables.layout import Layout, split_line
from gvf_nexting.recordings.tables.lines import RowLines

_BLOCK_CELLS = 1 << 18
_MIN_BLOCK_ROWS = 128  # pandas spends about as long on each column as on this many cells
_JOINT_NAME = re.compile(r"(.*)name([\W_]*\d*\W*)")


class TableParser:
    """A block has the file's columns, then the items of those that hold lists, then derived ones.

    Blocks may differ in their columns, as when a list grows longer.
    """

    def __init__(self, layout: Layout, clock: TimeColumns) -> None:
        self._layout, self._clock = layout, clock
        self.lines = RowLines(layout)
        self.derived: dict[str, Derived] = {}
        self.texts: Counter[str] = Counter()  # cells of text in each column
        self.first_text: dict[str, tuple[int, str]] = {}  # its line and content
        self._joints = {  # the joint that each column of names starts with
            column: layout.head[column][0]
            for column, match in enumerate(map(_JOINT_NAME.fullmatch, layout.names))
            if match and f"{match[1]}position{match[2]}" in layout.names and layout.head[column][0]
        }

    def __iter__(self) -> Iterator[tuple[Indices, dict[str, Floats]]]:
        lines, size = iter(self.lines), _MIN_BLOCK_ROWS
        while block := dict(itertools.islice(lines, size)):
            frame = self._split(block)
            self._check_joints(frame)
            stamps = self._clock.read(frame)
            if timeless := frame.index[stamps == NO_TIME].tolist():
                self._leave_out(timeless, block)
                frame, stamps = frame.drop(timeless), stamps[stamps != NO_TIME]
            if len(frame):
                columns = self._with_derived(self._numbers(frame))
                size = min(max(_BLOCK_CELLS // (len(columns) + 1), _MIN_BLOCK_ROWS), BATCH)
                yield stamps, columns

    def _split(self, block: dict[int, str]) -> pd.DataFrame:
        """Cells by line and column. A column stays text unless all of it is plainly numbers."""
        layout, columns = self._layout, range(len(self._layout.names))
        text = "".join([layout.separator.join(map(str, columns)), "\n", *block.values()])
        frame = pd.read_csv(
            io.StringIO(text),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.decimal or ".",
            usecols=columns,
            dtype=dict.fromkeys([*self._joints, *self._clock.dates], str),
            index_col=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=["", "nan", "NaN"],
            low_memory=False,
        )
        frame.index, frame.columns = list(block), columns
        return frame

    def _numbers(self, frame: pd.DataFrame) -> dict[str, Floats]:
        columns, items = {}, {}
        for column, cells in frame.drop(columns=list(self._clock.columns)).items():
            name = self._layout.names[column]
            columns[name], is_text = parse_column(cells, self._layout.decimal)
            if not is_text.any():
                continue
            lists = [list_items(str(cell)) for cell in cells.tolist()]
            for index, item in enumerate(itertools.zip_longest(*lists, fillvalue="nan")):
                items[f"{name}[{index}]"] = parse_column(item, ".")[0]
            if len(texts := cells[is_text & ~np.array(list(map(bool, lists)))]):
                self.texts[name] += len(texts)
                self.first_text.setdefault(name, (texts.index[0], str(texts.iloc[0])))
        return columns | items

    def _with_derived(self, columns: dict[str, Floats]) -> dict[str, Floats]:
        for derived in find_derived([*self._layout.names, *columns]):
            if columns.keys() >= set(derived.sources):
                outputs = derived.compute(np.array([columns[name] for name in derived.sources]))
                columns.update(zip(derived.outputs, outputs, strict=True))
                self.derived[" ".join(derived.sources)] = derived
        return columns

    def _leave_out(self, timeless: Sequence[int], block: dict[int, str]) -> None:
        """Rows with no time. A header among them must name the same columns as the first."""
        names, clock = self._layout.names, {self._layout.names[c] for c in self._clock.columns}
        for line in timeless:
            cells = [" ".join(c.split()) for c in split_line(block[line], self._layout.separator)]
            pairs = zip(cells, names, strict=False)
            if clock <= set(cells) and any(c and not name.startswith(c) for c, name in pairs):
                raise NextingError(
                    f"line {line} of {self._layout.path} starts a table with other columns; save "
                    "each table in a file of its own"
                )
        reason = "with no valid time (see --time-column, --time-unit and --time-format)"
        self.lines.omissions.add("row", reason, timeless[0], len(timeless))

    def _check_joints(self, frame: pd.DataFrame) -> None:
        """A flattened JointState is in the order of its names, which may differ by message."""
        for column, joint in self._joints.items():
            name, cells = self._layout.names[column], frame[column].dropna()
            if len(others := cells[~cells.isin([joint, name])]):
                raise NextingError(
                    f"on line {others.index[0]} of {self._layout.path}, {name} changes from "
                    f'"{joint}" to "{others.iloc[0]}", so a column would mix joints; read the bag '
                    "itself, or keep only the rows with the same names"
                )
