"""TVM's types, constants and conversions."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from functools import reduce
from typing import NamedTuple, TypeAlias

from refimpl.errors import InputError
from refimpl.immutable import immutable
from refimpl.ir import Const, DType, Expr, Number, Op, build, vectors
from refimpl.ir.vectors import Value
from refimpl.readers.tvm.nodes import Unbounded

_TYPE = re.compile(r"([a-z]+?\d*)(?:x(\d{1,9}))?")
_TYPES = {dtype.name: dtype for dtype in DType if dtype is not DType.index}
_TYPES |= {"uint1": DType.bool, "boolean": DType.bool, "int": DType.int32, "float": DType.float32}

# A bare Python number stays one until it meets a typed value, as in TVM's own parser.
Operand: TypeAlias = Value | Number


class Element(NamedTuple):
    dtype: DType
    lanes: int = 1

    @property
    def bytes(self) -> int:
        return self.dtype.bytes * self.lanes


@immutable
class Literal(Value):
    """A float constant. TVM keeps the double that was written, and converts and compares that, whatever the type."""

    written: float = 0.0


def find_type(name: str) -> Element | None:
    """The type that a name such as `float32x8` stands for."""
    match = _TYPE.fullmatch(name)
    if not (match and match[1] in _TYPES):
        return None
    return Element(_TYPES[match[1]], vectors.checked_lanes(int(match[2] or 1)))


def parse_type(name: str) -> Element:
    found = find_type(name)
    if found is None:
        raise InputError(f"the type '{name}' is not supported")
    return found


def constant(number: Number, dtype: DType) -> Value:
    if dtype is DType.bfloat16:  # it stays a float32 wherever TVM computes bfloat16 in that type
        return Literal(build.cast(Const(number, DType.float32), dtype), written=float(number))
    if dtype.is_float:
        return Literal(Const(float(number), dtype), written=float(number))
    whole = number if dtype is DType.bool or not math.isfinite(number) else int(number)
    if not (dtype.min <= whole <= dtype.max and whole == int(whole)):
        raise InputError(f"the constant does not fit in {dtype}")
    return Value(Const(whole, dtype))


def known(operand: Operand) -> Number | None:
    """The number that TVM holds for a constant."""
    if not isinstance(operand, Value):
        return operand
    if isinstance(operand, Literal):
        return operand.written
    return operand.expr.value if isinstance(operand.expr, Const) else None


def typed(operand: Operand) -> Value:
    """A bare number is an int32 or a float32, or twice as wide if it does not fit."""
    if isinstance(operand, Value):
        return operand
    if isinstance(operand, bool):
        return constant(operand, DType.bool)
    if isinstance(operand, float):
        fits = not DType.float32.largest_finite < abs(operand) < math.inf
        return constant(operand, DType.float32 if fits else DType.float64)
    return constant(operand, DType.int32 if DType.int32.min <= operand <= DType.int32.max else DType.int64)


def beside(operand: Operand, other: Operand) -> Value:
    """In a comparison, a ramp or an operation on bits, a bare number takes the other side's type where it can."""
    if isinstance(other, Value) and not isinstance(operand, Value):
        dtype = other.dtype
        if dtype.is_float or (isinstance(operand, int) and dtype.min <= operand <= dtype.max):
            return constant(operand, dtype)
    return typed(operand)


def common_type(a: DType, b: DType) -> DType:
    """TVM's promotion: float before bfloat before integer, then the wider, then unsigned."""
    return max(a, b, key=lambda dtype: (dtype.is_float, dtype.bits, dtype.is_unsigned, dtype.precision))


def cast(operand: Operand, to: DType) -> Value:
    value = typed(operand)
    number = known(value)
    if number is not None and (to.is_float or value.dtype.is_float):
        return replace(constant(number, to), lanes=value.lanes)
    return Value(build.cast(value.expr, to), value.lanes)


def reinterpret(operand: Operand, to: DType) -> Value:
    result = vectors.reinterpret(typed(operand), to)
    is_plain = to.is_float or to is typed(operand).dtype or isinstance(result.expr, Const)
    return result if is_plain else Value(Unbounded(result.expr), result.lanes)


def matched(*operands: Operand) -> list[Value]:
    values = [typed(operand) for operand in operands]
    dtype = reduce(common_type, (value.dtype for value in values))
    return [cast(value, dtype) for value in values]


def apply(op: Op, *operands: Operand) -> Value:
    return vectors.lanewise(op, *matched(*operands))


def scalar(operand: Operand, what: str) -> Expr:
    value = typed(operand)
    if value.lanes != 1:
        raise InputError(f"{what} cannot be a vector")
    return value.expr


def integer(operand: Operand, what: str) -> Expr:
    expr = scalar(operand, what)
    if not expr.dtype.is_integer:
        raise InputError(f"{what} must be an integer, not {expr.dtype}")
    return expr


def integer_constant(operand: Operand, what: str) -> int:
    expr = integer(operand, what)
    if not isinstance(expr, Const):
        raise InputError(f"{what} must be a constant")
    return int(expr.value)


def ramp(base: Operand, stride: Operand, lanes: Operand) -> Value:
    start, step = (integer(value, "the base or stride of a ramp") for value in (base, beside(stride, base)))
    return vectors.ramp(start, build.cast(step, start.dtype), integer_constant(lanes, "the number of lanes"))


def broadcast(operand: Operand, times: Operand) -> Value:
    value = typed(operand)
    repeated = vectors.broadcast(value, integer_constant(times, "the number of lanes"))
    return replace(value, lanes=repeated.lanes) if isinstance(value, Literal) else repeated
