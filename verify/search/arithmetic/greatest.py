"""A guess at the lexically greatest solution of plain linear conditions, as a function of their other symbols."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic, ranges
from verify.checker.arithmetic.forms import (
    FALSE,
    Comparison,
    Formula,
    Index,
    Mod,
    Point,
    Symbol,
    combination,
    point_of,
    variable,
)
from verify.checker.arithmetic.moves import Move
from verify.checker.obstacle import insist

_MOST_BOUNDS = 40


def greatest_point(unknowns: Sequence[Symbol], formula: Formula, holds: Callable[[Formula], bool]) -> Point | None:
    """None if there is plainly no solution. `holds` says whether a condition on the other symbols always does.

    Equations are solved digit by digit. Each unknown that is left takes its least upper bound, once those after it
    are eliminated as Fourier and Motzkin do. That is exact where their coefficients are 1, and else a guess.
    """
    tiles = _tiles_of_aligned_stores(formula, unknowns)
    point, left, formula = (
        tiles.all(point_of(unknowns)),
        [u for u in unknowns if u not in tiles.values],
        tiles.meets(formula),
    )
    while formula is not FALSE and (equation := _next_equation(formula, left)):
        move = _solved(equation.index, left)
        left = [unknown for unknown in left if unknown not in move.values]
        others = logic.all_of(part for part in logic.conjuncts(formula) if part is not equation)
        point, formula = move.all(point), move.meets(others)
    if formula is FALSE:
        return None
    conditions = _conditions(formula, left)
    insist(all(part.relation == ">=" for part in conditions), "a condition on counters is no bound")
    bounds = [part.index for part in conditions]
    bounds += [variable(s) - s.low for s in left if isinstance(s.low, int)]
    bounds += [-variable(s) + s.high for s in left if isinstance(s.high, int)]
    uppers: dict[Symbol, list[Index]] = {}
    for unknown in reversed(left):
        uppers[unknown] = [bound for bound in bounds if _factor(bound, unknown) < 0]
        pairs = itertools.product(uppers[unknown], (bound for bound in bounds if _factor(bound, unknown) > 0))
        joined = [upper * _factor(lower, unknown) - lower * _factor(upper, unknown) for upper, lower in pairs]
        bounds = list(dict.fromkeys(b for b in (*bounds, *joined) if not _factor(b, unknown)))
        insist(uppers[unknown] and len(bounds) <= _MOST_BOUNDS, "a counter has no plain upper bound")
    values: list[Index] = []
    for unknown in left:
        known = Move(left[: len(values)], values)
        factors = ((known(bound), -_factor(bound, unknown)) for bound in uppers[unknown])
        values.append(_least([ix.floor_divide(bound + variable(unknown) * k, k) for bound, k in factors], holds))
    return Move(left, values).all(point)


def _factor(index: Index, symbol: Symbol) -> int:
    return next((k for atom, k in index.terms if atom is symbol), 0)


def _tiles_of_aligned_stores(formula: Formula, unknowns: Sequence[Symbol]) -> Move:
    """In `cell = k * t + lane - (k * t + address) % width`, the live lanes are taken to be those of tile `t`."""
    for part in (part for part in logic.conjuncts(formula) if isinstance(part, Comparison) and part.relation == "="):
        for phase in (atom for atom in part.index.parts if isinstance(atom, Mod) and atom.is_affine):
            tiles = [unknown for unknown in unknowns if unknown in phase.symbols]
            if len(tiles) == 1 and abs(k := _factor(part.index, tiles[0])) > 1:
                known = combination(term for term in part.index.terms if term[0].symbols.isdisjoint(unknowns))
                return Move(tiles, [ix.floor_divide(known * (-k // abs(k)), abs(k))])
    return Move((), ())


def _next_equation(formula: Formula, unknowns: Sequence[Symbol]) -> Comparison | None:
    """Other conditions, such as a bound `row[i + 1]`, may become linear once an equation has given `i`."""
    parts = (part for part in logic.conjuncts(formula) if isinstance(part, Comparison) and part.relation == "=")
    own = (part for part in parts if not (part.has_data or part.symbols.isdisjoint(unknowns)))
    return next((part for part in own if _is_linear(part, unknowns)), None)


def _is_linear(part: Comparison, unknowns: Sequence[Symbol]) -> bool:
    return all(isinstance(atom, Symbol) or atom.symbols.isdisjoint(unknowns) for atom in part.index.parts)


def _conditions(formula: Formula, unknowns: Sequence[Symbol]) -> list[Comparison]:
    """Those on the unknowns, which must be linear in them."""
    found = [part for part in logic.conjuncts(formula) if not part.symbols.isdisjoint(unknowns)]
    plain = [part for part in found if isinstance(part, Comparison) and _is_linear(part, unknowns)]
    insist(len(plain) == len(found), "a condition is not linear")
    return plain


def _solved(equation: Index, unknowns: Sequence[Symbol]) -> Move:
    """All its unknowns, if they are the digits of one number; or else the last that has the factor 1."""
    digits = sorted(((s, k) for s in unknowns if (k := _factor(equation, s))), key=lambda digit: abs(digit[1]))
    if digits[-1][1] < 0:
        return _solved(-equation, unknowns)
    rest = sum((variable(s) * k for s, k in digits), -equation)
    if len(digits) == 1:  # it divides exactly, so the rows `8 * t + r` can all share the quotient `row // 8`
        rest += -rest.constant % digits[0][1]
    spans = [ranges.of_sum(digits[:n]) for n in range(len(digits))]
    steps = itertools.pairwise(k for _, k in digits)
    if all(high - low < abs(k) for (low, high), (_, k) in zip(spans, digits, strict=True)) and not any(
        b % a for a, b in steps
    ):
        values = []
        for (_, k), (low, _) in reversed(list(zip(digits, spans, strict=True))):
            values.append(ix.floor_divide(rest - low, abs(k)) * (k // abs(k)))
            rest = ix.modulo(rest - low, abs(k)) + low
        return Move([s for s, _ in digits], values[::-1])
    last = [(s, k) for s in unknowns if abs(k := _factor(equation, s)) == 1][-1:]
    insist(last, "an equation has no plain solution")
    return Move([last[0][0]], [variable(last[0][0]) - equation * last[0][1]])


def _least(options: Sequence[Index], holds: Callable[[Formula], bool]) -> Index:
    best = options[0]
    for other in options[1:]:
        if not holds(logic.at_least(other, best)):
            insist(len(options) == 2 or holds(logic.at_least(best, other)), "a counter has many upper bounds")
            best = other if holds(logic.at_least(best, other)) else ix.minimum(best, other)
    return best
