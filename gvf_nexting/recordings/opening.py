"""Finds out what kind of recording a path is."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, cast

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import listed
from gvf_nexting.recordings.options import ReadOptions
from gvf_nexting.recordings.recording import Recording

if TYPE_CHECKING:
    from gvf_nexting.recordings.bags.bag import Bag

_BAG_NAME = re.compile(r"[^.].*\.(mcap|db3|bag|bag\.active)(\.zstd?)?", re.IGNORECASE)
_BAG_MAGIC = (b"\x89MCAP", b"SQLite format 3", b"#ROSBAG", b"\x28\xb5\x2f\xfd")
_TABLE_NAME = re.compile(r"(?!\.|readme|licen[sc]e).*\.(csv|tsv|txt|dat|\w*log)", re.IGNORECASE)


def open_recording(
    path: str | Path, options: ReadOptions | None = None, tables: bool = True
) -> Recording:
    """Open a bag or a table, given as a file or as the folder that holds it."""
    try:
        files = _find_files(Path(path))
        # Each kind's libraries take a while to import.
        if _is_bag(files[0]):
            from gvf_nexting.recordings.bags.bag import Bag

            return Bag(Path(path), files, options or ReadOptions())
        if not tables:
            raise NextingError(f"{path} is not a bag, so it holds no ROS messages")
        from gvf_nexting.recordings.tables.table import Table

        return Table(Path(path), files, options or ReadOptions())
    except OSError as error:
        problem = error.strerror or error
        raise NextingError(f"cannot read {error.filename or path}: {problem}") from None


def open_bag(path: str | Path, options: ReadOptions | None = None) -> "Bag":
    return cast("Bag", open_recording(path, options, tables=False))


def _is_bag(file: Path) -> bool:
    if file.exists() and not file.is_file():
        raise NextingError(f"{file} is a pipe or a device; save it to a file first")
    with file.open("rb") as stream:
        return stream.read(16).startswith(_BAG_MAGIC) or bool(_BAG_NAME.fullmatch(file.name))


def _find_files(path: Path) -> list[Path]:
    if path.name == "metadata.yaml":
        path = path.parent
    if not path.is_dir():
        return [path]
    if bag := _bag_files(path):
        return bag
    entries = sorted(path.iterdir())
    found = [entry for entry in entries if entry.is_dir() and _bag_files(entry)]
    found = found or [entry for entry in entries if _TABLE_NAME.fullmatch(entry.name)]
    if not found:
        raise NextingError(f"{path} holds no recording: no .mcap, .db3, .bag or .csv file")
    if len(found) > 1:
        names = listed(entry.name for entry in found)
        raise NextingError(f"{path} holds several recordings; name one of {names}")
    return _find_files(found[0])


def _bag_files(folder: Path) -> list[Path]:
    """A bag's files in the order of their numbers. The metadata is too often wrong to ask."""
    files = {file for file in folder.glob("*") if _BAG_NAME.fullmatch(file.name) and file.is_file()}
    # Playing a compressed bag leaves an unpacked copy of each file beside it.
    copies = {file.with_suffix("") for file in files}
    return sorted(files - copies, key=lambda f: re.sub(r"\d+", lambda n: n[0].zfill(20), f.name))
