"""Forecasts for a plan of commands. `model` shows how the parts fit together."""

import gvf_nexting.common.jit  # noqa: F401 (it must be the first to import Numba)
