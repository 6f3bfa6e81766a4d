"""The decorators that compile this package's kernels."""

import contextlib
import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, overload

from gvf_nexting.common.startup import import_numba

import_numba()

import numba  # noqa: E402
from numba.core import event  # noqa: E402
from numba.extending import is_jitted  # noqa: E402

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
    # Numba names a cache after its function, and checks only that function's own file. The
    # suffix also retires it after a change in a constant or a kernel that it has from elsewhere.
    function.__qualname__ += f"_{_package_checksum()}"
    compiled: Any = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
    if is_jitted(compiled):  # not under NUMBA_DISABLE_JIT
        with contextlib.suppress(RuntimeError):  # no writable folder: compile at every start
            compiled.enable_caching()
            _remove_stale_kernels(compiled.stats.cache_path)
    return compiled


# For kernels that allocate nothing: counting references to their arrays would cost more than
# their work.
lean_kernel = kernel(_nrt=False, no_cfunc_wrapper=True)
# Only kernels can call these; a call from Python crashes. That halves their compile time.
inner_kernel = kernel(_nrt=False, no_cfunc_wrapper=True, no_cpython_wrapper=True)
# The same, inlined into its caller, which saves passing many arrays.
inline_kernel = kernel(
    _nrt=False, no_cfunc_wrapper=True, no_cpython_wrapper=True, fastmath=FAST_MATH, forceinline=True
)


def can_cache() -> bool:
    """Whether Numba has a folder in which to keep this package's kernels."""
    try:
        numba.njit(cache=True)(can_cache)
    except RuntimeError:
        return False
    return True


class _CacheMiss(BaseException):
    pass


class _RefuseToCompile(event.Listener):
    def on_start(self, _: object) -> None:
        raise _CacheMiss

    def on_end(self, _: object) -> None:
        pass


def runs_from_cache(job: Callable[[], None]) -> bool:
    """Run a job, but give up at the first kernel that would have to be compiled."""
    with (
        contextlib.suppress(_CacheMiss),
        event.install_listener("numba:compile", _RefuseToCompile()),
    ):
        job()
        return True
    return False


@functools.cache
def _package_checksum() -> str:
    sources = b"".join(file.read_bytes() for file in sorted(PACKAGE.rglob("[!.]*.py")))
    return f"{zlib.crc32(sources):08x}"


@functools.cache
def _remove_stale_kernels(folder: str) -> None:
    for file in Path(folder).glob(f"*_{'[0-9a-f]' * 8}-*.nb[ic]"):
        if _package_checksum() not in file.name:
            with contextlib.suppress(OSError):
                file.unlink()
