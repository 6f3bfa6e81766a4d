"""Which lines of a text table are its rows, and their cells."""

import io
import itertools
from collections.abc import Iterator, Sequence

import pandas as pd

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import counted
from gvf_nexting.recordings.events import BATCH
from gvf_nexting.recordings.tables.layout import COMMENT, Layout, join_quoted, split_line
from gvf_nexting.recordings.text import open_text

_BLOCK_CELLS = 1 << 18
_MIN_BLOCK_ROWS = 128  # pandas spends about as long on each column as on this many cells


class Omissions:
    """Counts what a pass over a table leaves out, so that nothing is left out in silence."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, str], tuple[int, int]] = {}

    def add(self, noun: str, reason: str, first_line: int, count: int = 1) -> None:
        line, earlier = self._found.get((noun, reason), (first_line, 0))
        self._found[noun, reason] = line, earlier + count

    def notes(self) -> Iterator[str]:
        for (noun, reason), (line, count) in self._found.items():
            yield f"Skipped {counted(count, noun)} {reason}, the first on line {line}."


class TextRows:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.omissions = Omissions()
        self.is_cut_short = False
        for line in layout.rows_above:
            self.omissions.add("row", "above the table", line)

    def frames(self, texts: Sequence[int]) -> Iterator[pd.DataFrame]:
        """Cells by line and column. A column is text if in `texts`, or not all plainly numbers."""
        layout, columns, lines = self.layout, range(len(self.layout.names)), self._lines()
        header, size = layout.separator.join(map(str, columns)) + "\n", _MIN_BLOCK_ROWS
        while block := dict(itertools.islice(lines, size)):
            text = "".join([header, *block.values()])
            frame = pd.read_csv(
                io.StringIO(text),
                sep=r"\s+" if layout.separator == " " else layout.separator,
                decimal=layout.decimal or ".",
                usecols=columns,
                dtype=dict.fromkeys(texts, str),
                index_col=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=["", "nan", "NaN"],
                low_memory=False,
            )
            frame.index, frame.columns = list(block), columns
            yield frame
            cells = len(columns) + text.count(" ") // len(block)  # spaces part a list's items
            size = min(max(_BLOCK_CELLS // cells, _MIN_BLOCK_ROWS), BATCH)

    def notes(self) -> Iterator[str]:
        return self.omissions.notes()

    def _lines(self) -> Iterator[tuple[int, str]]:
        separator, width = self.layout.separator, len(self.layout.names)
        # Between spaces, a missing cell would move the others. Rows may be ragged from the start.
        last_value = max(
            (c for c in self.layout.valued if all(self.layout.head[c][:-1])), default=0
        )
        blank = f'{separator}" \t\n'
        for number, line in self._joined():
            if not line.strip(blank):
                continue
            if line.lstrip().startswith(("#", "//")) and COMMENT.match(line):
                self.omissions.add("comment", "among the rows", number)
                continue
            if line.count(separator) >= width or not line.endswith("\n"):
                cells = split_line(line, separator)
                if any(map(str.strip, cells[width:])):
                    raise NextingError(
                        f"line {number} of {self.layout.path} has {len(cells)} cells, but there "
                        f"are {width} columns; two rows have run together, or a cell that holds "
                        "the separator needs quotes"
                    )
                if len(cells) < width and not line.endswith("\n"):  # a number may be cut too
                    self.is_cut_short = True
                    return
            if separator == " " and len(line.split()) <= last_value:
                self.omissions.add("row", "with too few cells to tell their columns", number)
                continue
            yield number, line

    def _joined(self) -> Iterator[tuple[int, str]]:
        layout = self.layout
        with open_text(layout.path) as file:
            lines = itertools.islice(enumerate(file, 1), layout.first_line, None)
            yield from join_quoted(lines, layout.separator, layout.valued)
