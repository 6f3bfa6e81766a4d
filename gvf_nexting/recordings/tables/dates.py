"""Dates and times of day in no stated format, as nanoseconds.

pandas would hand most of these to dateutil too, but cell by cell, and with today's date for a time
of day. It also refuses a zone's name.
"""

import functools
import re
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone

from dateutil import parser

from gvf_nexting.common.errors import NextingError

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
# The seconds are split off, so that the slow general parser runs once per minute of data.
_MOMENT = re.compile(r"(?P<minute>.*?\d:\d\d):(?P<seconds>\d\d?(?:[.,]\d+)?)(?P<rest>[^:].*|)")
_STOPWATCH = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)")
_CLOCK = re.compile(r"\d:\d\d")
_DATE = re.compile(r"\d{1,4}([-/.])(\d\d?|[A-Za-z]{3})\1\d{1,4}|[A-Za-z]{3,9}\.? \d\d?,? \d{4}")


def has_clock(cell: str) -> bool:
    return bool(_CLOCK.search(cell)) and _parse(cell, day_first=False) is not None


def roughly(cell: str) -> float:
    """In seconds, with no care for whether the day or the month comes first."""
    return (_parse(cell, day_first=False) or 0) // 1000 / 1e6


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell.strip()))


class DateReader:
    """Reads 01/02/2024 both ways, until the file shows which is meant or that it matters."""

    def __init__(self, sample: Sequence[str]) -> None:
        self._day_first = any(_must_be_day_first(cell) for cell in sample)
        self._is_settled = self._day_first or any(_must_be_month_first(cell) for cell in sample)
        self._first_date: str | None = None

    def __call__(self, cell: str) -> int | None:
        if not self._is_settled and (date := _day_and_month(cell)):
            self._first_date = self._first_date or date[0]
            if date[0] != self._first_date:  # within one day, the order changes no interval
                raise NextingError(
                    f'"{self._first_date}" and "{date[0]}" may have the day or the month first; '
                    "say which with --time-format, such as '%d/%m/%Y %H:%M:%S.%f'"
                )
        return _parse(cell, self._day_first)


def _day_and_month(cell: str) -> re.Match[str] | None:
    return re.match(r"(\d\d?)[-/.](\d\d?)[-/.]\d{2,4}", cell.strip())


def _must_be_day_first(cell: str) -> bool:
    date = _day_and_month(cell)
    return date is not None and (int(date[1]) > 12 or "." in date[0])


def _must_be_month_first(cell: str) -> bool:
    date = _day_and_month(cell)
    return date is not None and int(date[2]) > 12


def _parse(cell: str, day_first: bool) -> int | None:
    text = cell.strip()
    if match := _STOPWATCH.fullmatch(text):
        minutes = 60 * int(match[1] or 0) + int(match[2])
        if match[1] is None and match[3].isdecimal():
            return None  # 10:30 may be hours or minutes
        return minutes * 60 * 10**9 + _seconds(match[3])
    if match := _MOMENT.fullmatch(text):
        minute = _minute(match["minute"] + ":00" + match["rest"], day_first)
        return None if minute is None else minute + _seconds(match["seconds"])
    return _minute(text, day_first) if _DATE.search(text) else None


def _seconds(text: str) -> int:
    return round(float(text.replace(",", ".")) * 1e9)


@functools.lru_cache(maxsize=64)
def _minute(text: str, day_first: bool) -> int | None:
    day_first &= bool(_day_and_month(text))
    try:
        moment = parser.parse(text, default=_EPOCH, dayfirst=day_first, tzinfos=_zone)
        nanoseconds = (moment - _EPOCH) // timedelta(microseconds=1) * 1000
    except (ValueError, OverflowError):
        return None
    return nanoseconds if abs(nanoseconds) < 2**62 else None


def _zone(name: str | None, offset: int | None) -> int:
    """A time with no offset is taken as UTC, so that the result is the same on every computer."""
    return offset or 0
