"""How a text file is laid out: its separator, its header, and where its numbers start.

Neither csv.Sniffer nor pandas can tell, because a title row or decimal commas mislead them.
"""

import csv
import itertools
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gvf_nexting.common.errors import NextingError
from gvf_nexting.recordings.recording import NothingToForecast
from gvf_nexting.recordings.tables.cells import (
    decimal_mark,
    has_thousands_dots,
    is_missing,
    is_number,
    list_items,
)
from gvf_nexting.recordings.tables.dates import has_clock, is_date
from gvf_nexting.recordings.tables.headerless import known_names
from gvf_nexting.recordings.text import open_text

Row = list[str]

MAX_COLUMNS = 10_000
_SEPARATORS = ("\t", ";", "|", ",", " ")
_HEAD_LINES, _HEAD_CHARACTERS = 300, 1 << 19
_FIT_CHARACTERS = 2000  # of each line, to choose the separator by
_MAX_LINE = 1 << 20
_MAX_CELL_LINES = 1000
# A spreadsheet's #N/A, #DIV/0! and #### are cells, not comments.
COMMENT = re.compile(r"^(?!#(N/?[AV]\b|[A-Z/0]+[!?]|#+[,;\t]))\s*(#|//)+\s*")
_NUMBERS = r"[-+\deinfa.]+(?:, ?[-+\deinfa.]+)+"
_BARE_LIST = re.compile(rf"(?:array\((?:'\w', )?)?\[{_NUMBERS}\]\)?|\({_NUMBERS}\)(?<=[\d.fn]\))")
_TIME_WORD = re.compile(r"time|stamp|date|^\W*t\b", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    path: Path
    names: list[str]
    units: list[str]  # from a row under the header, or empty texts
    head: list[Row]  # each column's first cells
    separator: str = ","
    decimal: str | None = None
    has_header: bool = True
    first_line: int = 0  # lines before the data
    rows_above: Sequence[int] = ()  # those of them that look like data all the same
    valued: Sequence[int] = ()  # the columns of numbers and times


def check_width(path: Path, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise NextingError(
            f"{path} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}; keep those that "
            "you need, and if each row is a signal, transpose it"
        )


def split_line(line: str, separator: str) -> Row:
    """A quote that is never closed takes in the rest, up to and including a newline."""
    text = line.replace("\t", " ").strip() if separator == " " else line.rstrip("\n")
    return next(csv.reader([text + "\n"], delimiter=separator, skipinitialspace=True))


def join_quoted(
    lines: Iterable[tuple[int, str]], separator: str, valued: Sequence[int]
) -> Iterator[tuple[int, str]]:
    """Join the numbered lines that a quoted cell spans.

    A quote that would swallow a row, which has values in the columns `valued`, is a stray one.
    """

    def is_open(line: str) -> bool:
        return '"' in line and split_line(line, separator)[-1].endswith("\n")

    def is_row(line: str) -> bool:
        columns = valued or _columns_of_values([split_line(pending[0], separator)])
        return _is_data(split_line(line, separator), columns)

    def without_stray_quote(line: str) -> str:
        while is_open(line):
            line = "".join(line.rsplit('"', 1))
        return line

    start, pending = 0, list[str]()
    for number, raw in lines:
        line = raw.replace("\0", "")  # a power cut leaves these
        line = line.replace("\t", " ") if separator == " " else line
        if separator in ", " and not pending and ("[" in line or "(" in line):
            line = _with_quoted_lists(line)
        if pending and (is_row(line) or len(pending) > _MAX_CELL_LINES):
            yield from enumerate(map(without_stray_quote, pending), start)
            pending = []
        if not pending and not is_open(line):
            yield number, line
            continue
        start, pending = start if pending else number, [*pending, line]
        if not is_open(joined := "".join(pending).replace("\n", " ") + "\n"):
            yield start, joined
            pending = []
    yield from enumerate(map(without_stray_quote, pending), start)


def read_layout(path: Path, decimal: str | None = None) -> Layout:
    lines = _head(path)
    content = [line for line in lines if line.strip() and not COMMENT.match(line)]
    if not content:
        raise NothingToForecast(f"{path} is empty")
    body = content[len(content) // 2 :]
    separator = max(_SEPARATORS, key=lambda candidate: _fit(body[:10], candidate))
    check_width(path, len(split_line(_with_quoted_lists(body[0]), separator)))
    sample = list(_rows(body, separator).values())
    valued = _columns_of_values(sample)
    if not valued:
        raise NothingToForecast(f"{path} holds no numbers to forecast")
    numbered = _rows([COMMENT.sub("", line) for line in lines], separator, valued)
    rows, numbers = list(numbered.values()), [*numbered, len(lines) + 1]
    is_comment = [bool(COMMENT.match(lines[number - 1])) for number in numbered]
    is_data = [
        not comment and _is_data(row, valued) for row, comment in zip(rows, is_comment, strict=True)
    ]
    start = next((i for i in range(len(rows)) if all(is_data[i : i + 3])), len(rows))
    width = max(statistics.multimode(map(len, sample)))
    header = _find_header(rows[:start], is_data, is_comment, width)
    first = is_data.index(True) if header is None and any(is_data) else (header or 0) + 1
    units: Row = []
    while first < start and (is_comment[first] or not any(map(_is_value, rows[first]))):
        units = units or rows[first]
        first += 1
    data = [row for row, skip in zip(rows[first:], is_comment[first:], strict=True) if not skip]
    names = [""] * max(map(len, data), default=0) if header is None else rows[header]
    if separator == " " and len(names) > width and header is not None:
        raise NextingError(
            f"{path} has {len(names)} names for {width} columns; quote the names that hold spaces"
        )
    if len(names) == width - 1 and [row[0] for row in data[:3]] == ["1", "2", "3"]:
        names = ["", *names]  # R numbers its rows, in a column with no name
    if all(any(map(str.strip, row[len(names) :])) for row in sample):
        raise NextingError(
            f"{path} has {len(names)} names for rows of {width} cells; if its numbers have decimal "
            "commas, save it with another separator"
        )
    if header is None and (known := known_names(data)):
        names[: len(known)] = known
    columns = itertools.zip_longest(names, *data or [[]], fillvalue="")
    return Layout(
        path=path,
        separator=separator,
        decimal=decimal or _decimal(path, separator, data),
        names=_distinct(names),
        units=units + [""] * len(names),
        has_header=header is not None or bool(names and names[0]),
        first_line=numbers[min(first, len(rows))] - 1,
        rows_above=list(itertools.compress(numbers[:first], is_data)),
        valued=valued,
        head=[list(column[1:]) for column in itertools.islice(columns, len(names))],
    )


def _head(path: Path) -> list[str]:
    lines, size = list[str](), 0
    with open_text(path) as file:
        for line in itertools.islice(iter(lambda: file.readline(_MAX_LINE), ""), _HEAD_LINES):
            if len(line) == _MAX_LINE:
                raise NextingError(f"{path} has a line of over a million characters, the limit")
            lines.append(line.replace("\0", ""))
            if (size := size + len(line)) > _HEAD_CHARACTERS and len(lines) >= 16:
                break
    return lines


def _decimal(path: Path, separator: str, rows: list[Row]) -> str | None:
    if separator != "," and not any("," in cell or "." in cell for row in rows for cell in row):
        with open_text(path) as file:  # the thousands may be still to come
            marked = (line for line in file if line[0].isdecimal() and ("." in line or "," in line))
            rows = rows + [split_line(m, separator) for m in itertools.islice(marked, _HEAD_LINES)]
    cells = [cell for row in rows for cell in row if "," in cell or "." in cell]
    if any("," in cell for cell in cells):
        return decimal_mark(cells)
    columns = itertools.zip_longest(*rows, fillvalue="")
    return "," if separator != "," and has_thousands_dots(columns, separator == ";") else None


def _with_quoted_lists(line: str) -> str:
    """Python prints a list with commas and spaces, and f-strings put no quotes around it."""
    parts = line.split('"')
    parts[::2] = (_BARE_LIST.sub(r'"\g<0>"', part) for part in parts[::2])
    return '"'.join(parts)


def _rows(lines: Sequence[str], separator: str, valued: Sequence[int] = ()) -> dict[int, Row]:
    """Those that are not blank, by the number of the line on which each starts."""
    joined = join_quoted(enumerate(lines, 1), separator, valued)
    return {number: row for number, line in joined if any(row := split_line(line, separator))}


def _is_value(cell: str) -> bool:
    return is_number(cell) or bool(list_items(cell)) or has_clock(cell) or is_date(cell)


def _fit(lines: Sequence[str], separator: str) -> tuple[int, int]:
    """The right separator gives the most numbers, and then the least text."""
    cells = [
        cell for line in lines for cell in split_line(line[:_FIT_CHARACTERS], separator) if cell
    ]
    numbers = sum(is_number(cell) + len(list_items(cell)) for cell in cells)
    return numbers, -sum(not _is_value(cell) for cell in cells)


def _columns_of_values(rows: Sequence[Row]) -> list[int]:
    columns = itertools.zip_longest(*rows[:20], fillvalue="")
    filled = [[cell for cell in column if not is_missing(cell)] for column in columns]
    return [i for i, cells in enumerate(filled) if 2 * sum(map(_is_value, cells)) > len(cells)]


def _is_data(row: Row, valued: Sequence[int]) -> bool:
    cells = [row[i] for i in valued[:16] if i < len(row) and not is_missing(row[i])]
    return bool(cells) and all(map(_is_value, cells))


def _find_header(
    preamble: Sequence[Row], is_data: Sequence[bool], is_comment: Sequence[bool], width: int
) -> int | None:
    """Of the rows above the data, the one with the names, as opposed to a title or units."""
    ranks = {}
    for index, row in enumerate(preamble):
        filled = [cell for cell in row if cell.strip()]
        words = {cell for cell in filled if not _is_value(cell)}
        fits = len(row) == width if is_comment[index] else len(filled) >= min(2, width)
        is_damaged_data = 2 * len(words) <= len(filled) and not _TIME_WORD.search(row[0])
        if fits and not is_data[index] and not is_damaged_data:
            names_time = any(map(_TIME_WORD.search, words))
            ranks[index] = (2 * len(filled) > width, names_time, len(words), index)
    return max(ranks, key=ranks.__getitem__, default=None)


def _distinct(names: Row) -> list[str]:
    distinct: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = " ".join(name.split()) or f"column{number}"
        distinct[f"{name} (column {number})" if name in distinct else name] = None
    return list(distinct)
