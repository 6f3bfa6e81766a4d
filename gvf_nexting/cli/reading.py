"""The flags that every command which reads a recording takes."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from gvf_nexting.recordings.options import NANOSECONDS, ReadOptions

if TYPE_CHECKING:
    from gvf_nexting.recordings.recording import Recording


def add_reading_arguments(parser: argparse.ArgumentParser, tables: bool = True) -> None:
    add = parser.add_argument_group("reading").add_argument
    add(
        "--msg",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="PATH",
        help=".msg files, or folders of them, for types that the bag does not define",
    )
    if not tables:
        return
    add("--time-column", metavar="NAME", help="a table's time column, by name or number from 1")
    add(
        "--time-unit",
        type=lambda unit: unit.replace("µ", "u").replace("μ", "u"),
        choices=NANOSECONDS,
        help="the unit of that column",
    )
    add("--time-format", metavar="FORMAT", help="its dates, such as '%%d/%%m/%%Y %%H:%%M:%%S.%%f'")
    add("--row-rate", type=float, metavar="HZ", help="rows per second, in place of a time column")
    add("--decimal", choices=(".", ","), metavar="MARK", help="a table's decimal mark: . or ,")
    add(
        "--split-by",
        nargs="*",
        metavar="NAME",
        help="the columns that say whose readings a row holds, or none if all are of one source",
    )


def open_from_arguments(path: str | Path, args: argparse.Namespace) -> "Recording":
    from gvf_nexting.recordings.opening import open_recording

    names = ("time_column", "time_unit", "time_format", "decimal", "row_rate")
    flags = {name: getattr(args, name) for name in names}
    choices = [vars(args).get(name) for name in ("signals", "config", "load")]
    options = ReadOptions(
        tuple(args.msg),
        **flags,
        fallback_rate=getattr(args, "rate", None),
        split_by=None if args.split_by is None else tuple(args.split_by),
        needs_defaults="signals" in args and not any(choices),
    )
    return open_recording(path, options)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(note, file=sys.stderr)
