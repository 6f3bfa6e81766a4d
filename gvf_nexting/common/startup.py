"""Makes the start of a process short, and safe beside the libraries that ROS brings."""

import contextlib
import ctypes
import gc
import mmap
import os
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

# Optional libraries that Numba must not find as it loads. Beside a `coverage` older than 7.6.1,
# such as the one that colcon brings on Ubuntu 24.04, it fails to import.
_hidden_from_numba = {"coverage"}


@contextlib.contextmanager
def lean_process() -> Iterator[None]:
    """For the package's own processes. A library user's process is left alone."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads only spin on small matrices
    _hidden_from_numba.add("scipy.linalg")  # 30 MB and 0.2 s, for a BLAS that no kernel calls
    gc.set_threshold(100_000)  # importing Numba makes many objects, and no garbage
    try:
        yield
    finally:
        gc.freeze()  # or exit would walk all of them once more


def import_numba() -> None:
    """Import Numba for the first time. Whatever is hidden from it can be imported afterwards."""
    imported = {name: sys.modules[name] for name in _hidden_from_numba if name in sys.modules}
    sys.modules.update(dict.fromkeys(_hidden_from_numba))  # type: ignore[arg-type]
    try:
        import_module("numba")
        if "scipy.linalg" in _hidden_from_numba:
            import_module("numba.np.arraymath")  # the part that looks for a BLAS
    finally:
        for name in _hidden_from_numba:
            del sys.modules[name]
        sys.modules.update(imported)


def release_compiler() -> None:
    """Unmap the 60 MB of LLVM's code that loading kernels has touched. It comes back on demand."""
    with contextlib.suppress(OSError):  # only Linux tells
        for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
            if " r-xp " in line and line.endswith("/libllvmlite.so"):
                start, end = (int(address, 16) for address in line.split()[0].split("-"))
                span = ctypes.c_void_p(start), ctypes.c_size_t(end - start)
                ctypes.CDLL(None).madvise(*span, mmap.MADV_DONTNEED)
