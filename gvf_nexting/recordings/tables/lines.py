"""Which lines of a table are its rows. Each row is handed on as one line, with its number."""

import itertools
from collections.abc import Iterator

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import counted
from gvf_nexting.recordings.tables.layout import COMMENT, Layout, join_quoted, open_text, split_line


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
        layout = self._layout
        with open_text(layout.path) as file:
            lines = itertools.islice(enumerate(file, 1), layout.first_line, None)
            yield from join_quoted(lines, layout.separator, layout.valued)
