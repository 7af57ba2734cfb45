"""A register as lanes of some type, and its other views."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from refimpl.immutable import immutable
from refimpl.intrinsics.lanes.scalars import (
    NUMBER,
    Lane,
    Scalar,
    as_lane,
    choose,
    integer,
    signed,
    unsigned,
    without_bit_casts,
)
from refimpl.intrinsics.lanes.subscripts import is_among
from refimpl.ir import Buffer, Const, DType, Expr, Load, Select, Var, walk
from refimpl.ir.build import FALSE, TRUE
from refimpl.ir.vectors import LANE, Value, reinterpret


@immutable(eq=False)
class Vector:
    """`lane` is an expression of the lane number. Bool lanes are *flags*, which share a register's bytes evenly."""

    lane: Lane
    count: int

    def __getitem__(self, index: Lane | int) -> Lane:
        return self.lane.at(as_lane(index)) if self.count > 1 else self.lane

    @property
    def dtype(self) -> DType:
        return self.lane.dtype

    @property
    def size(self) -> int:
        return self.count * self.dtype.bytes

    @property
    def value(self) -> Value:
        return Value(self.lane.expr, self.count)

    @cached_property
    def variables(self) -> list[Var | Buffer]:
        """What it depends on, apart from constant tables."""
        nodes = walk(self.lane.expr)
        return [n for n in nodes if isinstance(n, Var) or (isinstance(n, Buffer) and n.data is None)]

    @cached_property
    def constants(self) -> list[int] | None:
        """The lanes if they are known, and the bits of float ones."""
        if any(variable is not LANE for variable in self.variables):
            return None
        bits = Vector(self.lane.bits_as(unsigned(self.dtype)), self.count) if self.dtype.is_float else self
        found = [bits[n].known for n in range(self.count)] if self.variables else [bits.lane.known] * self.count
        return None if None in found else [number or 0 for number in found]

    @cached_property
    def flags(self) -> Vector | None:
        """Which lanes are all ones, if the others can be seen to be 0."""
        if (numbers := self.constants) is not None:
            is_mask = set(numbers) <= {0, -1, unsigned(self.dtype).max}
            return constant([number != 0 for number in numbers], DType.bool) if is_mask else None
        condition = _condition(self.lane.expr)
        return None if condition is None else Vector(condition, self.count)

    def view(self, dtype: DType) -> Vector:
        """The same bits in other lanes."""
        if dtype.bits == self.dtype.bits:
            return self if dtype is self.dtype else Vector(self.lane.bits_as(dtype), self.count)
        if (numbers := self.constants) is not None:
            data = np.array([number % (1 << self.dtype.bits) for number in numbers], f"<u{self.dtype.bytes}")
            return constant(data.view(f"<u{dtype.bytes}").tolist(), dtype)
        if dtype.bits < self.dtype.bits and self.flags:
            return mask(self.flags.stretched(self.size // dtype.bytes), self.size).view(dtype)
        return from_value(reinterpret(self.value, dtype))

    def stretched(self, count: int) -> Vector:
        """Each lane repeated until there are `count`."""
        return vector(count, lambda i: self[i // (count // self.count)])


def from_value(value: Value) -> Vector:
    return Vector(Lane(value.expr), value.lanes)


def vector(count: int, lane_at: Callable[[Lane], Lane]) -> Vector:
    return Vector(lane_at(NUMBER if count > 1 else as_lane(0)), count)


def lanewise(function: Callable[..., Lane], *operands: Vector | Scalar) -> Vector:
    count = next(operand.count for operand in operands if isinstance(operand, Vector))
    return Vector(function(*(operand.lane if isinstance(operand, Vector) else operand for operand in operands)), count)


def constant(numbers: Sequence[int], dtype: DType) -> Vector:
    """Float lanes are given by their bits."""
    if dtype.is_float:
        return constant(numbers, unsigned(dtype)).view(dtype)
    if len(set(numbers)) == 1:
        return Vector(as_lane(numbers[0], dtype), len(numbers))
    if dtype is DType.bool:
        lanes, others = ({n for n, number in enumerate(numbers) if bool(number) is side} for side in (True, False))
        return Vector(is_among(lanes, others, NUMBER), len(numbers))
    data = np.array([dtype.wrap(number) for number in numbers], dtype.numpy)
    return Vector(Lane(Load(Buffer("constant", dtype, (Const(len(numbers)),), data=data), (LANE,))), len(numbers))


def zeros(size: int, dtype: DType = DType.int32) -> Vector:
    return Vector(as_lane(0, dtype), size // dtype.bytes)


def splat(scalar: Lane, dtype: DType, size: int) -> Vector:
    """The low bits of an integer. They pass through an unsigned type, as narrowing a size would be an overflow."""
    narrowed = scalar.to(unsigned(dtype)) if dtype.bits < scalar.dtype.bits else scalar
    return Vector(narrowed.to(dtype), size // dtype.bytes)


def listed(lanes: Sequence[Lane]) -> Vector:
    if None not in (known := [lane.known for lane in lanes]):
        return constant([number or 0 for number in known], lanes[0].dtype)

    def search(i: Lane, start: int, stop: int) -> Lane:
        middle = (start + stop) // 2
        if all(lane.expr == lanes[start].expr for lane in lanes[start + 1 : stop]):
            return lanes[start]
        return choose(i < middle, search(i, start, middle), search(i, middle, stop))

    return vector(len(lanes), lambda i: search(i, 0, len(lanes)))


def mask(flags: Vector, size: int) -> Vector:
    """A register of `size` bytes with all ones where a flag is set."""
    return Vector(choose(flags.lane, as_lane(-1, integer(8 * size // flags.count, True)), 0), flags.count)


def alike(vectors: Sequence[Vector], widest: int = 8) -> list[Vector]:
    """In one lane type of at most `widest` bytes. It is the finest that those with the most varied data have."""

    def preference(vector: Vector) -> tuple[int, int, bool]:
        is_data, varies = any(v is not LANE for v in vector.variables), any(v is LANE for v in vector.variables)
        return -(is_data + (is_data and varies)), vector.dtype.bytes, _condition(vector.lane.expr) is not None

    dtypes = {vector.dtype for vector in vectors}
    dtype = dtypes.pop() if len(dtypes) == 1 else min(vectors, key=preference).dtype
    return [vector.view(dtype if dtype.bytes <= widest else integer(8 * widest, False)) for vector in vectors]


def _condition(expr: Expr) -> Lane | None:
    """Whether it is all ones, if it can be seen to be that or 0."""
    expr = without_bit_casts(expr)
    if expr.dtype.is_float:
        return None
    allowed = {0, expr.dtype.wrap(-1)}
    if isinstance(expr, Const):
        return as_lane(expr.value, DType.bool) if expr.value in allowed else None
    if isinstance(expr, Load) and expr.buffer.data is not None and set(expr.buffer.data.flat) <= allowed:
        return Lane(expr).to(signed(expr.dtype)) < 0
    if not isinstance(expr, Select):
        return None
    condition, then, otherwise = Lane(expr.condition), _condition(expr.then), _condition(expr.otherwise)
    if then is None or otherwise is None:
        return None
    return condition if (then.expr, otherwise.expr) == (TRUE, FALSE) else choose(condition, then, otherwise)
