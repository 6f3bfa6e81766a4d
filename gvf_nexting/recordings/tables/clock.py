"""A table's time: which column holds it, and in what unit. What is in doubt is asked for."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gvf_nexting.common.arrays import Floats, Indices
from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import listed
from gvf_nexting.recordings.events import EARLIEST
from gvf_nexting.recordings.options import NANOSECONDS, ReadOptions, row_period
from gvf_nexting.recordings.tables import dates
from gvf_nexting.recordings.tables.cells import is_missing, parse_column
from gvf_nexting.recordings.tables.layout import Layout
from gvf_nexting.stream.timing import is_steady

NO_TIME = EARLIEST
Cells = Any  # by column: the head of a table, or a DataFrame

_TIME_WORDS = {"t", "ts", "time", "times", "timestamp", "stamp", "datetime", "elapsed", "epoch"}
_UNIT_WORDS = {
    "s": r"s|secs?|seconds?",
    "ms": r"ms|msecs?|millis|milliseconds?",
    "us": r"[uµμ]s|[uµμ]secs?|micros|microseconds?",
    "ns": r"ns|nsecs?|nanos|nanosecs?|nanoseconds?",
    "min": r"mins?|minutes?",
    "h": r"h|hrs?|hours?",
    "d": r"days",
}
_CLOCK_UNITS = ("s", "ms", "us", "ns")
_CALENDAR = (9.4e17, 4.1e18)  # nanoseconds from 1970 to 2000, and to 2100
_SERIAL_DATES = (36526, 73051)  # the same years in a spreadsheet's days
_PX4_COLUMN = re.compile(r"\[0\]$|^timestamp_sample$")
_PX4_FILE = re.compile(r"_[a-z]+_\d\.csv$")  # log, topic and instance


class TimeColumns(NamedTuple):
    columns: tuple[int, ...]
    read: Callable[[Cells], Indices]  # NO_TIME where a row has none
    note: str | None = None
    is_doubtful: bool = False  # until the whole file shows that it goes one way
    dates: tuple[int, ...] = ()  # the columns that must stay text


class NoTimeColumn(NextingError):
    def __init__(self, layout: Layout) -> None:
        super().__init__(
            "found no time column; name it with --time-column, or give the rows per second with "
            f"--row-rate. The columns are {listed(layout.names)}"
        )


def find_clock(layout: Layout, options: ReadOptions) -> TimeColumns:
    if options.row_rate is not None:
        return _counter(options.row_rate)
    head = layout.head
    column = _named(layout, options.time_column) if options.time_column else _find(layout, head)
    named = [c for c, name in enumerate(layout.names) if is_time_name(name)]
    for suspect in named if column is None else [column]:
        _check_one_clock(layout, suspect)
    if column is None:
        if options.fallback_rate is not None:
            return _counter(options.fallback_rate)
        raise NoTimeColumn(layout)
    fine = _fraction_unit(layout, head, column)
    if options.time_format or _holds(head[column], dates.has_clock):
        whole = _calendar(head, column, options.time_format)
        return _with_fraction(layout, whole, fine) if fine else whole
    if fine and not options.time_unit:
        return _with_fraction(layout, _numeric(layout, column, "s"), fine)
    numbers = _numbers(layout, head[column])
    unit, evidence = (
        (options.time_unit, "") if options.time_unit else _unit(layout, column, numbers)
    )
    note = (
        f'Took "{layout.names[column]}" as the time in {unit}, {evidence}; if that is wrong, use '
        "--time-column and --time-unit."
    )
    is_doubtful = not options.time_column and not (layout.has_header and _is_monotonic(numbers))
    return TimeColumns(
        (column,), _numeric(layout, column, unit).read, evidence and note, is_doubtful
    )


def is_time_name(name: str) -> bool:
    words = _words(name)
    is_unit = len(words) == 1 and len(words[0]) > 1 and _stated_unit(name) in _CLOCK_UNITS
    return is_unit or not _TIME_WORDS.isdisjoint(words)


def _words(name: str) -> list[str]:
    one_word = r"(?i)(nano|micro|milli)[ _-]?(sec(?:ond)?s?)"  # as NanoSeconds is
    name = re.sub(one_word, lambda match: (match[1] + match[2]).capitalize(), name)
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-zµμ]+", name)]


def _stated_unit(name: str) -> str | None:
    for word in reversed(_words(name)):
        for unit, spellings in _UNIT_WORDS.items():
            if re.fullmatch(spellings, word):
                return unit
    return None


def _named(layout: Layout, name: str) -> int:
    if name in layout.names:
        return layout.names.index(name)
    if name.isdecimal() and 1 <= int(name) <= len(layout.names):
        return int(name) - 1
    raise NextingError(f'--time-column: there is no "{name}"; there is {listed(layout.names)}')


def _find(layout: Layout, head: Cells) -> int | None:
    def is_time(column: int) -> bool:
        if _holds(head[column], dates.has_clock):
            return True
        is_named = is_time_name(layout.names[column]) or "stamp" in layout.units[column]
        if not is_named and column > 0:
            return False
        numbers = _numbers(layout, head[column])
        if is_named:  # unlike CycleTime, the time goes one way
            return _is_monotonic(numbers)
        ticks = not layout.has_header and (is_steady(numbers) or _fraction_unit(layout, head, 0))
        return _is_monotonic(numbers) and bool(ticks or _calendar_unit(numbers))

    found = [column for column in range(len(head)) if is_time(column)]
    if len(found) > 1 and _fraction_unit(layout, head, found[0]):
        found = [column for column in found if column != found[0] + 1]
    elif len(found) > 1 and (ticks := _whole_seconds(layout, head[found[0]])) is not None:
        finest = max(found, key=lambda column: len(set(head[column])))
        if len(set(head[finest])) > 1.5 * len(np.unique(ticks)):
            return finest
    # Loggers put their own clock first, and the stamps inside a message after it. But a T that
    # comes first may be a temperature.
    if len(found) > 1 and (found[0] > 0 or re.match(r"T(?![A-Za-z])", layout.names[0])):
        names = listed(layout.names[column] for column in found)
        raise NextingError(f"any of {names} may be the time; choose with --time-column")
    if not found and is_time_name(layout.names[0]):
        return 0  # however it behaves in the first rows
    return found[0] if found else None


def _holds(cells: Sequence[str], test: Callable[[str], bool]) -> bool:
    filled = list(itertools.islice(itertools.filterfalse(is_missing, cells), 9))
    return 2 * sum(map(test, filled)) > len(filled)


def _numbers(layout: Layout, cells: Sequence[str]) -> Floats:
    numbers, _ = parse_column(cells, layout.decimal)
    return numbers[np.isfinite(numbers)]


def _is_monotonic(numbers: Floats) -> bool:
    signs = np.sign(np.diff(numbers))
    return bool(abs(signs.sum()) > 0.7 * np.abs(signs).sum())


def _fraction_unit(layout: Layout, head: Cells, column: int) -> str | None:
    """The next column's unit, if this one has a stamp's whole seconds and that one the rest."""
    if column + 1 == len(head):
        return None
    whole, part = _whole_seconds(layout, head[column]), _numbers(layout, head[column + 1])
    if whole is None or len(whole) != len(part) or np.any(part % 1) or len(part) < 2:
        return None
    if not layout.has_header:
        fits = 1e6 < part.max() < 1e9 and np.all(np.diff(whole + part / 1e9) > 0)
        return "ns" if fits else None
    first, second = layout.names[column : column + 2]
    unit = _stated_unit(second)
    is_pair = _stated_unit(first) == "s" and _words(first)[:-1] == _words(second)[:-1]
    is_pair |= len(_words(second)) == 1 and is_time_name(second) and _ticks_in_seconds(whole)
    return unit if is_pair and unit and part.max() * NANOSECONDS[unit] < 1e9 else None


def _whole_seconds(layout: Layout, cells: Sequence[str]) -> Floats | None:
    """The column's numbers, or the seconds of its dates, if none has a fraction."""
    if _holds(cells, dates.has_clock):
        numbers = np.array([dates.roughly(cell) for cell in cells if dates.has_clock(cell)])
    else:
        numbers = _numbers(layout, cells)
    return None if np.any(numbers % 1) else numbers


