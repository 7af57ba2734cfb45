"""Normal forms. The exact one keeps every bit; the reordered one also forgets the order and grouping of floats.

Both assume that the term is not poison, which is shown apart.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence

from refimpl.ir import DType, Number, Op
from refimpl.ir.operators import INTEGER_DIVISIONS, MAXIMA, MINIMA
from refimpl.walks import Walk, each, finish
from verify.checker.obstacle import insist
from verify.checker.terms.polynomial import Polynomials, is_arithmetic
from verify.checker.terms.term import Term, Terms, cast_target, ranked

EXTREMES = (*MINIMA, *MAXIMA)
IDEMPOTENT = (*EXTREMES, Op.AND, Op.OR)
ASSOCIATIVE = (Op.ADD, Op.MUL, Op.XOR, *IDEMPOTENT)
IN_ANY_ORDER = (Op.MINIMUM, Op.MAXIMUM)  # the float operators that are exactly associative and commutative

_MOST_OPERANDS = 200_000


def is_identity(op: Op, value: Number, dtype: DType) -> bool:
    """For floats, an identity on finite inputs and up to the sign of zero."""
    if op in MINIMA:
        return value >= (dtype.largest_finite if dtype.is_float else dtype.max)
    if op in MAXIMA:
        return value <= (-dtype.largest_finite if dtype.is_float else dtype.min)
    return value == (dtype.convert(-1) if op is Op.AND else 1 if op is Op.MUL else 0)


def absorbs(op: Op, start: Number, other: Number, dtype: DType) -> bool:
    """Whether a chain of `op` that starts at the constant `start` keeps its bits when `other` joins it."""
    if op is Op.ADD:  # only a sum of nothing but -0 is -0
        return other == 0 and (start != 0 or math.copysign(1, start) > 0)
    passes_nan = op in (Op.FMIN, Op.FMAX, Op.NANMIN, Op.NANMAX, *IN_ANY_ORDER)
    return passes_nan and is_identity(op, other, dtype) and (start <= other if op in MINIMA else start >= other)


class ExactForm:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._normal: dict[Term, Term] = {}
        self._starts: dict[Term, Term] = {}
        self.polynomials = Polynomials(terms, self._normalised)

    def __call__(self, term: Term) -> Term:
        return self._normal.get(term) or finish(self._normalised(term))

    def _normalised(self, term: Term) -> Walk[Term]:
        if term.operands and term not in self._normal:
            normal = self._normal[term] = yield from self._rewrite(term)
            self._normal.setdefault(normal, normal)
        return self._normal.get(term, term)

    def _rewrite(self, term: Term) -> Walk[Term]:
        kind = term.kind
        if kind is Op.CAST and term.dtype.is_integer and term.operands[0].kind in (Op.MIN, Op.MAX, "select"):
            # C widens what it compares. An extreme of values that all fit the narrow type is one in that type.
            wide, to = (yield self._normalised(term.operands[0])), term.dtype
            is_narrowed = wide.kind in (Op.MIN, Op.MAX) and wide.dtype.is_integer and to.bits < wide.dtype.bits
            if is_narrowed and all(to.min <= part.low and part.high <= to.max for part in wide.operands):
                parts = [self.terms.apply(Op.CAST, part, to=to) for part in wide.operands]
                return (yield from self.gathered(wide.kind, self.terms.make(wide.kind, to, parts)))
        if is_arithmetic(term):
            return (yield from self.polynomials.normal_form(term))
        if isinstance(kind, Op) and kind in ASSOCIATIVE and not term.dtype.is_float:
            return (yield from self.gathered(kind, term))
        operands = yield each(map(self._normalised, term.operands))
        if kind == "select":
            return self._select(*operands)
        if not isinstance(kind, Op):
            return self.terms.make(kind, term.dtype, operands)
        if all(operand.is_constant for operand in operands) and len(operands) == kind.arity:
            return self.terms.apply(kind, *operands, to=cast_target(term))
        return self.combine(kind, term.dtype, operands)

    def gathered(self, op: Op, root: Term) -> Walk[Term]:
        """The operands of a whole tree of `op`, in a fixed order and without identities."""
        found: list[Term] = []
        seen: set[Term] = set()
        stack = list(root.operands)
        while stack:
            term = stack.pop()
            if op in IDEMPOTENT and term in seen:
                continue
            seen.add(term)
            if term.kind is not op and (normal := (yield self._normalised(term))) is not term:
                stack.append(normal)
            elif term.kind is op:
                stack += term.operands
            elif op is Op.XOR and _narrows(term) and term.operands[0].kind is op:
                stack += (self.terms.apply(Op.CAST, part, to=term.dtype) for part in term.operands[0].operands)
            else:
                found.append(term)
            check_size(found)
        return (yield from self._flips(found)) if op is Op.XOR else self.spelled(op, root.dtype, found)

    def _flips(self, operands: list[Term]) -> Walk[Term]:
        """In an exclusive or, pairs cancel. So `a ^ (c ? a ^ b : 0)` is a choice between `b` and `a`."""
        dtype, odd = operands[0].dtype, [term for term, count in Counter(operands).items() if count % 2]
        for choice, other in (odd, odd[::-1]) if len(odd) == 2 else ():
            if choice.kind == "select" and any(arm.data == 0 for arm in choice.operands[1:]):
                flipped = (self.terms.make(Op.XOR, dtype, (other, arm)) for arm in choice.operands[1:])
                arms = yield each(map(self._normalised, flipped))
                if all(arm.kind is not Op.XOR for arm in arms):
                    return self._select(choice.operands[0], *arms)
        return self.spelled(Op.XOR, dtype, odd) if odd else self.terms.constant(0, dtype)

    def spelled(self, op: Op, dtype: DType, operands: Sequence[Term]) -> Term:
        kept = ranked(o for o in operands if not (o.is_constant and is_identity(op, o.data, dtype)))
        if op in (Op.MIN, Op.MAX) and dtype.is_integer and kept:
            kept = _undominated(op, kept)
        if not kept:  # only identities: the operator applied to them is one of them, or close enough to be one
            kept = ranked(set(operands))
        return kept[0] if len(kept) == 1 else self.terms.make(op, dtype, kept)

    def _select(self, condition: Term, then: Term, otherwise: Term) -> Term:
        if condition.kind is Op.NOT:
            condition, then, otherwise = condition.operands[0], otherwise, then
        if condition.kind is Op.NE:
            condition, then, otherwise = self.terms.make(Op.EQ, DType.bool, condition.operands), otherwise, then
        if then is otherwise or condition.is_constant:
            return otherwise if condition.data is False else then
        if condition.kind is Op.LT or (condition.kind is Op.LE and then.dtype.is_integer):
            for op, arms in ((Op.MIN, (then, otherwise)), (Op.MAX, (otherwise, then))):
                if condition.operands == arms:
                    return self(self.terms.make(op, then.dtype, (then, otherwise)))
        return self.terms.make("select", then.dtype, (condition, then, otherwise))

    def combine(self, op: Op, dtype: DType, operands: list[Term]) -> Term:
        """One operator on operands that are already normal."""
        a, b = operands[0], operands[-1]
        if op in (Op.GT, Op.GE):
            return self.terms.make(Op.LT if op is Op.GT else Op.LE, dtype, (b, a))
        if op in (Op.EQ, Op.NE):
            return self.terms.make(op, dtype, ranked(operands))
        if op is Op.CAST:
            return self._cast(a, dtype)
        if op is Op.BITCAST and dtype.is_float and a.kind is op and a.operands[0].dtype is dtype:
            inner = a.operands[0]  # as a value, a float is its bits read back
            settles_nan = inner.kind is Op.FMAX and len(inner.operands) == 2 and inner.operands[0].data is math.nan
            return inner.operands[1] if settles_nan else inner
        if op in (Op.TRUNCDIV, Op.FLOORDIV) and b.data == 1:
            return a
        if op in INTEGER_DIVISIONS and b.kind == "select" and any(arm.is_constant for arm in b.operands[1:]):
            # Z3 cannot see through a divider, so a guarded divisor is taken case by case.
            return self._select(b.operands[0], *(self.combine(op, dtype, [a, arm]) for arm in b.operands[1:]))
        if not dtype.is_float:
            return self.terms.make(op, dtype, operands)
        if op is Op.NEG:
            return self.negated(a)
        if op is Op.FMA:
            return self.terms.make(op, dtype, (*ranked(operands[:2]), b))
        if op is Op.SUB:
            return self(self.terms.make(Op.ADD, dtype, (a, self.negated(b))))
        if (
            op is Op.DIV
            and b.is_constant
            and abs(math.frexp(b.data)[0]) == 0.5
            and dtype.round(1 / b.data) * b.data == 1
        ):
            return self(self.terms.make(Op.MUL, dtype, (a, self.terms.constant(1 / b.data, dtype))))
        if op in (Op.MUL, Op.DIV) and (is_negated(a) or is_negated(b)):
            plain = self(self.terms.make(op, dtype, [self.negated(o) if is_negated(o) else o for o in operands]))
            return plain if is_negated(a) and is_negated(b) else self.negated(plain)
        return self._accumulated(op, a, b) if op in ASSOCIATIVE else self.terms.make(op, dtype, operands)

    def unsigned_zeros(self, term: Term, depth: int = 8) -> Term:
        """A normal term with +0 for each -0 that it chooses outright."""
        if term.kind == "select" and depth:
            return self._select(term.operands[0], *(self.unsigned_zeros(arm, depth - 1) for arm in term.operands[1:]))
        return self.terms.constant(0.0, term.dtype) if term.is_constant and term.data == 0 else term

    def negated(self, term: Term) -> Term:
        if term.is_constant:
            return self.terms.constant(-term.data, term.dtype)
        return term.operands[0] if term.kind is Op.NEG else self.terms.make(Op.NEG, term.dtype, (term,))

    def _accumulated(self, op: Op, a: Term, b: Term) -> Term:
        dtype = a.dtype
        for chain, other in ((a, b), (b, a)):
            start = self._starts.get(chain) if chain.kind is op else None
            if other.is_constant and start and absorbs(op, start.data, other.data, dtype):
                return chain
            if start and op is Op.ADD and other.kind is op and absorbs(op, start.data, 0.0, dtype):
                # Adding a zero changes only -0, and this chain treats both zeros alike.
                rest = [o for o in other.operands if not (o.is_constant and o.data == 0)]
                if len(rest) == 1:
                    return self._accumulated(op, chain, rest[0])
            if (
                start
                and op is Op.ADD
                and absorbs(op, start.data, 0.0, dtype)
                and (plain := self.unsigned_zeros(other)) is not other
            ):
                return self._accumulated(op, chain, plain)
            if other.is_constant and (op, repr(other.data)) in ((Op.MUL, "1.0"), (Op.ADD, "-0.0")):
                return chain
            if other.is_constant and op is Op.MUL and other.data == 2:
                return self.terms.make(Op.ADD, dtype, (chain, chain))
        result = self.terms.make(op, dtype, (a, b) if op in EXTREMES and op not in IN_ANY_ORDER else ranked((a, b)))
        for operand in result.operands:
            if start := operand if operand.is_constant else self._starts.get(operand) if operand.kind is op else None:
                self._starts.setdefault(result, start)
        return result

    def _cast(self, term: Term, to: DType) -> Term:
        if term.dtype is to:
            return term
        if to.is_float and term.dtype.is_float and _widens(to, term.dtype):
            if (plain := self._before_widening(term, to)) is not None:
                return plain
            # With more than twice the precision, rounding twice gives the same as rounding once.
            if term.kind in (Op.ADD, Op.MUL, Op.DIV, Op.SQRT, Op.NEG, Op.ABS) and _doubles(to, term.dtype):
                narrow = [plain for o in term.operands if (plain := self._before_widening(o, to)) is not None]
                if len(narrow) == len(term.operands) <= 2:
                    return self(self.terms.make(term.kind, to, narrow))
        return self.terms.make(Op.CAST, to, (term,))

    def _before_widening(self, term: Term, narrow: DType) -> Term | None:
        if term.is_constant and narrow.round(term.data) == term.data:
            return self.terms.constant(term.data, narrow)
        if term.kind is Op.NEG and (plain := self._before_widening(term.operands[0], narrow)) is not None:
            return self.negated(plain)
        return term.operands[0] if term.kind is Op.CAST and term.operands[0].dtype is narrow else None


class ReorderedForm(ExactForm):
    """`a - b` is a sum of `a` and `-b`. A product with a constant 0 drops out of a sum if `is_finite` accepts it."""

    def __init__(self, terms: Terms, is_finite: Callable[[Term], bool] = lambda _: False) -> None:
        super().__init__(terms)
        self.is_finite = is_finite

    def vanishes(self, term: Term) -> bool:
        return is_zero_product(term) and self.is_finite(term)

    def _rewrite(self, term: Term) -> Walk[Term]:
        kind = term.kind
        if not (term.dtype.is_float and isinstance(kind, Op)):
            return (yield from super()._rewrite(term))
        if kind is Op.FMA:
            return (yield from self._fused(term))
        if kind is Op.ADD or self._negates(term):
            return (yield from self._sum(term))
        if kind in (Op.SUB, Op.NEG):
            return self.terms.make(kind, term.dtype, (yield each(map(self._normalised, term.operands))))
        if kind is Op.MUL:
            return (yield from self._product(term))
        return (yield from self.gathered(kind, term) if kind in ASSOCIATIVE else super()._rewrite(term))

    def _fused(self, term: Term) -> Walk[Term]:
        """An FMA adds a product that is not rounded, which is spelled as an FMA with -0."""
        factors = ranked((yield each(map(self._normalised, term.operands[:2]))))
        product = self.terms.make(Op.FMA, term.dtype, (*factors, self.terms.constant(-0.0, term.dtype)))
        self._normal[product] = product
        if is_fused_product(term):
            return product
        found: Term = yield self._normalised(self.terms.make(Op.ADD, term.dtype, (product, term.operands[2])))
        return found

    def _negates(self, term: Term) -> bool:
        return term.kind is Op.NEG or (term.kind is Op.SUB and self.terms.has_sums)

    def same(self, a: Term, b: Term) -> bool:
        if a.dtype.is_float and Op.ADD in (a.kind, b.kind):  # the other is then a sum too, of one term
            a, b = (self.terms.make(Op.ADD, a.dtype, (term, self.terms.constant(0, a.dtype))) for term in (a, b))
        return self(a) is self(b)

    def addends(self, term: Term) -> tuple[Term, ...]:
        """What a float brings to a sum, zeros aside."""
        total = self(self.terms.make(Op.ADD, term.dtype, (term, self.terms.constant(0, term.dtype))))
        return total.operands if total.kind is Op.ADD else () if total.is_constant and total.data == 0 else (total,)

    def _product(self, root: Term) -> Walk[Term]:
        """With its factors' signs gathered in front."""
        product = yield from self.gathered(Op.MUL, root)
        if product.kind is not Op.MUL or not any(map(is_negated, product.operands)):
            return product
        plain = self(
            self.terms.make(Op.MUL, root.dtype, [self.negated(o) if is_negated(o) else o for o in product.operands])
        )
        return self(self.negated(plain)) if sum(map(is_negated, product.operands)) % 2 else plain

    def _sum(self, root: Term) -> Walk[Term]:
        found: list[Term] = []
        stack = [(root, False)]
        while stack:
            term, minus = stack.pop()
            if term.kind is Op.ADD:
                stack += [(operand, minus) for operand in term.operands]
            elif self._negates(term):
                stack += [*((operand, minus) for operand in term.operands[:-1]), (term.operands[-1], not minus)]
            elif (normal := (yield self._normalised(term))) is not term:
                stack.append((normal, minus))
            elif root.kind is Op.NEG or not self.vanishes(term):
                term = self.unsigned_zeros(term)
                found.append(self.negated(term) if minus else term)
            check_size(found)
        kept = [term for term in found if not (term.is_constant and term.data == 0)]
        return self.spelled(Op.ADD, root.dtype, kept or [self.terms.constant(0, root.dtype)])


