"""Opens a bag's files, on a temporary copy where reading would otherwise change or miss data."""

import contextlib
import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Sequence
from pathlib import Path

import zstandard

from gvf_nexting.common.errors import NextingError
from gvf_nexting.recordings.bags.storage import Damaged, Storage
from gvf_nexting.recordings.formats import extra, format_of
from gvf_nexting.recordings.options import ReadOptions


def open_storage(file: Path, options: ReadOptions, cleanup: contextlib.ExitStack) -> Storage:
    try:
        kind = format_of(file)
    except NextingError as error:
        raise Damaged(str(error)) from None
    # Each format's libraries take a while to import.
    match kind:
        case "zstd":
            return open_storage(_unpacked(file, _scratch(cleanup)), options, cleanup)
        case "mcap":
            from gvf_nexting.recordings.bags.mcap_storage import McapStorage

            return McapStorage(file)
        case "ros1":
            from gvf_nexting.recordings.bags.ros1_storage import Ros1Storage

            return Ros1Storage(file)
        case "db3":
            from gvf_nexting.recordings.bags.sqlite_storage import SqliteStorage

            return SqliteStorage(_recovered(file, cleanup))
        case "echo":
            from gvf_nexting.recordings.bags.echo_storage import EchoStorage

            return EchoStorage(file, options)
        case "ulog":
            with extra("ulog", "pyulog"):
                from gvf_nexting.recordings.bags.ulog_storage import UlogStorage

            return UlogStorage(file)
    is_empty = not file.stat().st_size
    raise Damaged("the file is empty" if is_empty else "it is not an MCAP, db3 or ROS 1 bag")


def missing_files(files: Sequence[Path]) -> list[str]:
    """The files that the folder's metadata lists, but that are not there."""
    try:
        metadata = (files[0].parent / "metadata.yaml").read_text(errors="replace")
    except OSError:
        return []
    present = {file.name.removesuffix(".zstd") for file in files}
    listed = re.findall(r"""(?m)^\s*- ["']?(?!path:)(.+\.(?:mcap|db3))""", metadata)
    names = [Path(name).name for name in listed]
    # If as many are there as are listed, they were only renamed.
    return [name for name in names if name not in present] if len(names) > len(present) else []


def _scratch(cleanup: contextlib.ExitStack) -> Path:
    return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gvf_nexting_")))


def _unpacked(file: Path, folder: Path) -> Path:
    with file.open("rb") as packed, (folder / file.stem).open("wb") as unpacked:
        try:
            zstandard.ZstdDecompressor().copy_stream(packed, unpacked)
        except zstandard.ZstdError as error:
            raise Damaged(str(error)) from None
    return folder / file.stem


def _recovered(file: Path, cleanup: contextlib.ExitStack) -> Path:
    """A recorder that was killed leaves its last messages in a log beside the database.

    A page that was cut short is dropped, because SQLite would read its missing part as zeros.
    """
    log = file.with_name(f"{file.name}-wal")
    logs = [log] if log.is_file() and log.stat().st_size else []
    with file.open("rb") as stream:
        page = int.from_bytes(stream.read(18)[16:], "big")
    pages, rest = divmod(file.stat().st_size, page if page > 1 else 1 << 16)
    if not logs and not (pages and rest):
        return file
    folder = _scratch(cleanup)
    for source in file, *logs:
        shutil.copyfile(source, folder / source.name)
    os.truncate(folder / file.name, file.stat().st_size - rest)
    if not logs:
        return folder / file.name
    try:
        with contextlib.closing(sqlite3.connect(folder / file.name)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    except sqlite3.DatabaseError as error:
        raise Damaged(str(error)) from None
    return folder / file.name
