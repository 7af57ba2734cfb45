"""Integer arithmetic that is written in doubles, as Pluto's `floor((double)n / (double)d)` is.

Doubles are exact on integers below 2**53, and rounding the quotient of two of them never carries it past an integer.
"""

from __future__ import annotations

from refimpl.immutable import immutable
from refimpl.ir import Apply, Const, DType, Expr, Op, Select
from refimpl.ir.build import apply, cast
from refimpl.readers.c.model.state import State

_EXACT_BELOW = 2**53
_CLOSED = {Op.FMIN: Op.MIN, Op.FMAX: Op.MAX} | {op: op for op in (Op.ADD, Op.SUB, Op.MUL, Op.NEG, Op.MIN, Op.MAX)}


@immutable
class _Whole:
    """`value` is the same number as a double, unless one of the `divisors` is 0. `size` bounds its magnitude."""

    value: Expr
    size: int
    divisors: tuple[Expr, ...] = ()


def as_integers(state: State, *doubles: Expr, fitting: DType = DType.index) -> list[Expr] | None:
    """The same numbers as `index` values, if one is made from a `floor` or a `ceil` of sizes and all are whole."""
    if not any(map(_has_rounding, doubles)) or any(map(state.is_data, doubles)):
        return None
    found = [whole for double in doubles if (whole := _whole(double))]
    if len(found) < len(doubles):
        return None
    for whole in found:
        if not state.as_written:
            for divisor in whole.divisors:
                state.claim(apply(Op.NE, divisor, 0), "the divisor under floor() or ceil() is not 0")
        elif whole.divisors:
            return None
    # Past that the cast is undefined, where an integer's would wrap.
    if found[0].size > -fitting.min:
        if state.as_written:
            return None
        state.claim(apply(Op.EQ, cast(cast(found[0].value, fitting), DType.index), found[0].value), "this double fits")
    return [whole.value for whole in found]


def _has_rounding(expr: Expr) -> bool:
    if expr.dtype is not DType.float64:
        return False
    if isinstance(expr, Select):
        return _has_rounding(expr.then) or _has_rounding(expr.otherwise)
    return isinstance(expr, Apply) and (expr.op in (Op.FLOOR, Op.CEIL) or any(map(_has_rounding, expr.operands)))


def _whole(expr: Expr) -> _Whole | None:
    if expr.dtype is not DType.float64:
        return None
    match expr:
        case Const() if float(expr.value).is_integer() and abs(expr.value) < _EXACT_BELOW:
            return _Whole(Const(int(expr.value)), abs(int(expr.value)))
        case Apply(op=Op.CAST, operands=(source,)) if not source.dtype.is_float and source.dtype.bits <= 32:
            return _Whole(cast(source, DType.index), max(-source.dtype.min, source.dtype.max))
        case Apply(op=Op.FLOOR | Op.CEIL, operands=(Apply(op=Op.DIV, operands=operands),)):
            pass
        case Apply(operands=operands) if expr.op in _CLOSED:
            pass
        case Select():
            operands = (expr.then, expr.otherwise)
        case _:
            return None
    parts = [part for operand in operands if (part := _whole(operand))]
    whole = _combined(expr, parts) if len(parts) == len(operands) else None
    return whole if whole and whole.size < _EXACT_BELOW else None


def _combined(expr: Apply | Select, parts: list[_Whole]) -> _Whole | None:
    values, sizes = tuple(part.value for part in parts), [part.size for part in parts]
    divisors, position = tuple(divisor for part in parts for divisor in part.divisors), expr.position
    if isinstance(expr, Select):
        return _Whole(Select(expr.condition, values[0], values[1], position=position), max(sizes), divisors)
    if expr.op in _CLOSED:
        size = sizes[0] * sizes[1] if expr.op is Op.MUL else sum(sizes) if expr.op in (Op.ADD, Op.SUB) else max(sizes)
        return _Whole(Apply(_CLOSED[expr.op], values, position=position), size, divisors)
    dividend, divisor = values
    if expr.op is Op.FLOOR:
        quotient = apply(Op.FLOORDIV, dividend, divisor, position=position)
    else:
        quotient = apply(Op.NEG, apply(Op.FLOORDIV, apply(Op.NEG, dividend), divisor, position=position))
    if not isinstance(divisor, Const):
        return _Whole(quotient, sizes[0], (*divisors, divisor))
    return _Whole(quotient, -(-sizes[0] // sizes[1]), divisors) if sizes[1] else None
