"""What a term comes to on a sample when floats are real numbers, in enough digits that rounding plays no part."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import cache, reduce
from typing import Any

from refimpl.ir import DType, Number, Op
from refimpl.ir.operators import COMPARISONS, MAXIMA
from refimpl.semantics import compute_scalar
from verify.checker.reals.functions import LOG_OF_2
from verify.checker.reals.operators import infinite_sign, of_constant
from verify.checker.terms.normal import EXTREMES
from verify.checker.terms.term import Term, bottom_up, cast_target, is_input
from verify.search.terms.samples import Sample

_BITS = 256
_KEEP_SIZE = (Op.ADD, Op.SUB, Op.FMA, Op.DIV, Op.NEG, Op.ABS, Op.CAST, Op.SIN, Op.COS)
_TIE = 2.0**-160  # a gap this small is taken as none
_LARGEST_POWER = 1e9  # of e. Beyond it, the exponent of a result alone would be too long


@cache
def _library() -> tuple[Any, dict[Op, Callable[..., Any]]]:
    import mpmath

    mp = mpmath.mp.clone()
    mp.prec = _BITS
    functions = {op: getattr(mp, op.label) for op in Op if hasattr(mp, op.label) and op.arity == 1}
    return mp, functions | {
        **{Op.ADD: operator.add, Op.SUB: operator.sub, Op.MUL: operator.mul, Op.DIV: operator.truediv},
        **{Op.NEG: operator.neg, Op.ABS: abs, Op.FMA: lambda a, b, c: a * b + c, Op.POW: mp.power},
        **{Op.EXP2: lambda a: mp.power(2, a), Op.LOG2: lambda a: mp.log(a, 2), Op.HYPOT: mp.hypot},
    }


class RealValues:
    """None stands for a value that is not defined, or not known."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.mp, self.functions = _library()
        self._values: dict[Term, Any] = {}
        self._sizes: dict[Term, Any] = {}

    def of(self, root: Term) -> Any:
        for term in bottom_up([root], self._values.__contains__):
            value = self._compute(term, [self._values[operand] for operand in term.operands])
            is_real = not term.dtype.is_float or (isinstance(value, self.mp.mpf) and not self.mp.isnan(value))
            self._values[term] = value if is_real else None
            if term.dtype.is_float and is_real:
                self._sizes[term] = max(abs(value), self._size_of_parts(term))
        return self._values[root]

    def _size_of_parts(self, term: Term) -> Any:
        parts = [self._sizes.get(operand, 0) for operand in term.operands]
        if term.kind == "select":
            return parts[1 if self._values[term.operands[0]] else 2]
        if term.kind is Op.FMA:
            parts = [parts[0] * parts[1], parts[2]]
        if term.kind is Op.DIV:
            parts = [parts[0] / abs(self._values[term.operands[1]])]
        size = math.prod(parts) if term.kind is Op.MUL else max(parts) if term.kind in _KEEP_SIZE else 0
        return size if self.mp.isfinite(size) else 0

    def gap(self, a: Term, b: Term) -> float | None:
        """As a share of the larger, before anything in it cancels."""
        x, y = self.of(a), self.of(b)
        if x is None or y is None or not a.dtype.is_float:
            return None if x is None or y is None else float(x != y)
        if x == y or abs(x - y) < _TIE:
            return 0.0
        return float(abs(x - y) / max(self._sizes[a], self._sizes[b])) if self.mp.isfinite(x - y) else None

    def _constant(self, value: Number, dtype: DType) -> Any:
        """As the checker reads it."""
        if sign := infinite_sign(value, dtype):
            return self.mp.inf * sign
        real = of_constant(value, dtype)
        if real.factors not in ((), (LOG_OF_2,)) or not real.terms:
            return self.mp.mpf(value)
        ((monomial, k),) = real.terms.items()
        return self.mp.mpf(Fraction(k).numerator) / Fraction(k).denominator * self.mp.ln2 ** sum(n for _, n in monomial)

    def _compute(self, term: Term, operands: list[Any]) -> Any:
        kind = term.kind
        if term.is_constant or is_input(term):
            value = self.sample.value(term)
            if not term.dtype.is_float:
                return value
            return self._constant(value, term.dtype) if term.is_constant else self.mp.mpf(value)
        if kind in ("select", "pick") and operands[0] is not None:
            place = int(not operands[0]) if kind == "select" else int(operands[0])
            return operands[1 + place] if 0 <= place < len(operands) - 1 else None
        if not isinstance(kind, Op) or kind is Op.OPAQUE or any(operand is None for operand in operands):
            return None
        try:
            if len(operands) == kind.arity:
                return self._apply(term, kind, operands)
            return reduce(lambda a, b: self._apply(term, kind, [a, b]), operands)
        except (ZeroDivisionError, OverflowError, ValueError):
            return None

    def _apply(self, term: Term, op: Op, operands: list[Any]) -> Any:
        mp, source, a, b = self.mp, term.operands[0].dtype, operands[0], operands[-1]
        if op is Op.CAST and term.dtype.is_float:
            return mp.mpf(a)
        if not source.is_float:
            value = compute_scalar(op, operands, source, cast_target(term))
            return mp.mpf(value) if term.dtype.is_float and value is not None else value
        if op in EXTREMES:
            return max(a, b) if op in MAXIMA else min(a, b)
        if op in COMPARISONS:
            gap = 0.0 if a == b or abs(a - b) < _TIE else float(mp.sign(a - b))
            return compute_scalar(op, (gap, 0.0), DType.float64)
        if op in self.functions and op not in (Op.FLOOR, Op.CEIL):
            is_vast = op not in (*EXTREMES, Op.NEG, Op.ABS) and op.arity == 1 and _LARGEST_POWER < abs(a) < math.inf
            return None if is_vast else self.functions[op](*operands)
        plain = source if op in (Op.BITCAST, Op.NEXTAFTER) else DType.float64  # for steps, which ties decide
        value = compute_scalar(op, [plain.round(float(x)) for x in operands], plain, cast_target(term))
        return mp.mpf(value) if term.dtype.is_float and value is not None else value
