"""C's operators and conversions on numbers. clang has already given the operands their common type."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

from refimpl.errors import Position
from refimpl.ir import Apply, Const, DType, Expr, Op, Select, build
from refimpl.ir.build import FALSE, TRUE
from refimpl.ir.operators import COMPARISONS, INTEGER_DIVISIONS, LIBRARY_FUNCTIONS
from refimpl.readers.c.syntax.types import unsigned

_BINARY = {
    **{"+": Op.ADD, "-": Op.SUB, "*": Op.MUL, "/": Op.TRUNCDIV, "%": Op.TRUNCMOD},
    **{"&": Op.AND, "|": Op.OR, "^": Op.XOR, "<<": Op.SHL, ">>": Op.SHR},
    **{"==": Op.EQ, "!=": Op.NE, "<": Op.LT, "<=": Op.LE, ">": Op.GT, ">=": Op.GE},
}
_EXACT = {Op.ADD: build.add, Op.SUB: build.sub, Op.MUL: build.mul}
OPPOSITE = {Op.EQ: Op.NE, Op.NE: Op.EQ, Op.LT: Op.GE, Op.GE: Op.LT, Op.GT: Op.LE, Op.LE: Op.GT}


def folded(op: Op, *operands: Expr, to: DType | None = None, position: Position | None = None) -> Expr:
    """The operation, or its result if it has constant operands and neither overflows nor is undefined."""
    node = Apply(op, operands, to, position=position)
    values = [operand.value for operand in operands if isinstance(operand, Const)]
    dtype = operands[0].dtype
    if len(values) < len(operands) or op in LIBRARY_FUNCTIONS or (op in INTEGER_DIVISIONS and values[1] == 0):
        return node
    if op in (Op.BITCAST, Op.COPYSIGN) or any(value != value for value in values):  # a constant has no payload
        return Const(values[0], node.dtype) if op is Op.CAST and node.dtype.is_float else node
    if op is Op.NEG:
        return node if dtype.is_signed and values[0] == dtype.min else Const(-values[0], dtype)
    if op is Op.CAST and (node.dtype.is_float or not dtype.is_float):
        return Const(values[0], node.dtype)
    if op in _EXACT and dtype.is_integer and isinstance(exact := _EXACT[op](*operands), Const):
        return exact
    if op in _EXACT and dtype.is_signed:
        return node
    from refimpl.semantics import compute_scalar

    result = compute_scalar(op, values, dtype, to)
    return node if result is None else Const(result, node.dtype)


def convert(value: Expr, to: DType, position: Position | None = None) -> Expr:
    if value.dtype is to:
        return value
    if to is DType.bool:
        return truth(value, position)
    if isinstance(value, Apply) and value.op is Op.CAST and _keeps_every_value(value):
        value = value.operands[0]
        if value.dtype is to:
            return value
    cast = folded(Op.CAST, value, to=to, position=position)
    match cast:
        case Apply(operands=(Select(then=Const() as a, otherwise=Const() as b) as choice,)) if (
            to.is_signed and _keeps_every_value(cast)
        ):
            return replace(choice, then=convert(a, to), otherwise=convert(b, to))
    return cast


def _keeps_every_value(cast: Apply) -> bool:
    source, target = cast.operands[0].dtype, cast.dtype
    return target.is_integer and not source.is_float and target.min <= source.min and source.max <= target.max


def wrapped(value: Expr, to: DType, position: Position | None = None) -> Expr:
    """A conversion that is no index overflow where it narrows to a small signed type, since compilers define it."""
    source = (
        value.operands[0] if isinstance(value, Apply) and value.op is Op.CAST and _keeps_every_value(value) else value
    )
    if to.is_signed and to.bits < 32 and source.dtype.is_signed and source.dtype.bits > to.bits:
        value = convert(source, unsigned(to.bytes), position)
    return convert(value, to, position)


def reinterpret(value: Expr, to: DType, position: Position | None = None) -> Expr:
    """The same bits as another type of that size."""
    if isinstance(value, Apply) and value.op is Op.BITCAST and value.dtype is not to:
        value = value.operands[0]
    if value.dtype is to or not (value.dtype.is_float or to.is_float):
        return convert(value, to, position)
    if isinstance(value, Const) and value.value == value.value:
        import numpy as np

        same = np.array(value.value, value.dtype.numpy).view(to.numpy).item()
        if same == same:
            return Const(same, to)
    return Apply(Op.BITCAST, (value,), to, position=position)


def bytes_of(value: Expr, first: Expr, size: int) -> Expr:
    """`size` bytes of a number from byte number `first` on, as an unsigned integer. All targets are little-endian."""
    bits = reinterpret(value, unsigned(value.dtype.bytes))
    if first != Const(0):
        bits = folded(Op.SHR, bits, convert(build.mul(first, 8), bits.dtype))
    return convert(bits, unsigned(size))


def joined(parts: Iterable[tuple[int, Expr]], to: DType) -> Expr:
    """The number that has each unsigned part from its byte number on."""
    whole = unsigned(to.bytes)
    moved = [folded(Op.SHL, convert(p, whole), Const(8 * at, whole)) if at else convert(p, whole) for at, p in parts]
    return reinterpret(reduce(lambda a, b: folded(Op.OR, a, b), moved), to)


def truth(value: Expr, position: Position | None = None) -> Expr:
    if isinstance(value, Const):
        return TRUE if value.value != 0 else FALSE
    return _as_bool(value) or folded(Op.NE, value, Const(0, value.dtype), position=position)


def _as_bool(value: Expr) -> Expr | None:
    """The truth value that a number was made from."""
    while (
        isinstance(value, Apply) and value.op is Op.CAST and not value.dtype.is_float and value.dtype is not DType.bool
    ):
        value = value.operands[0]
    return value if value.dtype is DType.bool else None


def negation(condition: Expr) -> Expr:
    match condition:
        case Const():
            return FALSE if condition.value else TRUE
        case Apply(op=Op.NOT):
            return condition.operands[0]
        case Apply() if condition.op in OPPOSITE and not condition.operands[0].dtype.is_float:
            return Apply(OPPOSITE[condition.op], condition.operands, position=condition.position)
    return Apply(Op.NOT, (condition,), position=condition.position)


def binary(symbol: str, a: Expr, b: Expr, position: Position | None = None) -> Expr:
    op = Op.DIV if symbol == "/" and a.dtype.is_float else _BINARY[symbol]
    if op in (Op.SHL, Op.SHR):
        if b.dtype.bits > a.dtype.bits:  # a count that is too large must stay so
            b = folded(Op.MIN, convert(b, DType.uint64), Const(a.dtype.bits, DType.uint64))
        return folded(op, a, convert(b, a.dtype), position=position)
    left, right = _as_bool(a), _as_bool(b)
    if left and op.accepts(DType.bool):
        if right:
            return folded(op, left, right, position=position)
        if op in COMPARISONS and b == Const(0, b.dtype):
            return left if op is Op.NE else negation(left)
    return folded(op, a, b, position=position)


def select(condition: Expr, then: Expr, otherwise: Expr, position: Position | None = None) -> Expr:
    """A lazy select, or the minimum or maximum that it spells."""
    if isinstance(condition, Const):
        return then if condition.value else otherwise
    if (then, otherwise) == (TRUE, FALSE):
        return condition
    if (then, otherwise) == (FALSE, TRUE):
        return negation(condition)
    if isinstance(condition, Apply) and condition.op in (Op.LT, Op.GT, Op.LE, Op.GE):
        less = condition.op in (Op.LT, Op.LE)
        # On floats only the strict forms agree with MIN and MAX between +0 and -0.
        if then.dtype.is_integer or condition.op in (Op.LT, Op.GT):
            if condition.operands == (then, otherwise):
                return Apply(Op.MIN if less else Op.MAX, (then, otherwise), position=position)
            if condition.operands == (otherwise, then):
                return Apply(Op.MAX if less else Op.MIN, (then, otherwise), position=position)
    match condition:  # `a > b || a != a ? a : b` and its like
        case Select(condition=Apply(op=Op.LT | Op.GT) as order, otherwise=Apply(op=Op.NE, operands=(x, same))):
            operands = (then, otherwise)
            if condition.then == TRUE and order.operands == operands and x == same and x in operands:
                pair = (Op.NANMIN, Op.NANMAX) if x == then else (Op.FMIN, Op.FMAX)
                if x.dtype.is_float:
                    return Apply(pair[order.op is Op.GT], operands, position=position)
    return Select(condition, then, otherwise, position=position)
