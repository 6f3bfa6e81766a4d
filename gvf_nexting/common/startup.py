"""Shortens the start of the package's own processes. A library user's process is left alone."""

import contextlib
import gc
import os
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def lean_process(*, uses_scipy: bool = False) -> Iterator[None]:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads only spin on small matrices
    if not uses_scipy:  # Numba would load it for a BLAS that no kernel calls: 30 MB, and 0.2 s
        sys.modules.setdefault("scipy.linalg", None)  # type: ignore[arg-type]
    gc.set_threshold(100_000)  # importing Numba makes many objects, and no garbage
    try:
        yield
    finally:
        gc.freeze()  # or exit would walk all of them once more
