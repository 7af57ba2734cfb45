"""Floats as the whole numbers nearest to them, ties to even. That keeps their order, and is all that a rounding sees.

So a clamp before a rounding is one after it, and the usual tricks of requantisation are linear arithmetic.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from refimpl.immutable import immutable
from refimpl.ir import DType, Number, Op
from refimpl.ir.operators import MINIMA, ORDERINGS
from refimpl.semantics import compute_scalar
from refimpl.semantics.bits import to_bits
from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import FALSE, TRUE, Choice, Comparison, Formula, Index, constant
from verify.checker.statements.operators import comparison
from verify.checker.terms.term import Term

Unknown = Callable[[int, int], Index]  # a new one, within these bounds


@immutable
class Nearest:
    """`value` says nothing where `is_nan`. If `is_whole`, it is the float itself. An integer is whole."""

    value: Index
    is_nan: Formula = FALSE
    is_whole: bool = True


def _nearest_to(number: Number, dtype: DType) -> int:
    """An infinity lies just beyond all other values."""
    return round(number) if math.isfinite(number) else (int(dtype.largest_finite) + 1) * (1 if number > 0 else -1)


def any_float(term: Term, unknown: Unknown) -> Nearest:
    ends = (_nearest_to(end, term.dtype) for end in term.ends or (-math.inf, math.inf))
    return Nearest(unknown(*ends), FALSE if term.ends else logic.equal(unknown(0, 1), 1), False)


def choose(condition: Formula, then: Index, otherwise: Index) -> Index:
    """With one spelling for each test, so that masks and signs that follow from it cancel."""
    if isinstance(condition, Comparison):
        (atom, k), *others = condition.index.terms
        if isinstance(atom, Choice) and not (others or atom.then.terms or atom.otherwise.terms):
            arms = (arm * k + condition.index.constant for arm in (atom.then, atom.otherwise))
            values = (then if logic.compare(condition.relation, arm) is TRUE else otherwise for arm in arms)
            return choose(atom.condition, *values)
        if condition.relation == ">=" and k < 0:
            return ix.choose(logic.negate(condition), otherwise, then)
    return ix.choose(condition, then, otherwise)


def chosen(condition: Formula, a: Nearest, b: Nearest) -> Nearest:
    is_nan = logic.either(logic.both(condition, a.is_nan), logic.both(logic.negate(condition), b.is_nan))
    return Nearest(choose(condition, a.value, b.value), is_nan, a.is_whole and b.is_whole)


def of_float(term: Term, operands: list[Nearest], unknown: Unknown) -> Nearest | None:
    """For a term that is a float, or is made of floats. None if it has no spelling here."""
    kind, dtype = term.kind, term.dtype
    if term.is_constant:
        if math.isnan(term.data):
            return Nearest(constant(0), TRUE)
        return Nearest(constant(_nearest_to(term.data, dtype)), FALSE, math.isinf(term.data) or term.data % 1 == 0)
    if not isinstance(kind, Op) or len(operands) != kind.arity:
        return None
    a, b, source = operands[0], operands[-1], term.operands[0]
    match kind:
        case Op.RINT:
            return replace(a, is_whole=True)
        case Op.CAST if source.dtype.is_integer:
            return a if max(-source.low, source.high) <= 2**dtype.precision else None
        case Op.CAST if dtype.is_integer:  # where it does not fit it is poison
            return Nearest(a.value) if a.is_whole else None
        case Op.BITCAST if dtype.is_integer:
            return Nearest(_bits(a, source.dtype, dtype, unknown))
        case Op.ADD if source.is_constant or term.operands[1].is_constant:
            return _biased(term.operands[not source.is_constant].data, b if source.is_constant else a, dtype, unknown)
        case _ if kind in ORDERINGS:
            return _extreme(kind, a, b, dtype)
        case Op.EQ | Op.NE | Op.LT | Op.LE | Op.GT | Op.GE:
            holds = comparison(kind, a.value, b.value)
            if not ((a.is_whole and b.is_whole) or source is term.operands[1]):
                tie = logic.equal(a.value, b.value)
                holds = logic.equal(choose(tie, unknown(0, 1), _truth(holds)), 1)
            unordered = logic.either(a.is_nan, b.is_nan)
            return Nearest(choose(unordered, constant(kind is Op.NE), _truth(holds)))
    return None


def _truth(formula: Formula) -> Index:
    return choose(formula, constant(1), constant(0))


def _extreme(op: Op, a: Nearest, b: Nearest, dtype: DType) -> Nearest:
    """The table of operations says whether a NaN wins or loses, in each place."""
    first, second = (compute_scalar(op, pair, dtype) != 1 for pair in ((math.nan, 1.0), (1.0, math.nan)))
    plain = Nearest((ix.minimum if op in MINIMA else ix.maximum)(a.value, b.value), FALSE, a.is_whole and b.is_whole)
    return chosen(a.is_nan, a if first else b, chosen(b.is_nan, b if second else a, plain))


def _units(dtype: DType) -> tuple[int, int]:
    """From the first to the second, the floats are just the whole numbers."""
    return 2 ** (dtype.precision - 1), 2**dtype.precision


def _biased(bias: Number, x: Nearest, dtype: DType, unknown: Unknown) -> Nearest | None:
    """A sum that lands among the units is rounded as `x` alone is, if the bias is even. Others keep to their side."""
    (start, end), top = _units(dtype), _nearest_to(math.inf, dtype)
    if not (start <= bias < end and bias % 2 == 0):
        return None
    total = x.value + int(bias)
    beyond = choose(logic.less(total, end), total, unknown(end, top))
    return Nearest(choose(logic.less(start, total), beyond, unknown(-top, start)), x.is_nan, total.low > start)


def _bits(x: Nearest, source: DType, to: DType, unknown: Unknown) -> Index:
    """Among the units they count up by one. Above those they are greater, and below them less, or have the sign bit."""
    start, end = _units(source)
    first, sign = to_bits(start, source), 1 << to.bits - 1
    negative = unknown(-sign, -1) if to.is_signed else unknown(sign, to.max)
    below = choose(logic.equal(unknown(0, 1), 1), negative, unknown(0, first))
    above = unknown(to_bits(end, source), to_bits(math.inf, source))
    ordered = choose(logic.less(x.value, end), x.value - start + first, above)
    return choose(x.is_nan, unknown(to.min, to.max), choose(logic.less(start, x.value), ordered, below))
