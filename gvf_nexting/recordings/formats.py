"""Tells a file's format from its first bytes, and what to do about one that is not read."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from gvf_nexting.common.errors import NextingError

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
BAG_NAME = re.compile(r"[^.].*\.(mcap|db3|bag|bag\.active)(\.zstd?)?", re.IGNORECASE)

_MAGIC = {
    b"\x89MCAP": "mcap",
    b"SQLite format 3": "db3",
    b"#ROSBAG": "ros1",
    ZSTD_MAGIC: "zstd",
    b"ULog\x01\x12\x35": "ulog",
    b"PAR1": "parquet",
}
_MAVLINK = (
    "convert one type of message with pymavlink: "
    "`mavlogdump.py --format csv --types {} LOG > log.csv`"
)
_FOREIGN = {
    rb"\xa3\x95\x80": f"an ArduPilot binary log; {_MAVLINK.format('IMU')}",
    rb"(\xef\xbb\xbf)?FMT, ?\d+, ?\d+,": f"an ArduPilot text log; {_MAVLINK.format('IMU')}",
    rb"\x00[\x04-\x07].{6}[\xfd\xfe]": f"a MAVLink telemetry log; {_MAVLINK.format('ATTITUDE')}",
    rb"version https://git-lfs": "a Git LFS pointer, not the data; run `git lfs pull`",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file; export it as CSV with `writetable`",
    rb"\x89HDF": "an HDF5 file; export its table as CSV or Parquet",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or a zip archive; save it as CSV, or unpack it",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ": "compressed; unpack it first",
    rb'\s*(\[\s*)?\{\s*"': "JSON, which is read only inside an MCAP; convert it to CSV",
}
_ECHO_LINE = re.compile(r"\s*(- |---|\{?\w+:(\s|$)|[-+\w.]+$)")


def format_of(file: Path) -> str:
    """One of _MAGIC's, or "echo", "table" or "damaged"."""
    if file.exists() and not file.is_file():
        raise NextingError(f"{file} is a pipe or a device; save it to a file first")
    with file.open("rb") as stream:
        start = stream.read(64)
    for magic, name in _MAGIC.items():
        if start.startswith(magic):
            return name
    for pattern, advice in _FOREIGN.items():
        if re.match(pattern, start, re.DOTALL):
            raise NextingError(f"{file} is {advice}")
    if BAG_NAME.fullmatch(file.name):
        return "damaged"
    return "echo" if _is_echo(file) else "table"


@contextlib.contextmanager
def extra(name: str, library: str) -> Iterator[None]:
    """Surrounds the import of a reader whose library may not be installed."""
    try:
        yield
    except ImportError as error:
        raise NextingError(
            f"reading this format needs {library} ({error}); run `pip install {library}`, or "
            f'`pip install ".[{name}]"` in a clone of gvf_nexting'
        ) from None


def _is_echo(file: Path) -> bool:
    from gvf_nexting.recordings.text import open_text  # a bag need not wait for its import

    with open_text(file) as text:
        lines = list(filter(None, map(str.rstrip, text.read(1 << 16).splitlines())))
    is_yaml = sum(bool(_ECHO_LINE.match(line)) for line in lines) > 0.7 * len(lines)
    return is_yaml and (lines.count("---") > 1 or "header:" in lines)
