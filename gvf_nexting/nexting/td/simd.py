"""Portable SIMD for kernels: one cache line of real or complex numbers as a single value.

The loops of a small learner are too short for the auto-vectoriser, whose alias checks and
remainders cost more than the work. LLVM maps a vector to AVX or NEON registers alike. Vectors
add, subtract, and multiply by each other or by a float, and real ones divide. An `_intrinsic`
exists only inside kernels and checks no bounds; its docstring shows the call, and its body
generates the code.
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


class SimdVector(types.Type):  # type: ignore[misc, unused-ignore]
    def __init__(self, dtype: Any) -> None:
        self.width = LINE_BYTES * 8 // dtype.bitwidth
        self.is_complex = isinstance(dtype, types.Complex)
        self.real = dtype.underlying_float if self.is_complex else dtype
        self.n_reals = LINE_BYTES * 8 // self.real.bitwidth
        element = ir.FloatType() if self.real == types.float32 else ir.DoubleType()
        self.vector = ir.VectorType(element, self.n_reals)
        super().__init__(name=f"SimdVector({dtype})")


register_model(SimdVector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def _intrinsic(result: Callable[..., Any], *types_in: Any, of: Any = None) -> Callable[[Any], Any]:
    """Teach Numba the decorated function, or else the operator `of`, on these types."""

    def infer(self: Any, found: Any, keywords: Any) -> Any:
        matches = len(found) == len(types_in) and all(map(isinstance, found, types_in))
        return result(*found)(*found) if matches else None

    def define(generate: Any) -> Any:
        key = of or generate
        template = type(generate.__name__, (AbstractTemplate,), {"key": key, "generic": infer})
        infer_global(key, types.Function(template))
        return lower_builtin(key, *types_in)(generate)

    return define


def _of_table(table: Any, *_: Any) -> Any:
    return SimdVector(table.dtype)


def _of_first(vector: Any, *_: Any) -> Any:
    return vector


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


def _address(context: Any, builder: Any, signature: Any, arguments: Any, line: Any) -> Any:
    kind, *kinds = signature.args
    table = context.make_array(kind)(context, builder, arguments[0])
    index = [
        context.cast(builder, arguments[1 + i], kinds[i], types.intp) for i in range(kind.ndim)
    ]
    pointer = cgutils.get_item_pointer(context, builder, kind, table, index)
    return builder.bitcast(pointer, line.as_pointer())


def _by_lane(builder: Any, function: str, vector: Any) -> Any:
    name = f"llvm.{function}.v{vector.type.count}{vector.type.element.intrinsic_name}"
    kind = ir.FunctionType(vector.type, [vector.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [vector])


def _folded(builder: Any, line: Any, combine: Callable[[Any, Any], Any]) -> Any:
    half = line.type.count
    while half := half // 2:
        line = combine(line, _pick(builder, line, line, half.__xor__))
    return builder.extract_element(line, ir.IntType(32)(0))


@_intrinsic(lambda _: types.intp, types.Array)
def width(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """width(table): how many of the table's elements make one line."""
    return context.get_constant(types.intp, SimdVector(signature.args[0].dtype).width)


@_intrinsic(_of_table, types.Array, types.Integer)
@_intrinsic(_of_table, types.Array, types.Integer, types.Integer)
def load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """load(table, row, column) or load(row, column): the line that starts there."""
    line = signature.return_type.vector
    return builder.load(_address(context, builder, signature, arguments, line), align=4)


@_intrinsic(lambda *_: types.none, types.Array, types.Integer, SimdVector)
@_intrinsic(lambda *_: types.none, types.Array, types.Integer, types.Integer, SimdVector)
def store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """store(table, row, column, vector), or with no row. A table of float32 rounds float64."""
    line, element = arguments[-1], SimdVector(signature.args[0].dtype).vector.element
    if element != line.type.element:
        line = builder.fptrunc(line, ir.VectorType(element, line.type.count))
    builder.store(line, _address(context, builder, signature, arguments, line.type), align=4)
    return context.get_dummy_value()


@_intrinsic(_of_table, types.UniTuple)
def packed(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """packed(numbers): a tuple of reals as a line, with zeros after them."""
    line = ir.Constant(signature.return_type.vector, None)
    for lane, number in enumerate(cgutils.unpack_tuple(builder, arguments[0])):
        line = builder.insert_element(line, number, ir.IntType(32)(lane))
    return line


@_intrinsic(_of_table, types.Array, types.Float)
def repeat(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """repeat(table, value): a real value in every lane, typed like the table's elements."""
    kind = signature.return_type
    return _spread(context, builder, kind, arguments[1], signature.args[1], 1 + kind.is_complex)


@_intrinsic(_of_first, SimdVector)
def flushed(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """flushed(vector): zero what is negligible, before it decays into slow denormals."""
    (vector,) = arguments
    square = _NEGLIGIBLE_SQUARE[signature.return_type.real.bitwidth]
    bound = ir.Constant(vector.type, [square] * vector.type.count)
    negligible = builder.fcmp_ordered("<", builder.fmul(vector, vector), bound)
    return builder.select(negligible, ir.Constant(vector.type, None), vector)


@_intrinsic(_of_first, SimdVector, types.Float)
def clipped(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """clipped(vector, limit): each real lane within ±limit. NaN becomes the limit."""
    high = _spread(context, builder, signature.args[0], arguments[1], signature.args[1], 1)
    low = builder.fneg(high)
    vector = builder.select(builder.fcmp_ordered("<", arguments[0], high), arguments[0], high)
    return builder.select(builder.fcmp_ordered(">", vector, low), vector, low)


@_intrinsic(_of_first, SimdVector, of=abs)
def _absolute(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _by_lane(builder, "fabs", arguments[0])


@_intrinsic(_of_first, SimdVector)
def square_root(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """square_root(vector), of each real lane."""
    return _by_lane(builder, "sqrt", arguments[0])


@_intrinsic(lambda vector: vector.real, SimdVector)
def summed(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """summed(vector): the sum of its real lanes."""
    return _folded(builder, arguments[0], builder.fadd)


@_intrinsic(lambda vector: vector.real, SimdVector)
def least(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """least(vector): the smallest of its real lanes."""
    return _folded(
        builder, arguments[0], lambda a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
    )


@_intrinsic(_of_first, SimdVector, SimdVector, of=operator.truediv)
def _divide(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.fdiv(*arguments)


@_intrinsic(_of_first, SimdVector, SimdVector, of=operator.add)
def _add(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.fadd(*arguments, flags=_FLAGS)


@_intrinsic(_of_first, SimdVector, SimdVector, of=operator.sub)
def _subtract(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.fsub(*arguments, flags=_FLAGS)


@_intrinsic(_of_first, SimdVector, types.Float, of=operator.mul)
def _scale(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    factor = _spread(context, builder, signature.args[0], arguments[1], signature.args[1], 1)
    return builder.fmul(arguments[0], factor, flags=_FLAGS)


@_intrinsic(_of_first, SimdVector, SimdVector, of=operator.mul)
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
