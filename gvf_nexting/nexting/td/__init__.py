"""The TD kernels: dense, sparse and gradient steps, their gain, and SIMD."""

import gvf_nexting.common.jit  # noqa: F401 (it must be the first to import Numba)
