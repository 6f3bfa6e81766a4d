"""What a recording may need to be told about itself."""

from dataclasses import dataclass
from pathlib import Path

from gvf_nexting.common.errors import NextingError

NANOSECONDS = {
    "s": 10**9,
    "ms": 10**6,
    "us": 10**3,
    "ns": 1,
    "min": 60 * 10**9,
    "h": 3600 * 10**9,
    "d": 86400 * 10**9,
}


@dataclass(frozen=True)
class ReadOptions:
    msg: tuple[Path, ...] = ()  # .msg files, or folders of them
    time_column: str | None = None  # a name, or a position counted from 1
    time_unit: str | None = None  # a key of NANOSECONDS
    time_format: str | None = None  # for strptime
    decimal: str | None = None  # "." or ","
    row_rate: float | None = None  # rows per second, in place of a time column
    fallback_rate: float | None = None  # the same, but only if there is no time column
    split_by: tuple[str, ...] | None = None  # the columns that say whose readings a row holds
    needs_defaults: bool = False  # no signals will be named, so too many can be refused at once


def row_period(rate: float) -> float:
    """In nanoseconds."""
    if not 1e-6 <= rate <= 1e6:
        raise NextingError(f"{rate:g} rows per second is out of range; give a positive rate")
    return 1e9 / rate
