"""What the parts of the compiled step have in common."""

from typing import Any

from gvf_nexting.jit import FAST_MATH, kernel

Record = Any  # one element of a structured array
Changes = tuple[float, float, float]  # as forecast by each of a signal's learners

CROWD = 256  # signals; more get smaller learners, as theirs would no longer fit a cache
NEGLIGIBLE = 1e-140  # sums of its square are still normal numbers, which are fast

# For kernels that allocate nothing and that only kernels call. Calling one from Python crashes:
# it has no wrapper for that, which compiles sooner. Inlining saves passing its many arrays.
part = kernel(
    _nrt=False, fastmath=FAST_MATH, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True
)
