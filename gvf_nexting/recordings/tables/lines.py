"""Which lines of a table are its rows. Each row is handed on as one line, with its number."""

import itertools
from collections.abc import Iterator

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import counted
from gvf_nexting.recordings.tables.layout import COMMENT, Layout, open_text, split_line

_MAX_CELL_LINES = 1000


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


class RowLines:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.omissions = Omissions()
        self.is_cut_short = False
        for line in layout.rows_above:
            self.omissions.add("row", "above the table", line)

    def __iter__(self) -> Iterator[tuple[int, str]]:
        separator, width = self._layout.separator, len(self._layout.names)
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
                        f"line {number} of {self._layout.path} has {len(cells)} cells, but there "
                        f"are {width} columns; two rows have run together, or a cell that holds "
                        "the separator needs quotes"
                    )
                if len(cells) < width and not line.endswith("\n"):  # a number may be cut too
                    self.is_cut_short = True
                    return
            yield number, line

    def _joined(self) -> Iterator[tuple[int, str]]:
        """A quoted cell may span lines, but it never swallows a row: such a quote is a stray."""
        start, pending = 0, list[str]()
        with open_text(self._layout.path) as file:
            lines = itertools.islice(enumerate(file, 1), self._layout.first_line, None)
            for number, raw in lines:
                line = raw.replace("\0", "")  # a power cut leaves these
                line = line.replace("\t", " ") if self._layout.separator == " " else line
                if pending and (self._is_row(line) or len(pending) > _MAX_CELL_LINES):
                    yield from enumerate(map(self._without_stray_quote, pending), start)
                    pending = []
                if not pending and not self._is_open(line):
                    yield number, line
                    continue
                start, pending = start if pending else number, [*pending, line]
                if not self._is_open(joined := "".join(pending).replace("\n", " ") + "\n"):
                    yield start, joined
                    pending = []
        yield from enumerate(map(self._without_stray_quote, pending), start)

    def _is_row(self, line: str) -> bool:
        return self._layout.is_data(split_line(line, self._layout.separator))

    def _is_open(self, line: str) -> bool:
        """Whether it ends inside a quoted cell, which then takes in the end of the line."""
        return '"' in line and split_line(line, self._layout.separator)[-1].endswith("\n")

    def _without_stray_quote(self, line: str) -> str:
        while self._is_open(line):
            line = "".join(line.rsplit('"', 1))
        return line