def _ticks_in_seconds(numbers: Floats) -> bool:
    return len(np.unique(numbers)) < len(numbers) and not _step(numbers) > 1


def _check_one_clock(layout: Layout, column: int) -> None:
    numbers = _numbers(layout, layout.head[column])
    if len(numbers) < 8:
        return
    ordered = np.sort(numbers)
    gap = np.argmax(np.diff(ordered))
    is_late = numbers > ordered[gap]
    is_apart = ordered[gap + 1] - ordered[gap] > 10 * _step(ordered)
    turns = np.count_nonzero(np.diff(is_late))
    if is_apart and turns > 5 and all(_is_monotonic(numbers[s]) for s in (is_late, ~is_late)):
        raise NextingError(
            f'"{layout.names[column]}" switches between two clocks, one at {ordered[0]:.15g} and '
            f"one at {ordered[gap + 1]:.15g}, so the rows are of two sources; save each in a file "
            "of its own, or name another column with --time-column"
        )


def _step(numbers: Floats) -> float:
    steps = np.abs(np.diff(numbers))
    return float(np.median(steps[steps > 0])) if np.any(steps) else math.nan


def _calendar_unit(numbers: Floats) -> str | None:
    """The unit in which these are dates of this century, at most a minute apart."""
    for unit in _CLOCK_UNITS:
        scale = NANOSECONDS[unit]
        if len(numbers) and _CALENDAR[0] < np.median(numbers) * scale < _CALENDAR[1]:
            return None if _step(numbers) * scale > 60e9 else unit
    return None


