"""What the parts of the compiled step have in common."""

from typing import Any

Record = Any  # one element of a structured array
Changes = tuple[float, float, float]  # as forecast by each of a signal's learners

CROWD = 256  # signals; more get smaller learners, as theirs would no longer fit a cache
NEGLIGIBLE = 1e-140  # sums of its square are still normal numbers, which are fast
