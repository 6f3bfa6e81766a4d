"""Makes the start of a process short, and safe beside the libraries that ROS brings."""

import contextlib
import ctypes
import gc
import mmap
import os
import re
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

_LLVM_CONSTANT = re.compile(
    rb"^(\w+)-(\w+) r-.p .*/libllvmlite\.so\n(?:.*\n)*?Anonymous: +(\d+)", re.MULTILINE
)
_needs_no_blas = False


@contextlib.contextmanager
def lean_process() -> Iterator[None]:
    """For the package's own processes. A library user's process is left alone."""
    global _needs_no_blas
    _needs_no_blas = True
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads only spin on small matrices
    gc.set_threshold(100_000)  # importing Numba makes many objects, and no garbage
    try:
        yield
    finally:
        gc.freeze()  # or exit would walk all of them once more


def import_numba() -> None:
    """It fails beside a `coverage` older than 7.6.1, such as colcon's on Ubuntu 24.04."""
    _import_without("numba", "coverage")


def prepare_compiler() -> None:
    """Spare Numba's search for a BLAS, which takes 30 MB and 0.2 s, and which no kernel calls."""
    if _needs_no_blas and "numba.np.arraymath" not in sys.modules:
        _import_without("numba.np.arraymath", "scipy.linalg")


def release_memory() -> None:
    """Return freed memory, and unmap the 60 MB of LLVM that loading kernels has touched.

    Only pages that are the same as in its file are unmapped, and they come back on demand.
    """
    with contextlib.suppress(OSError, AttributeError):  # it takes Linux and glibc
        libc, mappings = ctypes.CDLL(None), Path("/proc/self/smaps").read_bytes()
        for *addresses, changed in _LLVM_CONSTANT.findall(mappings):
            start, end = (int(address, 16) for address in addresses)
            if not int(changed):
                span = ctypes.c_void_p(start), ctypes.c_size_t(end - start)
                libc.madvise(*span, mmap.MADV_DONTNEED)
        libc.malloc_trim(0)


def _import_without(module: str, hidden: str) -> None:
    """What is hidden can be imported afterwards."""
    imported = sys.modules.get(hidden)
    sys.modules[hidden] = None  # type: ignore[assignment]
    try:
        import_module(module)
    finally:
        del sys.modules[hidden]
        if imported:
            sys.modules[hidden] = imported
