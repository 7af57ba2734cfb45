"""Samples on which two terms differ for a reason other than the order of their sums."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from refimpl.ir import Apply, DType, Number, Op, find
from refimpl.ir.operators import COMPARISONS
from refimpl.walks import Walk
from verify.checker.rules.run.elements import Element
from verify.checker.terms.finite import ORDINARY_MAGNITUDE
from verify.checker.terms.normal import EXTREMES, ReorderedForm
from verify.checker.terms.term import Term, bottom_up, is_input
from verify.refute.outline import outline
from verify.search.algebra.values import RealValues
from verify.search.terms.equalities import Equalities
from verify.search.terms.facts import Facts
from verify.search.terms.samples import FINITE_DRAWS, SPECIAL_DRAWS, Sample, same_number

_IN_ONE_ORDER = (Op.CAST, Op.BITCAST, Op.NEG, Op.ABS, Op.COPYSIGN)
_CHAINS = {Op.ADD: {Op.ADD}, Op.SUB: {Op.ADD}, Op.MUL: {Op.MUL}, Op.FMA: {Op.ADD, Op.MUL}}
_LEAST_REAL_GAP = 2.0**-14  # relative. Constants that were rounded before they were read may explain a smaller one
_PLAIN_GAP = 0.01
_MORE_SAMPLES = 12  # where rounding is to be told from more
_MOST_NAMED = 6  # elements, in a warning

# A sample shows a difference on NaN, zeros or vast numbers; rounding alone; a small real one; or a plain one.
_SPECIAL, _ROUNDING, _SMALL, _PLAIN = range(4)


class _WithSubtraction(ReorderedForm):
    """Here `a - b` and `-a` are operators of their own."""

    def _negates(self, term: Term) -> bool:
        return False

    def _product(self, root: Term) -> Walk[Term]:
        return self.gathered(Op.MUL, root)


class Witnesses:
    """With `algebra`, the terms must differ as real numbers. `saw_rounding` says that some did not."""

    def __init__(self, equalities: Equalities, algebra: bool = False) -> None:
        self.algebra, self.saw_rounding = algebra, False
        self.equalities, self.problem, self.terms = equalities, equalities.checker.problem, equalities.terms
        self.exact, self.reordered = self.problem.exact, equalities.reordered
        self._with_subtraction = _WithSubtraction(self.terms, equalities.note_zero_product)
        self._more = [equalities.facts.sample(FINITE_DRAWS[3], 50 + n) for n in range(_MORE_SAMPLES * algebra)]
        self.special_input = ""  # in words, one on which two reordered terms differ

    @cached_property
    def may_reassociate(self) -> bool:
        """Whether either side has float arithmetic that could be put in another order."""
        nodes = (node for side in self.problem.sides for node in find(Apply, side.program))
        exact = () if self.algebra else _IN_ONE_ORDER
        return any(node.operands[0].dtype.is_float and node.op not in exact for node in nodes)

    def find(self, a: Term, b: Term) -> Sample | None:
        """A sample on which the terms differ, and would still differ in any other order of their sums."""
        if self.exact(a) is self.exact(b) or self.reordered.same(a, b):
            return None
        samples = itertools.chain(
            self.equalities.samples[: len(FINITE_DRAWS)],
            [self.equalities.facts.sample(_hundreds)] if DType.float16 in _precisions(a) else [],
            self.equalities.samples[len(FINITE_DRAWS) :],
            self.equalities.hints,
            self._more,
            _one_hot(self.reordered(a), self.reordered(b), self.equalities.facts),
        )
        differing = (sample for sample in samples if not same_number(sample.value(a), sample.value(b)))
        found: list[tuple[int, Sample]] = []
        for sample in differing:
            if (weight := self._weight(a, b, sample)) < _SMALL and self.algebra:
                forms = self.reordered(a), self.reordered(b)
                self.saw_rounding = self.saw_rounding or (weight == _ROUNDING and _differ_in_any_order(*forms, sample))
            elif all(weight > known for known, _ in found) and self._is_beyond_order(a, b, sample):
                found.append((weight, sample))
                if weight == _PLAIN:
                    break
        if found and not self.algebra:
            self.saw_rounding = found[-1][0] == _ROUNDING
        return found[-1][1] if found else None

    def _weight(self, a: Term, b: Term, sample: Sample) -> int:
        """How well a sample on which the terms differ convinces."""
        floats = [term for term in bottom_up([a, b]) if term.dtype.is_float]
        if not floats:
            return _PLAIN
        if not all(abs(sample.value(term)) <= ORDINARY_MAGNITUDE for term in floats if is_input(term)):
            return _SPECIAL
        x, y, gap = sample.value(a), sample.value(b), RealValues(sample).gap(a, b)
        if gap is None or x == y:
            return _SPECIAL
        if gap < _least_real_gap(floats):
            return _SPECIAL if not math.isfinite(x) else _ROUNDING if math.isfinite(y) else _PLAIN
        return _PLAIN if not abs(x - y) < _PLAIN_GAP * (1 + abs(x)) else _SMALL

    def _is_beyond_order(self, a: Term, b: Term, sample: Sample) -> bool:
        ours, theirs = (outline(term, sample, self.terms) for term in (a, b))
        if self.exact(ours) is self.exact(theirs) and not self.problem.reorders:
            return True  # the order is the same, so it is precision, or how a tie is broken
        forms = [self.reordered]
        # Exact sums hide that `(x + c) - c` is not `x`. It shows where a difference rounds, if the terms do not pair.
        if _addends(self.reordered(a)) != _addends(self.reordered(b)):
            forms.append(self._with_subtraction)
        for form in forms:
            if _differ_in_any_order(form(a), form(b), sample):
                if not (_has_orders(a) or _has_orders(b)):
                    return True  # an outline would hide a rounding that is the whole difference
                if _precisions(a) != _precisions(b) or _precisions(form(a), Op.MUL) != _precisions(form(b), Op.MUL):
                    return True
                if not self.reordered.same(ours, theirs) and _differ_in_any_order(form(ours), form(theirs), sample):
                    return True
        return False

    def look_at_specials(self, a: Term, b: Term, element: Element, sizes: Mapping[str, int]) -> None:
        """Notes whether two reordered terms are seen to differ on NaN, infinity or the sign of zero."""
        for sample in self.equalities.samples[len(FINITE_DRAWS) : len(FINITE_DRAWS) + len(SPECIAL_DRAWS)]:
            x, y = sample.value(a), sample.value(b)
            if not self.special_input and not same_number(x, y) and (x == y or x - x != 0 or y - y != 0):
                given = ", ".join([*(f"{name} = {n}" for name, n in sizes.items()), *_in_words(sample, a, b)])
                self.special_input = f"with {given}, {element} is {x} before and {y} after"


def _least_real_gap(floats: Sequence[Term]) -> float:
    """A constant that was rounded to 16 bits, as a third may be, explains more."""
    halves = {term.dtype for term in floats if term.dtype.bits == 16}
    fractions = [term.data for term in floats if term.is_constant and math.isfinite(term.data) and term.data * 16 % 1]
    rounded = (half for half in halves if any(half.round(value) == value for value in fractions))
    return max((2.0 ** (2 - half.precision) for half in rounded), default=_LEAST_REAL_GAP)


def _in_words(sample: Sample, *roots: Term) -> list[str]:
    """The floats that are zero or not finite come first."""
    floats = (term for term in bottom_up(roots) if is_input(term) and term.dtype.is_float)
    values = sorted(((term.operands or [term])[0].data[0], sample.value(term)) for term in floats)
    values.sort(key=lambda item: math.isfinite(item[1]) and item[1] != 0)
    named = [f"{name}[{position}] = {value}" for (name, position), value in values]
    return named if len(named) <= _MOST_NAMED else [*named[:_MOST_NAMED], "..."]


def _hundreds(rng: random.Random, dtype: DType) -> Number:
    """Their products overflow in half precision. In a long sum, edge values only give a NaN on both sides."""
    return rng.randint(256, 999) if dtype.is_float else rng.randint(0, 1)


def _one_hot(a: Term, b: Term, facts: Facts) -> Iterator[Sample]:
    """Inputs in which an unknown that only one term reads stands out, as a term lost from a long maximum must."""
    ours, theirs = ({term for term in bottom_up([root]) if term.kind == "unknown"} for root in (a, b))
    for only in (ours - theirs, theirs - ours):
        for term in sorted((term for term in only if not facts.binds(term)), key=lambda term: term.serial)[:2]:
            for value in (1000.0, -1000.0) if term.dtype.is_float else (term.high, term.low):
                yield facts.sample(given={term: term.dtype.convert(value)})


def _precisions(root: Term, op: Op | None = None) -> set[DType]:
    """Those of all its parts, or of one operator's results."""
    return {term.dtype for term in bottom_up([root]) if term.dtype.is_float and op in (None, term.kind)}


