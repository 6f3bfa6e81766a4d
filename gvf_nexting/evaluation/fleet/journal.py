"""Finished results, kept on disk so that no run repeats them and none holds them all in memory."""

import contextlib
import glob
import hashlib
import json
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gvf_nexting.common import storage
from gvf_nexting.common.jit import PACKAGE

KEPT_DAYS = 30


class Journal:
    """A file for each recording and set of settings. One that is damaged counts as absent."""

    def __init__(self, settings: str) -> None:
        self.folder = default_folder()
        self._settings = settings
        for file in self.folder.glob("*.json"):
            with contextlib.suppress(OSError):
                if time.time() - file.stat().st_mtime > KEPT_DAYS * 86400:
                    file.unlink()

    def read(self, recording: str) -> dict[str, Any]:
        try:
            entry = dict(json.loads(self._file(recording).read_bytes()))
        except (OSError, TypeError, ValueError):
            return {}
        return entry if entry.pop("checksum", None) == digest(entry) else {}

    def write(self, recording: str, entry: dict[str, Any]) -> None:
        with storage.replacing(self._file(recording)) as draft:
            draft.write_text(json.dumps(entry | {"checksum": digest(entry)}))

    def _file(self, recording: str) -> Path:
        return self.folder / f"{digest([str(Path.cwd()), recording, self._settings])}.json"


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "gvf_nexting/fleet"


def fingerprint(paths: Iterable[Path]) -> str:
    """It changes whenever this package does, or anything that reading these paths could open."""
    files = []
    for path in map(Path.absolute, paths):
        path = path.parent if path.name == "metadata.yaml" else path
        files += [path, Path(f"{path}-wal"), path.parent / "metadata.yaml"]
        below = glob.glob(f"{glob.escape(str(path))}/**", recursive=True)  # noqa: PTH207 (links)
        files += map(Path, below)
    return digest([_PACKAGE_AS_LOADED, _stats(files)])


def _stats(files: Iterable[Path]) -> list[tuple[str, int, int, int]]:
    """A file's change time moves even where a copy has kept its size and modification time."""
    stats = {str(file): file.stat() for file in files if os.path.isfile(file)}  # noqa: PTH113
    return sorted((name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats.items())


_PACKAGE_AS_LOADED = _stats(f for f in PACKAGE.rglob("*.*") if f.parent.name != "__pycache__")


def digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()[:32]
