"""Files that hold what was learned: atomic, versioned, checksummed and free of pickle.

A file is a NumPy `.npz` archive. Its `header` entry is JSON with the kind of object, the format
version and the state, in which `{"__array__": entry}` stands for an array stored beside it.
"""

import contextlib
import json
import os
import uuid
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.migrations import State as State
from gvf_nexting.common.migrations import migrate

PathLike = str | os.PathLike[str]


class DamagedFile(NextingError):
    """The file is not a whole saved state."""


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only once it is whole on disk."""
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        if target.exists() and not target.is_file():
            raise NextingError(f"cannot write {path}: it is a folder or a device; name a file")
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        _flush(draft)
        draft.replace(target)
        _flush(target.parent)
    except OSError as error:
        raise NextingError(
            f"cannot write {path}: {error.strerror or error}; choose a writable place with room"
        ) from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def save(path: PathLike, kind: str, version: int, state: State) -> None:
    """Write `state`. Whatever goes wrong, an earlier file at `path` stays whole."""
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            raise TypeError(f"cannot store a {type(value).__name__}")
        entry = f"array{len(arrays)}"
        arrays[entry] = value
        return {"__array__": entry}

    header = json.dumps({"kind": kind, "version": version, "state": state}, default=set_aside)
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, header=np.frombuffer(header.encode(), np.uint8), **arrays)


def load(path: PathLike, kind: str, version: int) -> State:
    """Read the state that `save` wrote for this kind of object, brought up to `version`."""
    try:
        with Path(path).expanduser().open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            header = json.loads(
                archive["header"].tobytes(),
                object_hook=lambda item: (
                    archive[item["__array__"]] if "__array__" in item else item
                ),
            )
        found_kind, found_version, state = header["kind"], header["version"], header["state"]
    except OSError as error:
        raise NextingError(f"cannot read {path}: {error.strerror or error}") from error
    except (zipfile.BadZipFile, EOFError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise DamagedFile(
            f"{path} is damaged, or is not a saved {kind}; restore it or name another file"
        ) from error
    if found_kind != kind:
        raise NextingError(f"{path} holds a saved {found_kind}, not a {kind}; name another file")
    try:
        return migrate(dict(state), kind, found_version, version, path)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise DamagedFile(
            f"{path} is not a whole {kind} of format version {found_version}; "
            "restore it or name another file"
        ) from error


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
