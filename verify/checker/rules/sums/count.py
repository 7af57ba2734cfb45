"""Rule *count*: two additions have any one term equally often. Terms may repeat, and in a wrapping sum, cancel.

Proposed: what the rules *flatten* and *points* take, and for a term of AFTER, one of BEFORE to spell it as. Shown:

    such two are the same function of their inputs, by the rule *equal*;
    for each spelling of a term and for arbitrary input cells, the terms with that spelling that read those cells are as
    many on both sides. A wrapping sum is multiplied out first, and the coefficients are totalled;
    a narrower sum that is opened has so few terms, in so small a range, that it does not overflow.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from refimpl.immutable import immutable
from refimpl.ir import DType, Op
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.digits import as_digits
from verify.checker.arithmetic.forms import Formula, Index, Point, Symbol, constant
from verify.checker.checker import Checker
from verify.checker.dataflow.expansion import Unknowns, spell, variants_of
from verify.checker.dataflow.flow import Dataflow
from verify.checker.dataflow.targets import Instance, Target, entries_of, indices_of, position_of
from verify.checker.obstacle import Obstacle, insist
from verify.checker.proof import numbered
from verify.checker.rules.equal import Likeness, commutes, likeness
from verify.checker.rules.finite import reordered_form
from verify.checker.rules.points import Points
from verify.checker.rules.sums.flatten import Family, Flattening
from verify.checker.statements.model import Counted, Entry, Input, Poison
from verify.checker.statements.operators import wrapped
from verify.checker.terms.normal import ReorderedForm
from verify.checker.terms.term import Term, bottom_up, unknowns_in


@immutable
class _Pattern:
    """A value's spelling apart from the cells that it reads. Values that agree in both are equal."""

    spelling: str
    cells: Point = ()


def prove_same_counts(name: str, sums: Sequence[Flattening], dtype: DType) -> None:
    flows = [flattening.recurrences.flow for flattening in sums]
    checker, context = flows[0].checker, sums[0].context
    kinds: dict[str, list[tuple[Family, Formula, Point, Index]]] = {}
    spellings: list[Term] = []
    for side, flattening in reversed(list(enumerate(sums))):
        for n, outer in enumerate(flattening.families):
            for family in _through_widening(f"{name}/narrow{side}.{n}", outer, flattening):
                for guard, pattern, times in _addends(name, flows, side, family, context, dtype, spellings):
                    addend = family, guard, pattern.cells, -times if side else times
                    kinds.setdefault(pattern.spelling, []).append(addend)
    for m, addends in enumerate(kinds.values()):
        axes = list(dict.fromkeys(zip(*(cells for _, _, cells, _ in addends), strict=True)))  # each only once
        anywhere = [as_digits(Symbol.of(f"counted{n}"), _strides(axis)) for n, axis in enumerate(axes)]
        excess = constant(0)
        for n, (family, guard, _, times) in enumerate(addends):
            there = logic.both(guard, logic.all_equal([axis[n] for axis in axes], anywhere))
            excess += Points(checker, context).total(f"{name}/{m}.{n}", family.own, there, times)
        unequal = logic.both(context, logic.differ(excess if dtype.is_float else wrapped(excess, dtype), constant(0)))
        checker.solver.rule_out(unequal, "two sums have each term equally often", addends[0][0].position)


def _strides(subscripts: Sequence[Index]) -> set[int]:
    """In these digits an arbitrary cell gives each counter that leads to it outright."""
    return {abs(k) for index in subscripts for atom, k in index.terms if type(atom) is Symbol}


def _through_widening(name: str, family: Family, outer: Flattening) -> list[Family]:
    """The terms of the narrow sum that `family` widens, if that is opened; or else the family itself."""
    cast, flow = family.target, outer.recurrences.flow
    if not isinstance(cast, Instance) or cast.operation.name not in outer.opened:
        return [family]
    operand, terms = cast.operation.operands[0], flow.checker.terms
    insist(cast.operation.operator is Op.CAST and cast.dtype.is_integer and operand.dtype.is_integer, "no sum widens")
    context, narrow, low, high = logic.both(outer.context, family.guard), operand.dtype, constant(0), constant(0)
    inner, found = Flattening(outer.recurrences, Op.ADD, context, f"{outer.tag}narrow", outer.opened), []
    for n, part in enumerate(inner.run(flow.cases_at(operand, cast.move)).families):
        insist(not part.factors, "a narrow sum is not multiplied out")
        variants = variants_of(flow, part.target, logic.both(context, part.guard))
        values = [spell(variant.tree, terms, Unknowns(terms)) for variant in variants]
        ends = [end * part.weight for value in values for end in (value.low, value.high)]
        count = Points(flow.checker, context).total(f"{name}/{n}", part.own, part.guard, constant(1))
        low, high = low + count * min(ends, default=0), high + count * max(ends, default=0)
        own, guard = (*family.own, *part.own), logic.both(family.guard, part.guard)
        found.append(replace(family, own=own, guard=guard, target=part.target, weight=family.weight * part.weight))
    overflows = logic.both(context, logic.either(logic.less(low, narrow.min), logic.less(narrow.max, high)))
    claim = f"the {narrow} sum that is widened at {cast.operation.statement} does not overflow"
    flow.solver.rule_out(overflows, claim, position_of(cast))
    return found


