"""Plain positions for a pointer that goes up and down the live rows of a tile, for the rule *restate*.

Its step is a sum such as `min(3, left - 1) * n - (left > 3 ? n : 0) - ...`, in which all but a constant cancels.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import (
    Atom,
    Choice,
    Comparison,
    Form,
    Formula,
    Index,
    Least,
    constant,
    factors,
    forms_below,
    variable,
)
from verify.checker.solver import Solver
from verify.search.arithmetic.digits import divide, sizes_apart
from verify.search.arithmetic.examples import affine_part, evaluate, of_sizes_alone
from verify.search.arithmetic.wording import text_of
from verify.search.reindex import signs
from verify.search.reindex.draft import Draft

_ZERO, _ONE = constant(0), constant(1)

_Multiples = dict[Index, Index]  # how often each product of sizes and counters is taken, as an affine function


def has_clamped_rows(draft: Draft) -> bool:
    """Whether the row that is written in an output depends on a clamp or a test of some counter."""
    writes = (write for memory, found in draft.model.writes.items() if memory.argument for write in found)
    return any(_picks_a_row(atom) for write in writes if not write.flat.is_affine for atom in write.flat.parts)


def without_clamped_strides(draft: Draft) -> Draft:
    cancelling = _Cancelling(draft.checker.solver)
    return draft.then("restate", {}, restate=cancelling.propose, signs=cancelling.signs)


def _picks_a_row(atom: Form) -> bool:
    if isinstance(atom, Choice):
        return not of_sizes_alone(atom.condition) and any(map(of_sizes_alone, (atom.then - atom.otherwise).parts))
    return not atom.is_affine and any(map(_is_clamp, forms_below(atom)))


def _is_clamp(atom: Form) -> bool:
    return isinstance(atom, Least) and not of_sizes_alone(atom) and not (atom.a.terms and atom.b.terms)


def _meets_itself(choice: Choice) -> bool:
    """As `t == 0 ? 0 : 4 * t` does, which is a pointer that each iteration sets for the next."""
    test, gap = choice.condition, choice.then - choice.otherwise
    return isinstance(test, Comparison) and test.relation == "=" and divide(gap, test.index) * test.index is gap


@dataclass
class _Cancelling:
    solver: Solver
    laws: list[signs.Law] = field(default_factory=list)

    def signs(self, formula: Formula) -> list[list[str]] | None:
        return signs.as_proposal(self.laws, formula)

    def propose(self, old: Index | Formula, given: Formula) -> str | None:
        self.laws = []
        if not isinstance(old, Index):
            return None
        match old.parts:
            case (Choice() as choice,) if old is variable(choice) and _meets_itself(choice):
                new = choice.otherwise
            case (_, _, *_) if not old.is_affine:
                new = self._cancelled(old, affine_part(given))
            case _:
                return None
        return None if new is old else text_of(new)

    def _cancelled(self, old: Index, given: Formula) -> Index:
        (digits, back), new = sizes_apart(self.solver.facts, old), _ZERO
        for product, times in _multiples(digits(old)).items():
            product, times = back(product), back(times)
            plain = times if product is _ONE or not times.terms else self._plain(times, given)
            self.laws += [(times - plain, product)] * (plain is not times)
            new += _by_cases(plain, product)
        return new

    def _plain(self, times: Index, given: Formula) -> Index:
        """A constant if it is one, or else one clamp if it is that."""
        guesses = (constant(self._value(times, given)), *self._as_one_clamp(times))
        return next((g for g in guesses if self.solver.never(logic.both(given, logic.differ(times, g)))), times)

    def _as_one_clamp(self, times: Index) -> Iterator[Index]:
        """From its values where a tile has one live row, and where it is full."""
        for clamp, k in times.terms if len(times.terms) > 1 else ():
            if isinstance(clamp, Least) and _is_clamp(clamp):
                last = clamp.a if clamp.a.terms else clamp.b
                least, most = (self._value(times, logic.equal(last, row)) for row in (0, int(clamp.high)))
                yield ix.minimum(constant((most - least) // k), last) * k + least

    def _value(self, index: Index, where: Formula) -> int:
        return evaluate(index, self.solver.example(where) or {})


def _multiples(index: Index) -> _Multiples:
    total = {_ONE: constant(index.constant)}
    for atom, k in index.terms:
        found = {_ONE: constant(k)}
        for factor in factors(atom):
            found = _multiplied(found, _of_factor(factor))
        for product, times in found.items():
            total[product] = total.get(product, _ZERO) + times
    return {product: times for product, times in total.items() if times is not _ZERO}


def _of_factor(atom: Atom) -> _Multiples:
    if isinstance(atom, Choice):
        then, otherwise = _multiples(atom.then), _multiples(atom.otherwise)
        return {p: ix.choose(atom.condition, then.get(p, _ZERO), otherwise.get(p, _ZERO)) for p in then | otherwise}
    is_count = _is_clamp(atom) or (atom.low, atom.high) == (0, 1)
    return {_ONE: variable(atom)} if is_count else {variable(atom): _ONE}


def _multiplied(first: _Multiples, second: _Multiples) -> _Multiples:
    found: _Multiples = {}
    for p, a in first.items():
        for q, b in second.items():
            found[p * q] = found.get(p * q, _ZERO) + _by_cases(a, b)
    return found


def _by_cases(a: Index, b: Index) -> Index:
    """`a * b`, with each choice outside the product."""
    total = b * a.constant
    for atom, k in a.terms:
        if isinstance(atom, Choice) and b.terms:
            total += ix.choose(atom.condition, _by_cases(atom.then, b), _by_cases(atom.otherwise, b)) * k
        elif b.terms and any(isinstance(other, Choice) for other in b.parts):
            total += _by_cases(b, variable(atom)) * k
        else:
            total += variable(atom) * b * k
    return total
