"""Portable SIMD for kernels: one cache line of real or complex numbers as a single value.

The loops of a small learner are too short for the auto-vectoriser, whose alias checks and
remainders cost more than the work. LLVM maps `Lanes` to AVX or NEON registers alike. These
functions exist only inside kernels, and check no bounds.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model
from numpy.typing import DTypeLike

from gvf_nexting.common.arrays import Array

Lanes = Any  # supports lanes + lanes, lanes - lanes, lanes * lanes and lanes * float

LINE_BYTES = 64
_NEGLIGIBLE_SQUARE = {32: 1e-36, 64: 1e-300}  # by bits: just above the denormals
_FLAGS = ("contract", "reassoc")


def whole_lines(count: int, dtype: DTypeLike) -> int:
    """Round a number of elements up to whole lines."""
    return count + -count % (LINE_BYTES // np.dtype(dtype).itemsize)


def aligned_zeros(shape: Sequence[int], dtype: DTypeLike) -> Array:
    """Zeros that start on a line, so that no load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % LINE_BYTES
    return memory[start : start + size].view(dtype).reshape(shape)


def width(table: Array) -> int:
    """How many of the table's elements make one line."""
    raise TypeError("only for use in a kernel")


def load(table: Array, row: int, column: int) -> Lanes:
    """`table[row, column : column + width(table)]`"""
    raise TypeError("only for use in a kernel")


def store(table: Array, row: int, column: int, lanes: Lanes) -> None:
    """`table[row, column : column + width(table)] = lanes`"""
    raise TypeError("only for use in a kernel")


def repeat(table: Array, value: float) -> Lanes:
    """A real value in every lane, typed like the table's elements."""
    raise TypeError("only for use in a kernel")


def flushed(lanes: Lanes) -> Lanes:
    """Zero what is negligible, before it decays into denormals, which are slow."""
    raise TypeError("only for use in a kernel")


def summed(lanes: Lanes) -> float:
    """The sum of a line's real lanes."""
    raise TypeError("only for use in a kernel")


class _LanesType(types.Type):  # type: ignore[misc, unused-ignore]
    def __init__(self, dtype: Any) -> None:
        self.width = LINE_BYTES * 8 // dtype.bitwidth
        self.is_complex = isinstance(dtype, types.Complex)
        self.real = dtype.underlying_float if self.is_complex else dtype
        self.n_reals = LINE_BYTES * 8 // self.real.bitwidth
        element = ir.FloatType() if self.real == types.float32 else ir.DoubleType()
        self.vector = ir.VectorType(element, self.n_reals)
        super().__init__(name=f"Lanes({dtype})")


register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def _define(function: Any, generate: Any, result: Callable[..., Any], *arguments: Any) -> None:
    """Teach Numba `function` on these argument types: its result's type and its code."""

    def infer(self: Any, found: Any, keywords: Any) -> Any:
        matches = len(found) == len(arguments) and all(map(isinstance, found, arguments))
        return result(*found)(*found) if matches else None

    infer_global(function)(type(generate.__name__, (AbstractTemplate,), {"generic": infer}))
    lower_builtin(function, *arguments)(generate)


def _pick(builder: Any, first: Any, second: Any, source: Callable[[int], int]) -> Any:
    """Lane i of the result is lane `source(i)` of the two vectors laid end to end."""
    count = first.type.count
    order = ir.Constant(ir.VectorType(ir.IntType(32), count), [source(i) for i in range(count)])
    return builder.shuffle_vector(first, second, order)


def _spread(context: Any, builder: Any, kind: Any, value: Any, given: Any, parts: int) -> Any:
    """A scalar in every `parts`-th real, and zero between: `parts` is 2 for complex lanes."""
    zeros = ir.Constant(kind.vector, None)
    value = context.cast(builder, value, given, kind.real)
    first = builder.insert_element(zeros, value, ir.IntType(32)(0))
    return _pick(builder, first, zeros, lambda i: i % parts)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    table = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = [context.cast(builder, arguments[i], signature.args[i], types.intp) for i in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, signature.args[0], table, index)
    return builder.bitcast(pointer, _LanesType(signature.args[0].dtype).vector.as_pointer())


def _width(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.get_constant(types.intp, _LanesType(signature.args[0].dtype).width)


def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_address(context, builder, signature, arguments), align=4)


def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)
    return context.get_dummy_value()


def _repeat(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.return_type
    return _spread(context, builder, kind, arguments[1], signature.args[1], 1 + kind.is_complex)


def _flushed(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (lanes,) = arguments
    square = _NEGLIGIBLE_SQUARE[signature.return_type.real.bitwidth]
    bound = ir.Constant(lanes.type, [square] * lanes.type.count)
    negligible = builder.fcmp_ordered("<", builder.fmul(lanes, lanes), bound)
    return builder.select(negligible, ir.Constant(lanes.type, None), lanes)


def _summed(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (line,) = arguments
    half = line.type.count
    while half := half // 2:
        line = builder.fadd(line, _pick(builder, line, line, half.__xor__))
    return builder.extract_element(line, ir.IntType(32)(0))


def _add(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.fadd(*arguments, flags=_FLAGS)


def _subtract(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.fsub(*arguments, flags=_FLAGS)


def _scale(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    factor = _spread(context, builder, signature.args[0], arguments[1], signature.args[1], 1)
    return builder.fmul(arguments[0], factor, flags=_FLAGS)


def _multiply(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    a, b = arguments
    if not signature.return_type.is_complex:
        return builder.fmul(a, b, flags=_FLAGS)
    # a·b = a·Re(b) + ia·Im(b). A loop that keeps a fixed computes ia once.
    signs = ir.Constant(a.type, [-1.0, 1.0] * signature.return_type.width)
    ia = builder.fmul(_pick(builder, a, a, lambda i: i ^ 1), signs)
    by_real = builder.fmul(a, _pick(builder, b, b, lambda i: i & ~1), flags=_FLAGS)
    by_imaginary = builder.fmul(ia, _pick(builder, b, b, lambda i: i | 1), flags=_FLAGS)
    return builder.fadd(by_real, by_imaginary, flags=_FLAGS)


def _of_table(table: Any, *_: Any) -> Any:
    return _LanesType(table.dtype)


def _of_first(lanes: Any, *_: Any) -> Any:
    return lanes


_PLACE = (types.Array, types.Integer, types.Integer)
_define(width, _width, lambda _: types.intp, types.Array)
_define(load, _load, _of_table, *_PLACE)
_define(store, _store, lambda *_: types.none, *_PLACE, _LanesType)
_define(repeat, _repeat, _of_table, types.Array, types.Float)
_define(flushed, _flushed, _of_first, _LanesType)
_define(summed, _summed, lambda lanes: lanes.real, _LanesType)
_define(operator.add, _add, _of_first, _LanesType, _LanesType)
_define(operator.sub, _subtract, _of_first, _LanesType, _LanesType)
_define(operator.mul, _multiply, _of_first, _LanesType, _LanesType)
_define(operator.mul, _scale, _of_first, _LanesType, types.Float)
