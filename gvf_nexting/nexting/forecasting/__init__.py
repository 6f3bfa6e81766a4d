"""The parts of the Forecaster. `engine` shows how they fit together."""

import gvf_nexting.common.jit  # noqa: F401 (it must be the first to import Numba)