def _addends(root: Term) -> int:
    return sum(len(term.operands) - 1 for term in bottom_up([root]) if term.kind is Op.ADD and term.dtype.is_float)


def _differ_in_any_order(a: Term, b: Term, sample: Sample) -> bool:
    first, second = ((sample.value(a, nan_wins), sample.value(b, nan_wins)) for nan_wins in (True, False))
    if same_number(*first) and not same_number(*second) and second[0] == second[1]:
        # They agree if -0 is below +0, as `fmin` and `fmax` may take it to be.
        return not any(term.kind in (Op.FMIN, Op.FMAX) for term in bottom_up([a, b]))
    return not (same_number(*first) and same_number(*second))


def _has_orders(root: Term) -> bool:
    """Whether one float sum feeds another, or one product another, or two floats that vary are compared."""
    below: dict[Term, set[Op]] = {}
    for term in bottom_up([root]):
        below[term] = set().union(*(below[operand] for operand in term.operands))
        if isinstance(term.kind, Op) and term.operands[0].dtype.is_float:
            compares = term.kind in (*EXTREMES, *COMPARISONS) and not any(x.is_constant for x in term.operands)
            chains = _CHAINS.get(term.kind, set())
            if compares or chains & below[term] or len(term.operands) > term.kind.arity:
                return True
            below[term] |= chains
    return False
