"""Whether a float is finite on ordinary inputs, which are those of magnitudes up to 2^20."""

from __future__ import annotations

import math
from collections.abc import Callable

from refimpl.ir import DType, Op
from refimpl.ir.operators import ORDERINGS
from verify.checker.terms.term import Term, bottom_up

ORDINARY_MAGNITUDE = 2.0**20

_ROUNDING = 1 + 2.0**-7  # covers one rounding in any type
_NO_LARGER = (*ORDERINGS, Op.NEG, Op.ABS, Op.COPYSIGN, Op.CAST, Op.FLOOR, Op.CEIL, Op.TRUNC, Op.RINT, Op.ROUND, "copy")
_SMALL = (Op.SIN, Op.COS, Op.TANH, Op.ATAN, Op.ERF, Op.ERFC)


def is_finite(root: Term, known: Callable[[Term], float]) -> bool:
    """`known` bounds the magnitude of a float whose operands do not, such as an input."""
    sizes: dict[Term, float] = {}
    for term in bottom_up([root], lambda term: not term.dtype.is_float):
        operands = [sizes[o] if o.dtype.is_float else float(max(-o.low, o.high)) for o in term.operands]
        size = max(map(abs, term.ends)) if term.ends else magnitude(term.kind, operands)
        if term.kind is Op.DIV and not term.ends and (ends := term.operands[1].ends) and ends[0] * ends[1] > 0:
            size = operands[0] / min(map(abs, ends)) * _ROUNDING
        sizes[term] = size if size <= term.dtype.largest_finite else known(term)
    return sizes[root] < math.inf


def ordinary(dtype: DType) -> float:
    return min(ORDINARY_MAGNITUDE, dtype.largest_finite)


def magnitude(kind: object, operands: list[float]) -> float:
    """A bound for the result of an operator, from those of its operands."""
    if math.inf in operands or not operands:
        return math.inf
    if kind in ("select", "pick"):
        return max(operands[1:])
    if kind in (Op.ADD, Op.SUB):
        return sum(operands) * _ROUNDING
    if kind is Op.MUL:  # in any order, so a factor of 0 may come last
        return math.prod(max(size, 1) for size in operands) * _ROUNDING ** (sum(map(bool, operands)) > 1)
    if kind is Op.FMA:
        return (operands[0] * operands[1] + operands[2]) * _ROUNDING
    return max(*operands, 1) if kind in _NO_LARGER else 2.0 if kind in _SMALL else math.inf