def _unit(layout: Layout, column: int, numbers: Floats) -> tuple[str, str]:
    """The unit, and what it was inferred from unless the file states it."""
    name, step = layout.names[column], _step(numbers)
    label = f"{name} {layout.units[column]}"
    if not len(numbers):
        raise NextingError(
            f'"{name}" holds no times; use --time-column, or --time-format for dates'
        )
    if stated := _stated_unit(label):
        return stated, ""
    if "ticks" not in _words(label):
        if unit := _calendar_unit(numbers):
            return unit, "counted from 1970"
        if name in ("__time", "%time"):  # PlotJuggler's and rostopic's own names
            return "s" if name == "__time" else "ns", ""
        is_px4 = any(map(_PX4_COLUMN.search, layout.names))
        shortest = 501 if is_px4 else 2001  # less could be milliseconds
        longest = 2e6 if is_px4 or _PX4_FILE.search(layout.path.name) else 1e5  # more, nanoseconds
        if name == "timestamp" and shortest <= step <= longest and not np.any(numbers % 1):
            return "us", "as PX4 writes it"
        may_be_days = step < 1e-3 and _SERIAL_DATES[0] < numbers[0] < _SERIAL_DATES[1]
        if 5e-5 < step < 1 and not may_be_days:
            return "s", f"since it rises by {step:.3g} a row"
    raise NextingError(
        f'cannot tell the unit of the time column "{name}", which rises by {step:.6g} a row; give '
        "it with --time-unit (s, ms, us, ns, or d for a spreadsheet's days), or name another "
        "column with --time-column"
    )


def _numeric(layout: Layout, column: int, unit: str) -> TimeColumns:
    def read(cells: Cells) -> Indices:
        nanoseconds = parse_column(cells[column], layout.decimal)[0] * NANOSECONDS[unit]
        is_valid = np.abs(nanoseconds) < -NO_TIME
        nanoseconds[~is_valid] = 0
        grain = np.where(np.abs(nanoseconds) > 2**53, 1000, 1)  # finer digits are rounding noise
        return np.where(is_valid, np.rint(nanoseconds / grain).astype(np.int64) * grain, NO_TIME)

    return TimeColumns((column,), read)


def _with_fraction(layout: Layout, whole: TimeColumns, unit: str) -> TimeColumns:
    column = whole.columns[-1] + 1

    def read(cells: Cells) -> Indices:
        seconds, part = whole.read(cells), _numeric(layout, column, unit).read(cells)
        if np.any(part > 10**9):
            raise NextingError(
                f'"{layout.names[column]}" grows past one second, so it is no fraction of the time '
                "before it; choose one of them with --time-column"
            )
        return np.where((seconds == NO_TIME) | (part == NO_TIME), NO_TIME, seconds + part)

    return whole._replace(columns=(*whole.columns, column), read=read)


def _calendar(head: Cells, column: int, time_format: str | None) -> TimeColumns:
    has_date_before = column > 0 and _holds(head[column - 1], dates.is_date)
    columns = (column - 1, column) if has_date_before else (column,)

    def texts(cells: Cells) -> list[str]:
        parts = (pd.Series(cells[i]).fillna("").tolist() for i in columns)
        return [" ".join(row).strip() for row in zip(*parts, strict=True)]

    parse = dates.DateReader(texts(head))

    def read(cells: Cells) -> Indices:
        if not time_format:
            return np.array([NO_TIME if s is None else s for s in map(parse, texts(cells))])
        try:
            moments = pd.to_datetime(texts(cells), format=time_format, errors="coerce", utc=True)
            stamps = np.array(moments.tz_localize(None), "M8[ns]").view(np.int64)
            return np.where(moments.isna(), NO_TIME, stamps)
        except (ValueError, re.error):
            return np.full(len(texts(cells)), NO_TIME)

    if time_format and (read(head) == NO_TIME).all():
        raise NextingError(f'--time-format "{time_format}" does not fit "{texts(head)[0]}"')
    return TimeColumns(columns, read, dates=columns)


def _counter(rate: float) -> TimeColumns:
    rows, period = itertools.count(), row_period(rate)

    def read(cells: Cells) -> Indices:
        return np.fromiter((round(row * period) for row in rows), np.int64, len(cells[0]))

    return TimeColumns((), read, f"Took the rows as {rate:g} per second.")
