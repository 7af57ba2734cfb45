"""Rule *integers*: a subscript made of data is reasoned about as indices are, with the facts on its arrays.

Nothing is proposed. An element of an input is an unknown function of its position, and any other value that is not
integer arithmetic is an unknown in the range of its type. Shown, for each operation, or else it wraps:

    its result fits its type, on runs whose unbounded sizes are ordinary. The verdict assumes that of longer ones.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from refimpl.ir import DType, Op
from refimpl.ir.operators import COMPARISONS
from refimpl.walks import Walk, each, finish
from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import FALSE, TRUE, Formula, Index, Symbol, constant, variable
from verify.checker.arithmetic.products import with_factor_laws
from verify.checker.dataflow.expansion import Unknowns, spell, tips, variants_of
from verify.checker.dataflow.flow import Dataflow
from verify.checker.dataflow.targets import Case
from verify.checker.statements.model import Counted, Input, Literal
from verify.checker.statements.operators import comparison, exact, fits, outside, reduced
from verify.checker.statements.translate import ordinary_sizes
from verify.checker.terms.term import Term

_DEEPEST = 40


def same_position(flows: Sequence[Dataflow], context: Formula, cases: Sequence[Sequence[Case]]) -> bool:
    """Whether two look-ups have one subscript, though each side computes it in types of its own."""
    unknowns = Unknowns(flows[0].checker.terms)

    def spellings(flow: Dataflow, own: Sequence[Case]) -> Iterator[tuple[Formula, Index | None]]:
        for case in own:
            for variant in variants_of(flow, case.target, logic.both(context, case.guard)):
                there = logic.both(context, case.guard, variant.guard)
                is_leaf = all(isinstance(tip, Counted | Input | Literal) for tip in tips(variant.tree))
                term = spell(variant.tree, unknowns.terms, unknowns)
                yield there, Integers(flow, unknowns, there).index(term) if is_leaf else None

    claim = "two look-ups have one subscript"
    return all(
        flows[0].solver.never(logic.both(ours, theirs, TRUE if a is None or b is None else logic.differ(a, b)), claim)
        for (ours, a), (theirs, b) in itertools.product(*map(spellings, flows, cases))
    )


@dataclass
class Integers:
    """For terms over `unknowns`, within `context`. Each method may take it that `known` holds too."""

    flow: Dataflow
    unknowns: Unknowns
    context: Formula
    _found: dict[tuple[Term, Formula], Index] = field(default_factory=dict)

    def never(self, formula: Formula, claim: str) -> bool:
        formula = with_factor_laws(logic.both(self.context, formula))
        tries = formula, logic.both(formula, self.flow.checker.problem.representable)
        return any(self.flow.solver.never(each, claim) for each in tries)

    def formula(self, term: Term) -> Formula:
        return finish(self._formula(term, TRUE))

    def index(self, term: Term) -> Index:
        return finish(self._index(term, TRUE))

    def _formula(self, term: Term, known: Formula) -> Walk[Formula]:
        kind, operands = term.kind, term.operands
        if term.is_constant:
            return TRUE if term.data else FALSE
        if kind is Op.NOT:
            return logic.negate((yield self._formula(operands[0], known)))
        if kind in (Op.AND, Op.OR):  # an operand matters only where those before it do not decide
            turn = (lambda formula: formula) if kind is Op.AND else logic.negate
            undecided = TRUE
            for operand in operands:
                undecided = logic.both(undecided, turn((yield self._formula(operand, logic.both(known, undecided)))))
            return turn(undecided)
        if kind == "select":
            test = yield self._formula(operands[0], known)
            arms = []
            for arm, holds in zip(operands[1:], (test, logic.negate(test)), strict=True):
                arms.append(logic.both(holds, (yield self._formula(arm, logic.both(known, holds)))))
            return logic.any_of(arms)
        if isinstance(kind, Op) and kind in (*COMPARISONS, Op.CAST) and operands[0].dtype.is_integer:
            indices: list[Index] = yield each(self._index(operand, known) for operand in operands)
            a, b, *_ = *indices, constant(0)
            return comparison(Op.NE if kind is Op.CAST else kind, a, b)
        return logic.at_least(self._leaf(term), 1)

    def _index(self, term: Term, known: Formula) -> Walk[Index]:
        if (term, known) not in self._found:
            found: Index | None = yield self._operation(term, known)
            if found is None or found.depth > _DEEPEST:
                self._found[term, known] = self._leaf(term)
            else:
                self._found[term, known] = self._fitted(found, term.dtype, known)
        return self._found[term, known]

    def _operation(self, term: Term, known: Formula) -> Walk[Index | None]:
        """The result before it wraps, if it has a form."""
        kind, operands = term.kind, term.operands
        if term.is_constant:
            return constant(int(term.data))
        if term.dtype is DType.bool:
            return ix.choose((yield self._formula(term, known)), constant(1), constant(0))
        if kind == "select":
            test = yield self._formula(operands[0], known)
            places = (logic.both(known, holds) for holds in (test, logic.negate(test)))
            return ix.choose(test, *(yield each(map(self._index, operands[1:], places))))
        if isinstance(target := self.unknowns.targets.get(term), Counted) and not target.exact:
            return target.index
        if not isinstance(kind, Op) or kind is Op.BITCAST or operands[0].dtype.is_float or len(operands) != kind.arity:
            return None
        indices = yield each(self._index(operand, known) for operand in operands)
        return exact(kind, indices, operands[0].dtype, logic.both(self.context, known), self.flow.solver)

    def _leaf(self, term: Term) -> Index:
        target, model = self.unknowns.targets.get(term), self.flow.model
        if isinstance(target, Counted) and target.exact:
            return target.index
        if isinstance(target, Input) and term.kind == "unknown" and not term.data[2]:
            for memory, shape in model.dimensions.items():
                if memory.argument and memory.argument.name == target.name and not memory.buffer.layout:
                    return self.flow.checker.problem.table(target.name)(ix.rejoin(ix.flatten(target.cell, shape)))
        number = self.unknowns.numbers.setdefault(term, len(self.unknowns.numbers))
        return variable(Symbol.of(f"datum{number}", int(term.low), int(term.high)))

    def _fitted(self, value: Index, dtype: DType, known: Formula) -> Index:
        if fits(value, dtype):
            return value
        usual = ordinary_sizes(self.flow.checker.problem, self.context, value.is_affine) if dtype.bits >= 32 else TRUE
        wraps = logic.both(known, outside(value, dtype), usual)
        return value if self.never(wraps, f"a subscript of type {dtype} does not wrap") else reduced(value, dtype)
