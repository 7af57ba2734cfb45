"""Trying the body of an `scf.reduce` in every order, since MLIR may pick any."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from itertools import permutations

from refimpl.ir import Apply, Const, DType, Expr, Let, Number, Select, Var, find
from refimpl.readers.mlir.model.reader import Reader
from refimpl.semantics import compute_scalar

_SAMPLES = (2, 3, 7)
_ROUNDING = 0.03  # wide enough for bf16


def depends_on_order(reader: Reader, dtype: DType, combine: Callable[[Expr, Expr], Expr]) -> bool:
    """Whether samples show it. One that they cannot be run through is not shown to."""
    a, b = Var("a", dtype), Var("b", dtype)
    with reader.aside() as statements:
        result = combine(a, b)
    definitions = {let.var: let.value for let in find(Let, *statements)}

    def combined(x: Number, y: Number) -> Number:
        return _value(result, {**definitions, a: Const(x, dtype), b: Const(y, dtype)}, {})

    orders = list(permutations((0, 1, 1) if dtype is DType.bool else _SAMPLES))
    try:
        totals = [t for x, y, z in orders for t in (combined(combined(x, y), z), combined(x, combined(y, z)))]
    except (LookupError, ZeroDivisionError):
        return False
    return not math.isclose(min(totals), max(totals), rel_tol=_ROUNDING * dtype.is_float)


def _value(expr: Expr, definitions: Mapping[Var, Expr], known: dict[Var, Number]) -> Number:
    """Raises `LookupError` for what comes from outside the body, and for poison."""
    match expr:
        case Const():
            return expr.value
        case Var():
            if expr not in known:
                known[expr] = _value(definitions[expr], definitions, known)
            return known[expr]
        case Select():
            return _value(
                expr.then if _value(expr.condition, definitions, known) else expr.otherwise, definitions, known
            )
        case Apply():
            operands = [_value(operand, definitions, known) for operand in expr.operands]
            if (value := compute_scalar(expr.op, operands, expr.operands[0].dtype, expr.to)) is not None:
                return value
    raise LookupError
