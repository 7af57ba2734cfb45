"""Taking a sum of products apart into digits, as `i*N + j` into `i` and `j`."""

from __future__ import annotations

import math
from collections.abc import Sequence

from verify.checker.arithmetic import logic
from verify.checker.arithmetic.digits import sizes_in_digits
from verify.checker.arithmetic.forms import (
    Atom,
    Choice,
    Floor,
    Formula,
    Index,
    Mod,
    Size,
    Symbol,
    combination,
    constant,
    factors,
    monomial,
    symbols_of,
    variable,
)
from verify.checker.arithmetic.index import choose, floor_divide, modulo, product
from verify.checker.arithmetic.moves import Move, eliminate
from verify.checker.solver import Solver
from verify.search.arithmetic.examples import evaluate, is_linear


def divide(index: Index, divisor: Index) -> Index:
    """The quotient of polynomial division, by the divisor's term of highest degree."""
    if not divisor.terms:
        size = max(divisor.constant, 1)
        return combination(
            ((atom, abs(k) // size * (1 if k > 0 else -1)) for atom, k in index.terms), index.constant // size
        )
    leader, scale = max(divisor.terms, key=lambda term: (len(factors(term[0])), term[0].rank))
    result = constant(0)
    for _ in range(16 * len(index.terms)):
        for atom, k in index.terms:
            rest = _without(factors(atom), factors(leader))
            if rest is not None and k % scale == 0:
                part = (variable(monomial(rest)) if rest else constant(1)) * (k // scale)
                result, index = result + part, index - part * divisor
                break
        else:
            break
    return result


def _without(atoms: Sequence[Atom], removed: Sequence[Atom]) -> list[Atom] | None:
    rest = list(atoms)
    for atom in removed:
        if atom not in rest:
            return None
        rest.remove(atom)
    return rest


def rejoined_digit(index: Index) -> tuple[Index, Mod, Index] | None:
    """`index` with one `scale * (d * (e // d) + e % d)` turned back into `scale * e`; that remainder, and the scale."""
    for atom, k in index.terms:
        for digit in (factor for factor in factors(atom) if isinstance(factor, Mod) and not factor.is_affine):
            scale = product([*map(variable, _without(factors(atom), [digit]) or ())]) * k
            for quotient in (floor_divide, nested_quotient):
                high = scale * digit.divisor * quotient(digit.dividend, digit.divisor)
                if high.terms and set(high.terms) <= set(index.terms):
                    return index - high + scale * (digit.dividend - variable(digit)), digit, scale
    return None


def nested_quotient(dividend: Index, divisor: Index) -> Index:
    """With `e // a // b` spelled `e // (a * b)`. All divisors must be positive."""
    inner = dividend.terms[0][0] if dividend.terms else None
    if isinstance(inner, Floor) and dividend is variable(inner):
        return floor_divide(inner.dividend, inner.divisor * divisor)
    return floor_divide(dividend, divisor)


def natural_split(flat: Index, extent: Index, domain: Formula, solver: Solver) -> tuple[Index, Index] | None:
    """`flat` as `high * extent + digit` without any new division, if Z3 shows that the digit is within the extent."""
    candidates = [divide(flat, extent)]
    if extent.terms and (chosen := _split_choices(flat, extent)):
        stray = logic.both(domain, logic.negate(logic.within(chosen[1], extent)))
        if chosen[1].is_affine and solver.never(stray):
            return chosen
    if not extent.terms:
        size = max(extent.constant, 1)
        candidates.append(combination((atom, (2 * k + size - (k > 0)) // (2 * size)) for atom, k in flat.terms))
    for high in dict.fromkeys(candidates):
        for _ in range(2):
            digit = flat - high * extent
            if not digit.is_affine:
                break
            stray = logic.both(domain, logic.negate(logic.within(digit, extent)))
            model = solver.example(stray)
            if model is None:
                return high, digit
            high += evaluate(digit, model) // max(evaluate(extent, model), 1)
    if extent.terms and flat.is_affine:  # a special case of a kernel may pin a stride, as in `if (step == 1)`
        symbols = symbols_of(extent)
        pinned = Move(symbols, eliminate(symbols, domain)[1])(extent)
        if not pinned.terms and pinned.constant > 0:
            return floor_divide(flat, pinned), modulo(flat, pinned)
    return None


def _split_choices(flat: Index, extent: Index) -> tuple[Index, Index] | None:
    """For a pointer that is chosen among rows, as one past the edge of a tile is."""
    found = divided_by_cases(flat, extent) if any(isinstance(atom, Choice) for atom in flat.parts) else None
    return found if found and found[0] is not divide(flat, extent) else None


def divided_by_cases(index: Index, extent: Index) -> tuple[Index, Index]:
    """A quotient and what is left, with each arm of a choice divided by itself."""
    plain = combination(((atom, k) for atom, k in index.terms if not isinstance(atom, Choice)), index.constant)
    high = divide(plain, extent)
    low = plain - high * extent
    for atom, k in index.terms:
        if isinstance(atom, Choice):
            highs, lows = zip(*(divided_by_cases(arm * k, extent) for arm in (atom.then, atom.otherwise)), strict=True)
            high, low = high + choose(atom.condition, *highs), low + choose(atom.condition, *lows)
    return high, low


def with_plain_sizes(index: Index, facts: Formula) -> Index:
    """With each size's quotients and remainders worked out in its digits, which shows what cancels within products."""
    digits, back = sizes_apart(facts, index)
    return back(digits(index))


def sizes_apart(facts: Formula, index: Index) -> tuple[Move, Move]:
    """From the sizes to their digits, and back."""
    digits, back = sizes_in_digits(facts, index), dict[Symbol, Index]()
    for size, spelled in digits.values.items():
        places = sorted(spelled.terms, key=lambda term: term[1])
        for (digit, place), (_, above) in zip(places, [*places[1:], (None, 0)], strict=True):
            assert isinstance(digit, Symbol)
            back[digit] = floor_divide(variable(size), place)
            back[digit] -= floor_divide(variable(size), above) * (above // place) if above else 0
    return digits, Move([*back], [*back.values()])


def split_with_carry(flat: Index, extent: Index, domain: Formula, solver: Solver) -> tuple[Index, Index] | None:
    """Like `natural_split`, where the digit may be out by one extent either way, as in a circular `(i + 1) % n`."""
    high = divide(flat, extent)
    digit = flat - high * extent
    stray = logic.both(domain, logic.negate(logic.within(digit + extent, extent * 3)))
    if not is_linear(digit) or not solver.never(stray):
        return None
    under, over = logic.less(digit, 0), logic.at_least(digit, extent)
    return choose(under, high - 1, choose(over, high + 1, high)), choose(
        under, digit + extent, choose(over, digit - extent, digit)
    )


def split_in_a_ring(flat: Index, extent: Index, domain: Formula, solver: Solver) -> tuple[Index, Index] | None:
    """Like `split_with_carry`, once a size is reduced by `extent`, as the start of a ring is in `(start + i) % n`."""
    for start in (variable(atom) for atom, k in flat.terms if k == 1 and isinstance(atom, Size)):
        if split := split_with_carry(flat - start + modulo(start, extent), extent, domain, solver):
            return split[0] + floor_divide(start, extent), split[1]
    return None


def affine_factors(index: Index) -> list[Index] | None:
    """Affine expressions whose product is `index`, if there are such."""
    content = math.gcd(index.constant, *(k for _, k in index.terms))
    if index.is_affine or (len(index.terms) == 1 and not index.constant):
        found = [divide(index, constant(content))] if index.is_affine else [*map(variable, factors(index.terms[0][0]))]
    else:
        found = _factored(index)
    found += [constant(content)] * (content > 1)
    if product(found) is -index:  # sympy keeps the sign apart
        found.sort(key=lambda factor: factor.low >= 0)
        found[0] = -found[0]
    return found if product(found) is index and all(map(is_linear, found)) else None


def _factored(index: Index) -> list[Index]:
    import sympy

    atoms = list(dict.fromkeys(factor for atom, _ in index.terms for factor in factors(atom)))
    names = sympy.symbols(f"x:{len(atoms)}")
    terms = (k * math.prod(names[atoms.index(factor)] for factor in factors(atom)) for atom, k in index.terms)
    found = []
    for factor, power in sympy.Poly(sum(terms, index.constant), *names).factor_list()[1]:
        total = constant(0)
        for exponents, k in factor.terms():
            total += product(
                [variable(atom) for atom, n in zip(atoms, exponents, strict=True) for _ in range(n)]
            ) * int(k)
        found += [total] * power
    return found
