"""Refuses an output that cannot be written before the work is done, and not after it."""

import os
from pathlib import Path

from gvf_nexting.common.errors import NextingError


def require_writable(flag: str, given: Path, is_folder: bool = False) -> None:
    """Folders that are missing will be made, so the nearest one that exists decides."""
    path = given.expanduser().resolve()
    places = (path, *path.parents) if is_folder else path.parents
    folder = next(place for place in places if os.access(place, os.F_OK))
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        problem = f"{folder} is not a writable folder"
    elif not is_folder and os.path.isdir(path):  # noqa: PTH112 (never raises)
        problem = "it is a folder"
    else:
        return
    kind = "folder" if is_folder else "file"
    raise NextingError(f"cannot write {given}: {problem}; name another {kind} with {flag}")
