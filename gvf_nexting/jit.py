"""The one decorator that compiles this package's kernels."""

import contextlib
import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

# Lets sums vectorise, but keeps the NaN and infinity checks that full fastmath would remove.
# Test with `np.isnan(x)` or `abs(x) < np.inf`: `np.isfinite` subtracts, and reassoc folds that.
FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile with Numba: no GIL, IEEE division, and cached on disk wherever that is possible."""
    if function is None:
        return functools.partial(kernel, **options)
    # Numba names a cache after its function, and checks only that function's own file. The
    # suffix also retires it after a change in a constant or a kernel that it has from elsewhere.
    function.__qualname__ += f"_{_sources_checksum(function):08x}"
    compiled = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
    if is_jitted(compiled):  # not under NUMBA_DISABLE_JIT
        with contextlib.suppress(RuntimeError):  # no writable folder: compile at every start
            cast(Any, compiled).enable_caching()
    return compiled


def _sources_checksum(function: Any) -> int:
    """Of its own folder, and of the kernels that it imports, whose names hold their checksums."""
    imported = sorted(
        value.py_func.__qualname__
        for value in function.__globals__.values()
        if is_jitted(value) and value.py_func.__module__ != function.__module__
    )
    folder = Path(function.__code__.co_filename).parent
    return zlib.crc32("".join(imported).encode(), _folder_checksum(folder))


@functools.cache
def _folder_checksum(folder: Path) -> int:
    return zlib.crc32(b"".join(file.read_bytes() for file in sorted(folder.glob("*.py"))))
