"""Explicit vector arithmetic for compiled functions.

A ``Lanes`` value is 64 floats that LLVM spreads over the registers of the CPU at hand. Loops written
with it vectorise on AVX-512, AVX2 and NEON alike, and every lane gets the same operations, so a
pixel's result does not depend on its position. Loads and stores are not bounds-checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 64
Typed = tuple[Any, Callable]  # what an intrinsic returns: its signature and its code generator

# A minimax fit of 2^f on [-1/2, 1/2], highest power first; relative error under 2e-7.
_EXP2 = (1.326472637e-3, 9.671512991e-3, 5.550733581e-2, 2.402224243e-1, 6.931469440e-1, 1.0)


class Lanes(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


def _address(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(Lanes(array_type.dtype))
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    scalar = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _call(builder: Any, name: str, *values: Any) -> Any:
    vector = values[0].type
    bits = 32 if vector.element == ir.FloatType() else 64
    signature = ir.FunctionType(vector, [vector] * len(values))
    function = cgutils.get_or_insert_function(builder.module, signature, f"{name}.v{WIDTH}f{bits}")
    return builder.call(function, values)


def _lanewise(emit: Callable, *kinds: Any) -> Typed:
    """An operation on lanes, with any scalar among its arguments spread over all of them."""
    lanes = next(kind for kind in kinds if isinstance(kind, Lanes))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, v, kind, lanes) for v, kind in pairs))

    return lanes(*kinds), generate


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Typed:
    """The elements of a C-contiguous array from the flat index ``start`` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return Lanes(array.dtype)(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Typed:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, Lanes(array.dtype)), generate


@intrinsic
def zeros(typing: Any, like: Any) -> Typed:
    """Zeros of an array's type."""
    lanes = Lanes(like.dtype)
    return lanes(like), lambda context, *_: context.get_value_type(lanes)(None)


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Typed:
    """a·b + c, fused where the CPU can."""
    return _lanewise(lambda builder, *values: _call(builder, "llvm.fmuladd", *values), a, b, c)


@intrinsic
def exp2(typing: Any, x: Any) -> Typed:
    """2^x for x ≤ 0. In float32 it is a polynomial, and never below 2^−60."""
    if x.dtype == types.float64:
        return _lanewise(lambda builder, value: _call(builder, "llvm.exp2", value), x)
    return _lanewise(_emit_exp2, x)


def _emit_exp2(builder: Any, x: Any) -> Any:
    def constant(value: float) -> Any:
        return ir.Constant(x.type, [value] * WIDTH)

    integers = ir.VectorType(ir.IntType(32), WIDTH)
    floor = constant(-60.0)  # far from subnormal numbers, which are slow
    x = builder.select(builder.fcmp_ordered(">", x, floor), x, floor)
    rounder = constant(math.ldexp(1.5, 23))  # adding it leaves the nearest integer in the low bits
    shifted = builder.fadd(x, rounder)
    fraction = builder.fsub(x, builder.fsub(shifted, rounder))
    power = constant(_EXP2[0])
    for coefficient in _EXP2[1:]:
        power = _call(builder, "llvm.fmuladd", power, fraction, constant(coefficient))
    exponent = builder.shl(builder.bitcast(shifted, integers), integers([23] * WIDTH))
    return builder.bitcast(builder.add(builder.bitcast(power, integers), exponent), x.type)


def _define(operation: Callable, instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Typed:
        return _lanewise(lambda builder, *values: getattr(builder, instruction)(*values), a, b)

    @overload(operation)
    def implement(a: Any, b: Any) -> Callable | None:
        def on_lanes(a: Any, b: Any) -> Any:
            return apply(a, b)

        return on_lanes if isinstance(a, Lanes) or isinstance(b, Lanes) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
