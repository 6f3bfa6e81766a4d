"""One pass over a table's rows, in blocks of named columns of numbers."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
import pandas as pd

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.errors import NextingError
from gvf_nexting.recordings.tables.cells import is_missing, is_number, list_items, parse_column
from gvf_nexting.recordings.tables.clock import NO_TIME, TimeColumns
from gvf_nexting.recordings.tables.derived import Derived, find_derived
from gvf_nexting.recordings.tables.layout import MAX_COLUMNS, Layout, check_width
from gvf_nexting.recordings.tables.lines import Omissions
from gvf_nexting.recordings.tables.store import Rows, label_column

_JOINT_NAME = re.compile(r"(.*)name([\W_]*\d*\W*)")


class RowSource(Protocol):
    """A file's rows, whatever its format."""

    layout: Layout
    omissions: Omissions
    is_cut_short: bool

    def frames(self, texts: Sequence[int]) -> Iterator[pd.DataFrame]: ...
    def notes(self) -> Iterator[str]: ...


class TableParser:
    """A block has the file's columns, then the items of those that hold lists, then derived ones.

    Blocks may differ in their columns, as when a list grows longer.
    """

    def __init__(self, source: RowSource, clock: TimeColumns) -> None:
        layout = source.layout
        self.source, self._layout, self._clock = source, layout, clock
        self.labels: dict[str, dict[str, int]] = {  # the codes of each column of text
            name: {}
            for column, name in enumerate(layout.names)
            if column not in clock.columns and _is_text(layout.head[column][:20])
        }
        self.names: dict[str, None] = {}
        self.derived: dict[str, Derived] = {}
        self.texts: Counter[str] = Counter()  # cells of text in each column
        self.first_text: dict[str, tuple[int, str]] = {}  # its line and content
        self._joints = {  # the joint that each column of names starts with
            column: layout.head[column][0]
            for column, match in enumerate(map(_JOINT_NAME.fullmatch, layout.names))
            if match
            and match[2]
            and layout.head[column][0]
            and f"{match[1]}position{match[2]}" in layout.names
        }

    def __iter__(self) -> Iterator[Rows]:
        for frame in self.source.frames([*self._joints, *self._clock.dates]):
            self._check_joints(frame)
            stamps = self._clock.read(frame)
            if (is_timeless := stamps == NO_TIME).any():
                self._leave_out(frame[is_timeless])
                frame, stamps = frame[~is_timeless], stamps[~is_timeless]
            if len(frame):
                columns = self._with_derived(self._numbers(frame))
                self.names |= dict.fromkeys(columns)
                yield stamps, columns | self._codes(frame)

    def _numbers(self, frame: pd.DataFrame) -> dict[str, Floats]:
        columns, items = {}, dict[str, Floats]()
        for column, cells in frame.drop(columns=list(self._clock.columns)).items():
            name = self._layout.names[column]
            columns[name], is_text = parse_column(cells, self._layout.decimal)
            if not is_text.any():
                continue
            lists = [list_items(str(cell)) for cell in cells.tolist()]
            check_width(self._layout.path, len(items) + max(map(len, lists)))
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

    def _codes(self, frame: pd.DataFrame) -> dict[str, Floats]:
        """Numbers that stand for each column's texts, in case it is the key of a long table."""
        columns = {}
        for column, name in enumerate(self._layout.names):
            if (codes := self.labels.get(name)) is not None and len(codes) <= MAX_COLUMNS:
                places, labels = pd.factorize(frame[column].fillna("").astype(str))
                found = [codes.setdefault(label.strip(), len(codes)) for label in labels]
                columns[label_column(name)] = np.array(found, np.float64)[places]
        return columns

    def _leave_out(self, timeless: pd.DataFrame) -> None:
        """Rows with no time. A header among them must name the same columns as the first."""
        names, clock = self._layout.names, {self._layout.names[c] for c in self._clock.columns}
        for line, *row in timeless.itertuples(name=None):
            cells = [" ".join(cell.split()) if isinstance(cell, str) else "" for cell in row]
            pairs = zip(cells, names, strict=False)
            if clock <= set(cells) and any(c and not name.startswith(c) for c, name in pairs):
                raise NextingError(
                    f"line {line} of {self._layout.path} starts a table with other columns; save "
                    "each table in a file of its own"
                )
        reason = "with no valid time (see --time-column, --time-unit and --time-format)"
        self.source.omissions.add("row", reason, timeless.index[0], len(timeless))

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


def _is_text(cells: Sequence[str]) -> bool:
    return not all(is_number(cell) or is_missing(cell) or list_items(cell) for cell in cells)