def _undominated(op: Op, operands: list[Term]) -> list[Term]:
    """Without those that another is sure to beat, as when a saturation cannot happen."""
    if op is Op.MIN:
        best = min(operands, key=lambda term: term.high)
        return [term for term in operands if term is best or term.low < best.high]
    best = max(operands, key=lambda term: term.low)
    return [term for term in operands if term is best or term.high > best.low]


def is_negated(term: Term) -> bool:
    return term.kind is Op.NEG or (term.is_constant and term.data < 0)


def is_zero_product(term: Term) -> bool:
    factors = term.operands if term.kind is Op.MUL else term.operands[:2] if is_fused_product(term) else ()
    return any(factor.is_constant and factor.data == 0 for factor in factors)


def is_fused_product(term: Term) -> bool:
    return term.kind is Op.FMA and term.operands[2].is_constant and repr(term.operands[2].data) == "-0.0"


def _widens(narrow: DType, wide: DType) -> bool:
    return narrow.precision < wide.precision and narrow.max_exponent <= wide.max_exponent


def _narrows(term: Term) -> bool:
    """Whether it is a cast that keeps the low bits of an integer, or all of them."""
    source = term.operands[0].dtype if term.kind is Op.CAST else DType.bool
    return source.is_integer and term.dtype.is_integer and term.dtype.bits <= source.bits


def _doubles(narrow: DType, wide: DType) -> bool:
    return 2 * narrow.precision + 2 <= wide.precision and 4 * narrow.max_exponent < wide.max_exponent


def check_size(operands: Sequence[Term]) -> None:
    insist(len(operands) <= _MOST_OPERANDS, "a reordered sum has too many terms")
