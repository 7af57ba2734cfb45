"""Which laws of products settle a query: pairs `(x, d)` such that the sign of `x` decides how `x * d` compares."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import (
    Choice,
    Comparison,
    Division,
    Floor,
    Formula,
    Index,
    Product,
    forms_below,
    variable,
)
from verify.checker.rules.safe import Condition
from verify.checker.statements.model import Model
from verify.checker.statements.places import Hazard
from verify.search.arithmetic.digits import divided_by_cases
from verify.search.arithmetic.examples import of_sizes_alone
from verify.search.arithmetic.wording import texts_of

Law = tuple[Index, Index]


def as_proposal(laws: Iterable[Law], formula: Formula) -> list[list[str]] | None:
    usable = (law for law in dict.fromkeys(laws) if all(part.symbols <= formula.symbols for part in law))
    return [texts_of(law) for law in usable if not (law[0] * law[1]).is_affine] or None


def for_quotients(formula: Formula) -> Iterator[Law]:
    """Quotients by one divisor keep the order of their dividends, and compare with `k` as those do with `k * d`."""
    below = forms_below(*(part for part in logic.conjuncts(formula) if not part.is_affine))
    floors = [form for form in below if isinstance(form, Floor) and form.divisor.terms]
    for a, b in itertools.combinations(floors, 2):
        if a.divisor is b.divisor:
            yield variable(a) - variable(b), a.divisor
    for index in (form.index for form in below if isinstance(form, Comparison)):
        for floor in (atom for atom in floors if atom in index.parts):
            yield from ((index, floor.divisor), (index + 1, floor.divisor))


def scaled_division(division: Division, scale: Index) -> Iterator[Law]:
    """What defines a quotient and its remainder, multiplied by `scale`."""
    dividend, divisor = division.dividend, division.divisor
    remainder = ix.modulo(dividend, divisor)
    for x in (dividend - ix.floor_divide(dividend, divisor) * divisor - remainder, remainder, divisor - remainder):
        yield x, -scale if scale.high <= 0 else scale


def for_positions(formula: Formula) -> list[list[str]] | None:
    """Two flat positions are one if their rows are, and their columns."""
    laws = []
    for part in logic.conjuncts(formula):
        if isinstance(part, Comparison) and part.relation == "distinct" and not part.is_affine:
            products = (form for form in forms_below(part) if isinstance(form, Product))
            for stride in map(variable, filter(of_sizes_alone, (atom for each in products for atom in each.atoms))):
                rows, columns = divided_by_cases(part.index, stride)
                laws += [(rows, stride)] * (rows.is_affine and columns.is_affine)
    return as_proposal(laws, formula)


def for_a_fault(formula: Formula, model: Model, condition: Condition) -> list[list[str]] | None:
    """A flat position is within its buffer if each subscript of its cell is within its dimension."""
    laws, hazard = [*for_quotients(formula)], condition.cause
    for memory, accesses in model.accesses.items() if isinstance(hazard, Hazard) and hazard.access else ():
        for access in (access for access in accesses if isinstance(hazard, Hazard) and access.name == hazard.access):
            shape = model.dimensions[memory]
            for n in range(1, len(shape)):
                outer = ix.flatten(access.cell[:n], shape[:n])
                stride = _stride_in(access.flat, shape[n])
                laws += [(outer, stride), (outer - ix.product(shape[:n]), stride)]
    return as_proposal(laws, formula)


def _stride_in(flat: Index, extent: Index) -> Index:
    """A position is spelled with the stride that was passed, also where a single row has a length of its own."""
    match extent.parts:
        case (Choice() as choice,) if extent is variable(choice) and choice not in forms_below(flat):
            return choice.otherwise
    return extent
