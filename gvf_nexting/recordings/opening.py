"""Finds out what kind of recording a path is."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, cast

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.phrases import listed
from gvf_nexting.recordings.formats import BAG_NAME, format_of
from gvf_nexting.recordings.options import ReadOptions
from gvf_nexting.recordings.recording import Recording

if TYPE_CHECKING:
    from gvf_nexting.recordings.bags.bag import Bag

_LOG_NAME = re.compile(
    r"(?!\.|readme|licen[sc]e).*\.(csv|tsv|txt|dat|\w*log|ulg|parquet|bin)", re.IGNORECASE
)


def open_recording(
    path: str | Path, options: ReadOptions | None = None, tables: bool = True
) -> Recording:
    """Open a bag, a log or a table, given as a file or as the folder that holds it."""
    try:
        files = _find_files(Path(path))
        # Each kind's libraries take a while to import.
        if format_of(files[0]) not in ("table", "parquet"):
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


def _find_files(path: Path) -> list[Path]:
    if path.name == "metadata.yaml":
        path = path.parent
    if not path.is_dir():
        return [path]
    if bag := _bag_files(path):
        return bag
    for pattern in "data/chunk-*/*.parquet", "chunk-*/*.parquet", "episode_*.parquet":
        if episodes := sorted(path.glob(pattern)):  # a LeRobot dataset, or a folder in it
            return episodes
    entries = sorted(path.iterdir())
    found = [entry for entry in entries if entry.is_dir() and _bag_files(entry)]
    found = found or [entry for entry in entries if _LOG_NAME.fullmatch(entry.name)]
    if not found:
        raise NextingError(
            f"{path} holds no recording: no .mcap, .db3, .bag, .ulg, .parquet or .csv file"
        )
    if len(found) > 1:
        names = listed(entry.name for entry in found)
        raise NextingError(f"{path} holds several recordings; name one of {names}")
    return _find_files(found[0])


def _bag_files(folder: Path) -> list[Path]:
    """A bag's files in the order of their numbers. The metadata is too often wrong to ask."""
    files = {file for file in folder.glob("*") if BAG_NAME.fullmatch(file.name) and file.is_file()}
    # Playing a compressed bag leaves an unpacked copy of each file beside it.
    copies = {file.with_suffix("") for file in files}
    return sorted(files - copies, key=lambda f: re.sub(r"\d+", lambda n: n[0].zfill(20), f.name))
