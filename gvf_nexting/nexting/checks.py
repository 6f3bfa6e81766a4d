"""Callers' arguments as the kernels need them, or an error that says what would be right."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.errors import NextingError

Shape = tuple[int | str, ...]  # an axis that has a name may have any length

_ACCEPTED_KINDS = {"i": "iu", "f": "biuf", "c": "biufc"}
_KIND_NAMES = {"i": "integers", "f": "real numbers", "c": "numbers"}


def as_array(name: str, value: Any, dtype: DTypeLike, *shapes: Shape) -> Array:
    """A contiguous array in one of these shapes. It may be `value` itself."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise NextingError(f"{name} has rows of unequal length; make them all alike") from error
    if array.shape not in shapes and not any(_fits(array.shape, shape) for shape in shapes):
        wanted = " or ".join(str(shape).replace("'", "") for shape in shapes)
        raise NextingError(f"{name} has shape {array.shape}; it must have shape {wanted}")
    if array.dtype == dtype and array.flags.carray:
        return array
    kind = np.dtype(dtype).kind
    if array.size and array.dtype.kind not in _ACCEPTED_KINDS[kind]:
        raise NextingError(f"{name} holds {array.dtype} values; it must hold {_KIND_NAMES[kind]}")
    return array.astype(dtype, order="C")


def as_count(name: str, value: Any) -> int:
    if not isinstance(value, numbers.Integral) or value < 1:
        raise NextingError(f"{name} is {value!r}; it must be a whole number, at least 1")
    return int(value)


def as_number(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise NextingError(f"{name} is {value!r}; it must be a finite number, and not negative")
    return float(value)


def as_positive(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise NextingError(f"{name} must be a positive number, not {value!r}")
    return float(value)


def as_vector(name: str, value: Any, dtype: DTypeLike = np.float64) -> Array:
    """A flat copy of one number or several."""
    return as_array(name, value, dtype, (name,), ()).flatten()


def _fits(found: Shape, wanted: Shape) -> bool:
    return len(found) == len(wanted) and all(
        isinstance(b, str) or a == b for a, b in zip(found, wanted, strict=True)
    )
