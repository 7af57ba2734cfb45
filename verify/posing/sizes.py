"""The sizes of a problem as symbols, with the ranges that the facts about them give."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

from refimpl.immutable import immutable
from refimpl.ir import Apply, DType, Expr, Op, Var
from refimpl.ir.printer import format_expr
from refimpl.walks import Walk
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import Comparison, Formula, Index, Size, Symbol, point_of, variable
from verify.checker.arithmetic.index import choose
from verify.checker.arithmetic.moves import Move
from verify.checker.arithmetic.ranges import Bound
from verify.checker.obstacle import Obstacle
from verify.checker.solver import Solver
from verify.checker.statements.extraction import identifier
from verify.checker.statements.operators import outside
from verify.checker.statements.places import Place
from verify.checker.statements.translate import Translator, wraps_only_if_vast
from verify.posing.preconditions import Contradiction, Fact

_BEYOND_ANY_TYPE = 1 << 65


@immutable
class Sizes:
    symbols: dict[Var, Size]
    facts: Formula
    unstated: tuple[str, ...]  # the facts that nobody gave: sizes and extents are not negative


class Exact(Translator):
    """For facts and extents, which use each size as the whole number that it is."""

    def _index(self, expr: Expr, at: Place) -> Walk[Index]:
        widens = isinstance(expr, Apply) and expr.op is Op.CAST and expr.dtype is DType.index
        return super()._index(expr.operands[0] if widens and isinstance(expr, Apply) else expr, at)


class _Asserted(Translator):
    def _applied(self, expr: Apply, operands: list[Index], at: Place) -> Index:
        """Only data has a range as yet. It wraps, so `(int)k == 3` allows more than one `long k`."""
        value = super()._applied(expr, operands, at)
        return value if math.isinf(value.high - value.low) else self._wrapped(value, expr, at)

    def reduced(self, value: Index, dtype: DType) -> Index:
        """With a remainder, `n - 1 < 100` would allow an `n` beyond its type, and so leave it unbounded."""
        if (
            dtype.is_unsigned
            and dtype.bits >= 32
            and value.low >= -dtype.max
            and value.high == math.inf
            and wraps_only_if_vast(value, dtype)
        ):
            return choose(logic.less(value, 0), value + (1 << dtype.bits), value)
        return super().reduced(value, dtype)


def _floor_of(symbol: Symbol, facts: Formula) -> Bound:
    """The best lower bound that one fact states outright."""
    bounds = [
        -part.index.constant
        for part in logic.conjuncts(facts)
        if isinstance(part, Comparison) and part.relation != "distinct" and part.index.terms == ((symbol, 1),)
    ]
    return max(bounds, default=-math.inf)


def _extreme(solver: Solver, facts: Formula, value: Index, sign: int, name: str, reached: int) -> Bound:
    """The least (sign 1) or greatest (sign -1) value that `facts` allow. They allow `reached`."""
    signed = value * sign

    def bounds(low: int, claim: str = "") -> bool:
        return solver.never(logic.both(facts, logic.less(signed, low)), claim)

    if not bounds(-_BEYOND_ANY_TYPE):
        return -sign * math.inf
    low, step = sign * reached, 1
    while low > -_BEYOND_ANY_TYPE and not bounds(low):
        low, step = max(low - step, -_BEYOND_ANY_TYPE), step * 2
    while step := step // 2:
        low += step * bounds(low + step)
    bounds(low, f"the assumptions bound {name}")
    return sign * low


def model_sizes(
    solver: Solver,
    variables: Sequence[Var],
    data: Collection[Var],
    assumed: Sequence[Fact],
    implied: Sequence[Expr],
    signed: Collection[Var] = (),
) -> Sizes:
    """Only what is `assumed` can allow a negative size, unless it is `signed`. Facts that no sizes meet are an error.

    The variables in `data` are here only because a fact speaks of them, and keep their type's whole range.
    """
    ranges: list[tuple[Bound, Bound]] = [
        (var.dtype.min, var.dtype.max) if var in data else (0 if var.dtype.is_unsigned else -math.inf, math.inf)
        for var in variables
    ]
    free = [Size.of(identifier(var.name, n), *ranges[n], var.name) for n, var in enumerate(variables)]
    values = dict(zip(variables, point_of(free), strict=True))
    translator, stated, unwrapped = Exact(solver, values), logic.both(), []
    for given in assumed:
        reader = _Asserted(solver, values) if given.asserted else translator
        stated = logic.both(stated, reader.formula(given.condition, Place()))
        if given.asserted and any(hazard.wraps for hazard in reader.hazards):
            unwrapped.append(f"no size is so large that it wraps in the assertion {given.wording}")
    defaulted = [
        (var, symbol)
        for var, symbol in zip(variables, free, strict=True)
        if var not in (*data, *signed)
        and _floor_of(symbol, stated) == -math.inf
        and not solver.never(logic.both(stated, logic.at_least(variable(symbol), 0)), "")
    ]
    facts = logic.both(stated, *(logic.at_least(variable(symbol), 0) for _, symbol in defaulted))
    needed = []
    for fact in implied:
        formula = translator.formula(fact, Place(facts))
        if not solver.never(logic.both(facts, logic.negate(formula)), ""):
            facts = logic.both(facts, formula)
            needed.append(fact)
    typed = logic.all_of(logic.negate(outside(variable(s), var.dtype)) for var, s in zip(variables, free, strict=True))
    if (example := solver.example(logic.both(facts, typed))) is None:
        spelled = ", ".join(dict.fromkeys([fact.wording for fact in assumed] or map(format_expr, implied)))
        raise Contradiction(
            f"the facts about the sizes contradict each other, the shapes or the sizes' types: {spelled}"
        )

    symbols = {}
    for var, symbol in zip(variables, free, strict=True):
        reached = example.get(symbol, 0)
        low, high = (_extreme(solver, facts, variable(symbol), sign, var.name, reached) for sign in (1, -1))
        if low > high:
            raise Obstacle(f"the range of {var.name} could not be found")
        high = high if high == math.inf else min(high, var.dtype.max)
        symbols[var] = Size.of(symbol.name, max(low, 0) if var.dtype.is_unsigned else low, high, var.name)
    ranged = Move(free, point_of(symbols.values()))(facts)
    return Sizes(
        symbols, ranged, (*(f"{var.name} >= 0" for var, _ in defaulted), *map(format_expr, needed), *unwrapped)
    )
