"""How the Monitor works: command features, the reference, its limits, the checks, and events."""

import gvf_nexting.common.jit  # noqa: F401 (it must be the first to import Numba)