def _addends(
    name: str,
    flows: Sequence[Dataflow],
    side: int,
    family: Family,
    context: Formula,
    dtype: DType,
    spellings: list[Term],
) -> Iterator[tuple[Formula, _Pattern, Index]]:
    """Where the guard holds, each term of the family adds the pattern so many times. `spellings` are BEFORE's."""
    flow, terms = flows[side], flows[side].checker.terms
    options = [variants_of(flow, part, logic.both(context, family.guard)) for part in (family.target, *family.factors)]
    for chosen in itertools.product(*options):
        guard, leaves = logic.both(family.guard, *(variant.guard for variant in chosen)), _Leaves(terms)
        factors = [spell(variant.tree, terms, leaves) for variant in chosen]
        if dtype.is_float:
            form = reordered_form(flows, leaves, logic.both(context, guard))
            for part in form.addends(factors[0] if family.weight == 1 else terms.apply(Op.NEG, factors[0])):
                yield guard, leaves.pattern(part), constant(1)
            continue
        product = terms.constant(family.weight, dtype)
        for factor in factors:
            product = terms.apply(Op.MUL, product, terms.apply(Op.CAST, factor, to=dtype))
        if side:
            spellings.append(product)
        else:
            product = _respelled(flow.checker, name, product, spellings)
        for monomial, k in flow.checker.exact.polynomials.of(product).items():
            times, rest = constant(k), []
            for factor in monomial:
                leaf = leaves.targets.get(factor)
                if isinstance(leaf, Counted) and (leaf.exact or leaf.dtype.bits >= dtype.bits):
                    times *= leaf.index
                else:
                    rest.append(leaves.pattern(factor))
            yield guard, _joined("product", rest, in_any_order=True), times


def _respelled(checker: Checker, name: str, term: Term, spellings: list[Term]) -> Term:
    """Every term numbers the elements of an input from 0, so two terms over as many elements share their unknowns."""
    own = unknowns_in(term)
    others = [other for other in spellings if unknowns_in(other) <= own and not other.may_be_poison]
    if (number := checker.proof.optional("alike", f"{name}/{term.name}", int, term, others)) is None:
        return term
    other, form = numbered(others, number), ReorderedForm(checker.terms)
    insist(not term.may_be_poison and likeness(checker, term, other, form) is Likeness.EXACT, "two terms are not alike")
    return other


class _Leaves(Unknowns):
    def __call__(self, target: Target) -> Term:
        if isinstance(target, Instance | Poison):
            raise Obstacle("only terms that come straight from the inputs can be counted", position_of(target))
        return super().__call__(target)

    def pattern(self, root: Term) -> _Pattern:
        found: dict[Term, _Pattern] = {}
        inner = bottom_up([root], self.targets.__contains__)
        for term in (*self.targets, *inner):
            if leaf := self.targets.get(term):
                source = leaf.name if isinstance(leaf, Input) else isinstance(leaf, Entry) and entries_of(leaf.table)
                found[term] = _Pattern(f"leaf {term.dtype} {source!r}", indices_of(leaf))
            else:
                insist(term.operands or term.is_constant, "a term of a sum is poison")
                parts = [found[operand] for operand in term.operands]
                found[term] = _joined(f"{term.kind} {term.dtype} {term.data!r}", parts, commutes(term, reordered=False))
        return found[root]


def _joined(label: str, parts: list[_Pattern], in_any_order: bool) -> _Pattern:
    parts = sorted(parts, key=lambda part: part.spelling) if in_any_order else parts
    cells = tuple(index for part in parts for index in part.cells)
    return _Pattern(f"{label}({', '.join(part.spelling for part in parts)})", cells)
