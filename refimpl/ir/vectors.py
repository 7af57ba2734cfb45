"""Vectors as scalar IR: a vector is the expression of its lane number `LANE`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, TypeVar

from refimpl.errors import InputError, exceeded
from refimpl.immutable import immutable
from refimpl.ir import Apply, Buffer, Const, DType, Expr, Mutator, Node, Op, Select, Var, build

N = TypeVar("N", bound=Node)

LANE = Var("lane", DType.int32)
MAX_LANES = 1 << 16


@immutable
class Value:
    """A scalar has one lane, and combines with a vector of any length."""

    expr: Expr
    lanes: int = 1

    @property
    def dtype(self) -> DType:
        return self.expr.dtype

    def at(self, lane: Expr) -> Expr:
        return self.expr if self.lanes == 1 else at_lane(self.expr, lane)


class _LaneSubstitution(Mutator):
    """Visits shared nodes once, since bound vectors can share exponentially."""

    def __init__(self, lane: Expr) -> None:
        super().__init__()
        self.done: dict[int, Node] = {id(LANE): lane}

    def mutate(self, node: Node) -> Any:
        if id(node) not in self.done:
            self.done[id(node)] = node if isinstance(node, Buffer) else self.mutate_children(node)
        return self.done[id(node)]


def at_lane(node: N, lane: Expr) -> N:
    result: N = _LaneSubstitution(lane).mutate(node)
    return result


def checked_lanes(lanes: int) -> int:
    if lanes > MAX_LANES:
        raise exceeded("the number of lanes", MAX_LANES, None)
    if lanes < 1:
        raise InputError(f"a vector cannot have {lanes} lanes")
    return lanes


def common_lanes(*values: Value) -> int:
    lanes = {value.lanes for value in values} - {1}
    if len(lanes) > 1:
        raise InputError(f"vectors of {' and '.join(map(str, sorted(lanes)))} lanes do not combine")
    return max(lanes, default=1)


def lanewise(op: Op, *values: Value) -> Value:
    return Value(Apply(op, tuple(value.expr for value in values)), common_lanes(*values))


def select(condition: Value, then: Value, otherwise: Value, *, lazy: bool) -> Value:
    return Value(Select(condition.expr, then.expr, otherwise.expr, lazy), common_lanes(condition, then, otherwise))


def ramp(base: Expr, stride: Expr, lanes: int) -> Value:
    if checked_lanes(lanes) == 1:
        return Value(base)
    return Value(build.add(base, build.mul(build.cast(LANE, base.dtype), stride)), lanes)


def broadcast(value: Value, times: int) -> Value:
    return Value(value.at(build.floormod(LANE, value.lanes)), checked_lanes(value.lanes * times))


def concatenate(values: Sequence[Value]) -> Value:
    total = checked_lanes(sum(value.lanes for value in values))
    start = total - values[-1].lanes
    result = values[-1].at(build.sub(LANE, start))
    for value in reversed(values[:-1]):
        stop, start = start, start - value.lanes
        result = Select(build.apply(Op.LT, LANE, stop), value.at(build.sub(LANE, start)), result)
    return Value(result, total)


def shuffle(vector: Value, picks: Sequence[int]) -> Value:
    if not picks or not all(0 <= pick < vector.lanes for pick in picks):
        raise InputError(f"a shuffle picks lanes from 0 to {vector.lanes - 1}")
    return Value(vector.at(_lane_table(picks, 0)), checked_lanes(len(picks)))


def _lane_table(picks: Sequence[int], first: int) -> Expr:
    """`picks[LANE - first]`, as a search over affine pieces."""
    stride = picks[1] - picks[0] if len(picks) > 1 else 0
    if all(pick == picks[0] + stride * n for n, pick in enumerate(picks)):
        offset = Const(picks[0] - stride * first, DType.int32)
        return build.add(build.mul(LANE, stride), offset) if stride else offset
    half = len(picks) // 2
    low, high = _lane_table(picks[:half], first), _lane_table(picks[half:], first + half)
    return Select(build.apply(Op.LT, LANE, first + half), low, high)


def reinterpret(value: Value, dtype: DType) -> Value:
    """The same bits as lanes of another type. The first lane holds the lowest bits."""
    old, new = value.dtype.bits, dtype.bits
    if value.dtype is dtype:
        return value
    if DType.bool in (value.dtype, dtype) or old * value.lanes % new:
        raise InputError(f"{value.lanes} lane(s) of {value.dtype} cannot be reinterpreted as {dtype}")
    lanes = checked_lanes(old * value.lanes // new)
    if old == new:
        return Value(_same_bits(value.expr, dtype), lanes)
    bits, unsigned = Value(_same_bits(value.expr, DType[f"uint{old}"]), value.lanes), DType[f"uint{new}"]
    if old > new:
        count = build.cast(build.mul(build.floormod(LANE, old // new), new), bits.dtype)
        regrouped = build.cast(build.apply(Op.SHR, bits.at(build.floordiv(LANE, old // new)), count), unsigned)
    else:
        first = build.mul(LANE, new // old) if lanes > 1 else Const(0, LANE.dtype)
        parts = [build.cast(bits.at(build.add(first, n)), unsigned) for n in range(new // old)]
        shifted = (build.apply(Op.SHL, part, n * old) for n, part in enumerate(parts) if n)
        regrouped = reduce(lambda a, b: build.apply(Op.OR, a, b), shifted, parts[0])
    return Value(_same_bits(regrouped, dtype), lanes)


def _same_bits(expr: Expr, dtype: DType) -> Expr:
    is_bitcast = expr.dtype is not dtype and (expr.dtype.is_float or dtype.is_float)
    return Apply(Op.BITCAST, (expr,), dtype) if is_bitcast else build.cast(expr, dtype)
