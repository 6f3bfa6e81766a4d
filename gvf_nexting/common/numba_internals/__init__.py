"""What the kernel decorators need of Numba's private parts, for which its version is bounded."""

from gvf_nexting.common.startup import import_numba

import_numba()
