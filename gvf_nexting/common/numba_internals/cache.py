"""Keeps compiled kernels on disk: one file for each signature, written whole or not at all.

Numba's own cache goes by a source file's date, is not read where it cannot be written, and has an
index that two processes can mix up. None of that suits a robot's image.
"""

import contextlib
import hashlib
import os
import pickle
import sys
import tempfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numba
from numba.core import serialize, sigutils
from numba.core.caching import NullCache, _cache_log
from numba.core.compiler import CompileResult
from numba.core.runtime.nrt import rtsys

from gvf_nexting.common.startup import prepare_compiler


class KernelCache(NullCache):  # type: ignore[misc, unused-ignore]
    """It reads from any of the `folders`, and writes to the first that allows it.

    `name` must change with the code. A kernel that `allocates` nothing is loaded without the rest
    of the compiler. `on_save` is told the folder.
    """

    def __init__(
        self,
        function: Any,
        name: str,
        folders: Sequence[Path],
        allocates: bool,
        on_save: Callable[[Path], None],
    ) -> None:
        self._function, self._name, self._folders = function, name, folders
        self._allocates, self._on_save = allocates, on_save

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._file_name(signature, context.codegen())
        for file in (folder / name for folder in self._folders):
            try:
                data = zlib.decompress(file.read_bytes())
            except (OSError, zlib.error):  # absent, or damaged by a power cut
                continue
            if self._allocates:
                prepare_compiler()
                context.refresh()
            rtsys.initialize(context)
            _cache_log("[cache] data loaded from %r", str(file))
            return CompileResult._rebuild(context, *pickle.loads(data))
        prepare_compiler()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        folder = first_writable(self._folders)
        if not folder or result.library.has_dynamic_globals:  # which are this process's addresses
            return
        file = folder / self._file_name(signature, result.codegen)
        partial = file.with_stem(f"{file.stem}.{os.urandom(4).hex()}")
        with contextlib.suppress(OSError):  # a full disk costs only time
            partial.write_bytes(zlib.compress(serialize.dumps(result._reduce()), 1))
            partial.replace(file)
            _cache_log("[cache] data saved to %r", str(file))
        with contextlib.suppress(OSError):
            partial.unlink()
        self._on_save(folder)

    def _file_name(self, signature: Any, codegen: Any) -> str:
        types = [str(kind) for kind in sigutils.normalize_signature(signature)[0]]
        made_for = types, codegen.magic_tuple(), numba.__version__, sys.implementation.cache_tag
        key = repr((self._function.__code__.co_firstlineno, *made_for)).encode()
        if cells := self._function.__closure__:
            key += serialize.dumps([cell.cell_contents for cell in cells])
        return f"{self._name}-{hashlib.sha256(key).hexdigest()[:16]}.nbc"


def first_writable(folders: Sequence[Path]) -> Path | None:
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None
