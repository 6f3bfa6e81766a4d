"""The decorators that compile this package's kernels."""

import contextlib
import functools
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, overload

# These come first, as they import Numba safely.
from gvf_nexting.common.numba_internals.cache import KernelCache, first_writable
from gvf_nexting.common.numba_internals.linking import LinkOnlyCompiler

# isort: split
import numba
from numba.core import event
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

PACKAGE = Path(__file__).parents[1]
CORES: int = vars(numba.config)["NUMBA_NUM_THREADS"]  # that this process may use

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
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    if options.get("no_cpython_wrapper"):  # it is cached as a part of its callers
        return numba.njit(pipeline_class=LinkOnlyCompiler, **options)(function)
    compiled: Any = numba.njit(**options)(function)
    if is_jitted(compiled) and function.__module__.startswith(f"{PACKAGE.name}."):
        # It may have a constant or a kernel from anywhere in the package.
        *subfolders, module = function.__module__.split(".")[1:]
        name = f"{module}.{function.__name__}_{_package_checksum()}"
        folders, allocates = _cache_folders(*subfolders), options.get("_nrt", True)
        cache = KernelCache(function, name, folders, allocates, _remove_stale_kernels)
        vars(compiled)["_cache"] = cache
    return compiled


# For kernels that allocate nothing: counting references to their arrays would cost more than
# their work.
lean_kernel = kernel(_nrt=False)
# Only kernels can call these; a call from Python crashes. That more than halves their compile time.
inner_kernel = kernel(_nrt=False, no_cpython_wrapper=True)
# The same, inlined into its caller, which saves passing many arrays.
inline_kernel = kernel(_nrt=False, no_cpython_wrapper=True, fastmath=FAST_MATH, forceinline=True)


def can_cache() -> bool:
    """Whether there is a folder in which to keep this package's kernels."""
    return first_writable(_cache_folders("common")) is not None


class _CacheMiss(BaseException):
    pass


class _RefuseToCompile(event.Listener):
    def on_start(self, _: object) -> None:
        raise _CacheMiss

    def on_end(self, _: object) -> None:
        pass


def runs_from_cache(job: Callable[..., None], *arguments: Any) -> bool:
    """Run a job, but give up at the first kernel that would have to be compiled."""
    with (
        contextlib.suppress(_CacheMiss),
        event.install_listener("numba:compile", _RefuseToCompile()),
    ):
        job(*arguments)
        return True
    return False


@functools.cache
def _cache_folders(*subfolders: str) -> list[Path]:
    """In NUMBA_CACHE_DIR or else beside the source, and then in the user's cache."""
    install = Path(f"{PACKAGE.name}-{zlib.crc32(bytes(PACKAGE)):08x}", *subfolders)
    chosen = vars(numba.config)["CACHE_DIR"]
    first = Path(chosen, install) if chosen else PACKAGE.joinpath(*subfolders, "__pycache__")
    try:
        users = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    except RuntimeError:  # a container's user may have no home
        return [first]
    return [first, Path(users, "numba", install)]


@functools.cache
def _package_checksum() -> str:
    sources = b"".join(file.read_bytes() for file in sorted(PACKAGE.rglob("[!.]*.py")))
    return f"{zlib.crc32(sources):08x}"


@functools.cache
def _remove_stale_kernels(folder: Path) -> None:
    for file in folder.glob(f"*_{'[0-9a-f]' * 8}-*.nb[ic]"):
        if _package_checksum() not in file.name:
            with contextlib.suppress(OSError):
                file.unlink()
