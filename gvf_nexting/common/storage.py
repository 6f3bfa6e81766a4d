"""Files that hold what was learned: atomic, versioned, checksummed and free of pickle.

A file is a NumPy `.npz` archive. Its `header` entry is JSON with the kind of object, the format
version and the state, in which `{"__array__": entry}` stands for an array stored beside it.

A checkpoint is such a file that a node keeps saving to. The node claims it, and the last whole
save before the present one lies beside it as `.previous`.
"""

import contextlib
import fcntl
import glob
import io
import json
import os
import shutil
import uuid
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.migrations import State as State
from gvf_nexting.common.migrations import migrate

PathLike = str | os.PathLike[str]
Loaded = TypeVar("Loaded")

_claimed: set[Path] = set()  # by this process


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
        refuse_if_claimed(target)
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
    found_kind, found_version, state = _read(path, kind)
    if found_kind != kind:
        raise NextingError(f"{path} holds a saved {found_kind}, not a {kind}; name another file")
    try:
        return migrate(dict(state), kind, found_version, version, path)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise DamagedFile(
            f"{path} is not a whole {kind} of format version {found_version}; "
            "restore it or name another file"
        ) from error


def load_checkpoint(path: Path, read: Callable[[Path], Loaded]) -> tuple[Loaded | None, str]:
    """What `read` makes of the file, or of `.previous` with a warning. None if there is no file."""
    if not os.path.exists(path):  # noqa: PTH110 (this never raises)
        return None, ""
    try:
        return read(path), ""
    except DamagedFile:
        with contextlib.suppress(NextingError):
            previous = Path(f"{path.resolve()}.previous")
            return read(previous), f"{path} is damaged; resuming from {previous}"
        raise


def back_up(path: Path) -> None:
    """Copy a checkpoint to `.previous`, or to `.damaged` if it is not whole, room permitting."""
    with contextlib.suppress(NextingError):
        try:
            _read(path, "checkpoint")
            suffix = "previous"
        except DamagedFile:
            suffix = "damaged"
        with replacing(f"{path}.{suffix}") as draft:
            shutil.copyfile(path, draft)


@contextlib.contextmanager
def claim(path: Path) -> Iterator[None]:
    """Keep other processes from saving to a resolved path, and clear away a killed one's drafts."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _lock_of(path).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise NextingError(
                f"another node is using the checkpoint {path}; give each node a file of its own"
            ) from None
        for draft in path.parent.glob(f".{glob.escape(path.name)}.*.part"):
            draft.unlink()
        _claimed.add(path)
        try:
            yield
        finally:
            _claimed.remove(path)


def refuse_if_claimed(path: Path) -> None:
    """Raise if a node in another process has claimed this resolved path."""
    with contextlib.suppress(OSError), _lock_of(path).open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            if path not in _claimed:
                raise NextingError(
                    f"{path} is the checkpoint of a running node, which would overwrite it; "
                    "stop the node, or name another file"
                ) from None


def _lock_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.lock")


def _read(path: PathLike, kind: str) -> tuple[str, int, State]:
    def array(entry: str) -> Any:
        # Read to its end first: only then is the checksum tested, and NumPy may stop short.
        return np.load(io.BytesIO(archive.read(f"{entry}.npy")), allow_pickle=False)

    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise NextingError(f"cannot read {path}: {error.strerror or error}") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            header = json.loads(
                array("header").tobytes(),
                object_hook=lambda item: array(item["__array__"]) if "__array__" in item else item,
            )
        return header["kind"], header["version"], header["state"]
    except MemoryError:
        raise
    except Exception as error:  # zipfile and its decompressors have no common error
        raise DamagedFile(
            f"{path} is damaged, or is not a saved {kind}; restore it or name another file"
        ) from error


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
