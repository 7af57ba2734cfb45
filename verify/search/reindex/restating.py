"""Simpler spellings for parts of indices and conditions, for the rule *restate*."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import (
    TRUE,
    Atom,
    Choice,
    Comparison,
    Division,
    Floor,
    Form,
    Formula,
    Index,
    Junction,
    Least,
    Mod,
    Product,
    Symbol,
    constant,
    forms_below,
    variable,
)
from verify.checker.arithmetic.products import linearised, sign_law
from verify.checker.obstacle import Obstacle
from verify.checker.solver import Solver
from verify.checker.statements.model import Branch, Counted, Entry, Model, values_within
from verify.search.arithmetic.digits import (
    divide,
    natural_split,
    nested_quotient,
    rejoined_digit,
    split_in_a_ring,
    split_with_carry,
    with_plain_sizes,
)
from verify.search.arithmetic.examples import affine_part, compound_atoms, is_linear, of_sizes_alone
from verify.search.arithmetic.staircases import in_quotients, with_joined_quotients
from verify.search.arithmetic.wording import text_of
from verify.search.reindex import signs
from verify.search.reindex.draft import Draft

_MOST_PARTS = 32


def restated(
    draft: Draft, radices: Sequence[Index] = (), is_length: Callable[[Atom], bool] | None = None, flat: bool = False
) -> Draft:
    """The draft itself, if nothing in it gets simpler."""
    restating = _Restating(draft.checker.solver, radices, is_length, flat)
    if not (radices or is_length or flat or any(map(_may_simplify, forms_below(*forms_of(draft.model))))):
        return draft
    changed = draft.then("restate", {}, restate=restating.propose, signs=restating.signs)
    return changed if restating.changed else draft


def with_plain_strides(draft: Draft) -> Draft:
    """With one spelling for each rounded size that is a factor of a product, or is what a guarded loop leaves."""
    solver, forms = draft.checker.solver, forms_below(*forms_of(draft.model))
    rounded = {f for form in forms if isinstance(form, Product) for f in form.atoms if is_compound_size(f)}
    tests = {atom.condition for atom in rounded if isinstance(atom, Choice)}

    @cache
    def respelled(atom: Atom) -> Index | None:
        """A choice goes by its test, since its arms may have been respelled already."""
        is_factor = atom.condition in tests if isinstance(atom, Choice) else atom in rounded
        is_count = isinstance(atom, Choice) and of_sizes_alone(atom) and len(atom.symbols) == 1
        new = in_quotients(atom, solver.facts) if is_factor or is_count else None
        if (
            new is None
            or new is variable(atom)
            or not (is_factor or (new.depth < atom.depth - 1 and len(new.terms) == 1))
        ):
            return None
        return new if solver.never(logic.differ(variable(atom), new)) else None

    def propose(old: Index | Formula, _: Formula) -> str | None:
        if not isinstance(old, Index):
            return None
        atom = next((atom for atom, _ in old.terms if old is variable(atom)), None)
        new = (atom and respelled(atom)) or with_joined_quotients(old, solver.facts)
        return None if new is old else text_of(new)

    with suppress(Obstacle):
        if len(rounded) > 1 or any(map(respelled, (*rounded, *(f for f in forms if isinstance(f, Choice))))):
            changed = draft.then("restate", {}, restate=propose)
            return changed if "restate" in changed.proposals else draft
    return draft


def is_compound_size(atom: Atom) -> bool:
    return of_sizes_alone(atom) and not isinstance(atom, Symbol)


def forms_of(model: Model) -> Iterator[Form]:
    for statement in model.statements:
        for access in statement.accesses:
            yield from (access.place.domain, access.flat, *access.cell)
        for value in values_within(statement.roots):
            if isinstance(value, Branch | Counted | Entry):
                yield value.condition if isinstance(value, Branch) else value.index


def _may_simplify(form: Form) -> bool:
    match form:
        case Choice():
            return bool(compound_atoms([form.then, form.otherwise])) or of_sizes_alone(form) or not form.is_affine
        case Product():
            return any(isinstance(factor, Mod) and of_sizes_alone(factor) for factor in form.atoms)
        case Least():
            return form.a.symbols == form.b.symbols and bool(compound_atoms([form.a - form.b]))
    return isinstance(form, Division | Comparison) and not form.is_affine


def _weight(index: Index) -> int:
    return sum(not form.is_affine for form in forms_below(index))


@dataclass
class _Restating:
    """`radices` are those of the loops that were split. A size that `is_length` is that of a few equal parts.

    With `flat`, the digits of a number get one spelling, whichever end they were taken from.
    """

    solver: Solver
    radices: Sequence[Index]
    is_length: Callable[[Atom], bool] | None
    flat: bool
    changed: bool = False
    laws: list[signs.Law] = field(default_factory=list)

    def signs(self, formula: Formula) -> list[list[str]] | None:
        return signs.as_proposal(self.laws, formula)

    def propose(self, old: Index | Formula, given: Formula) -> str | None:
        self.laws, new = [], old
        with suppress(Obstacle):
            new = self._index(old, given) if isinstance(old, Index) else self._formula(old, given)
            if new is not old and self._never(logic.both(given, logic.differ(old, new)), nonlinear=True):
                self.changed = True
                return text_of(new)
        return None

    def _never(self, formula: Formula, nonlinear: bool = False) -> bool:
        if not formula.is_affine:
            formula = logic.both(formula, *(sign_law(*law) for law in dict.fromkeys(self.laws)))
        return self.solver.never(formula if nonlinear else linearised(logic.both(self.solver.facts, formula)))

    def _index(self, index: Index, given: Formula) -> Index:
        while not index.is_affine and (found := rejoined_digit(index)):
            index, digit, scale = found
            self.laws += signs.scaled_division(digit, scale)
            self._nested(digit, scale)
        if not index.is_affine and _weight(plain := with_plain_sizes(index, self.solver.facts)) < _weight(index):
            return plain
        match index.parts:
            case (atom,) if isinstance(atom, Atom) and index is variable(atom):
                return self._atom(atom, affine_part(given)) or index
        return index

    def _atom(self, atom: Atom, given: Formula) -> Index | None:
        match atom:
            case Choice() if _may_simplify(atom):  # macros such as `floord` choose between two spellings of one value
                # A stride must keep one spelling everywhere.
                return self._one_of(
                    (atom.otherwise, atom.then), variable(atom), TRUE if of_sizes_alone(atom) else given
                )
            case Least() if _may_simplify(atom):  # ranges alone do not show that `n // 2 * 2` is at most `n`
                return self._one_of((atom.a, atom.b), variable(atom), TRUE)
            case Division() if atom.divisor.terms:
                return self._divided(atom, given)
            case Product() if self.is_length:
                return self._by_parts(atom, self.is_length)
        return None

    def _one_of(self, options: Sequence[Index], index: Index, given: Formula) -> Index | None:
        differences = ((option, logic.both(given, logic.differ(index, option))) for option in options)
        return next((option for option, f in differences if self._never(f)), None)

    def _divided(self, division: Division, given: Formula) -> Index | None:
        a, d, remainder = division.dividend, division.divisor, isinstance(division, Mod)
        ways = (natural_split, split_with_carry, *[split_in_a_ring] * (not of_sizes_alone(a) and of_sizes_alone(d)))
        if split := next(filter(None, (way(a, d, given, self.solver) for way in ways)), None):
            near = (split[0], *(divide(a, d) + carry for carry in (-1, 0, 1) if compound_atoms(split[:1])))
            self.laws += [(ix.floor_divide(a, d) - quotient, d) for quotient in near]
            return split[remainder]
        inner = a.parts[0] if self.flat and a.parts else None
        if isinstance(inner, Floor) and a is variable(inner) and not remainder:
            self._nested(division, constant(1))
            return nested_quotient(a, d)
        if isinstance(inner, Mod) and a is variable(inner) and (spare := divide(inner.divisor, d)) * d is inner.divisor:
            whole = ix.floor_divide(inner.dividend, d)
            outer = ix.floor_divide(inner.dividend, inner.divisor)
            self._nested(Mod.of(whole, spare), constant(1))
            self.laws += [
                (ix.floor_divide(a, d) - whole + spare * outer, d),
                (ix.floor_divide(whole, spare) - outer, spare),
            ]
            return ix.modulo(inner.dividend, d) if remainder else ix.modulo(whole, spare)
        return None

    def _nested(self, division: Division, scale: Index) -> None:
        """The laws by which `e // a // b` is `e // (a * b)`, in a term with this scale."""
        a, b = division.dividend, division.divisor
        if a.parts and isinstance(inner := a.parts[0], Floor) and a is variable(inner):
            gap = ix.floor_divide(a, b) - nested_quotient(a, b)
            self.laws += [*signs.scaled_division(division, inner.divisor), (gap, inner.divisor * b), (gap, scale * b)]

    def _by_parts(self, product: Product, is_length: Callable[[Atom], bool]) -> Index | None:
        """For a size cut into a few parts, as in `part * ((n + 3) // 4)`: each part is a case of its own."""
        rest = list(product.atoms)
        counter = next((f for f in rest if isinstance(f, Symbol) and f.high - f.low < _MOST_PARTS), None)
        length = next((f for f in rest if f is not counter and is_length(f)), None)
        if counter is None or length is None:
            return None
        rest.remove(counter)
        rest.remove(length)
        parts, others = range(int(counter.low), int(counter.high) + 1), ix.product(map(variable, rest))
        start = variable(length) * parts[-1]
        for part in reversed(parts[:-1]):
            start = ix.choose(logic.equal(variable(counter), part), variable(length) * part, start)
        self.laws += [(variable(counter) - part, variable(length) * others) for part in parts]
        self.laws += [(start - variable(length) * part, others) for part in parts]
        return start * others

    def _formula(self, formula: Formula, given: Formula) -> Formula:
        if not isinstance(formula, Comparison):
            return formula
        if formula.is_affine:  # where `n * m` is taken for a size of its own, `m >= 1` would not be seen to follow
            may_follow = self.flat and of_sizes_alone(formula) and not given.is_affine
            return TRUE if may_follow and self._never(logic.both(given, logic.negate(formula)), True) else formula
        for spelling in dict.fromkeys((self._multiplied_out(formula) if self.radices else formula, formula)):
            simpler = self._by_digits(spelling, affine_part(given))
            if simpler.is_affine or (simpler is not spelling and is_linear(simpler)):
                return simpler
        for atom in (atom for atom in formula.index.parts if isinstance(atom, Mod)):
            simpler = (
                logic.at_least(atom.divisor, 1) if formula is logic.less(variable(atom), atom.divisor) else simpler
            )
        # A guard often says again, and in affine terms, what the bound of a fused loop said.
        self.laws = [*signs.for_quotients(logic.negate(formula)), *signs.for_quotients(logic.negate(simpler))]
        if self._never(logic.both(given, logic.negate(formula))):
            return TRUE
        return self._multiplied_out(formula) if self.flat else formula

    def _by_digits(self, formula: Formula, given: Formula) -> Formula:
        """With `high * radix + digit >= 0` spelled `high >= 0` where it can be."""
        if isinstance(formula, Junction):
            return (logic.all_of if formula.every else logic.any_of)(
                [self._by_digits(m, given) for m in formula.members]
            )
        for radix in self.radices if isinstance(formula, Comparison) and not formula.is_affine else ():
            assert isinstance(formula, Comparison)
            if (split := natural_split(formula.index, radix, given, self.solver)) and split[0].terms:
                self.laws.append((split[0], radix))
                same = logic.both(logic.equal(split[0], 0), logic.equal(split[1], 0))
                simpler = {">=": logic.at_least(split[0], 0), "=": same, "distinct": logic.negate(same)}
                return self._by_digits(simpler[formula.relation], given)
        return formula

    def _multiplied_out(self, formula: Comparison) -> Formula:
        """`f // m < n` is `f < n * m`."""
        for atom, k in formula.index.terms if formula.relation == ">=" else ():
            rest = formula.index - variable(atom) * k
            if (
                isinstance(atom, Floor)
                and (atom.divisor.terms or not self.flat)
                and abs(k) == 1
                and of_sizes_alone(rest)
            ):
                if k > 0:
                    return logic.at_least(atom.dividend, -rest * atom.divisor)
                return logic.less(atom.dividend, (rest + 1) * atom.divisor)
        return formula
