"""Rule *match*: a tree of selects gives the index of its best candidate, as an argmax does.

A *candidate* is a value with an index. A *match* is a select between two indices. Each is a candidate's, or the result
of an earlier match, which then stands for its winner.

Proposed: an order on candidates, and for each match an operation whose two operands are the values at stake. Shown:

    for any values that are not NaN, the match picks the better of the two, or one that is as good;
    where an index comes from an earlier match, its value equals that of the winner there.

A match need not compare the indices, if all the candidates behind one operand come before those behind the other.
An index that is an input, as in an argmax that goes on from an earlier one, comes before all others whatever it holds.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from refimpl.immutable import immutable
from refimpl.ir import DType, Op
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import TRUE, Formula, Index, Symbol, constant, variable
from verify.checker.dataflow.expansion import Unknowns, operate
from verify.checker.dataflow.graph import Graph
from verify.checker.dataflow.targets import Case, Instance, Target, operation_of
from verify.checker.obstacle import Obstacle, insist
from verify.checker.rules.members import Recurrences
from verify.checker.statements.model import Counted, Input, Literal, Operation, Value, values_within
from verify.checker.statements.operators import outside
from verify.checker.terms.queries import Query
from verify.checker.terms.term import Term

PROPOSAL = {str: {"values": str, "crossed": bool}}

_MOST_STEPS = 20_000  # of all the walks in one contest


@immutable
class Order:
    """All candidates but the constants are finite, so the worst infinity stands for no candidate at all."""

    greatest: bool
    first: bool

    def absent(self, dtype: DType) -> float | None:
        return (-math.inf if self.greatest else math.inf) if dtype.is_float else None

    def is_absent(self, value: Target) -> bool:
        return isinstance(value, Literal) and value.value == self.absent(value.dtype)


@immutable(eq=False)
class Candidate:
    """One for each point of the `own` symbols that meets `guard`. Its `rank` is its index, unless that is `given`."""

    own: tuple[Symbol, ...]
    guard: Formula
    value: Target
    rank: Index
    given: Input | None = None


class Matches:
    """Those of one side. Making it proves them all."""

    def __init__(self, recurrences: Recurrences, order: Order, proposal: dict[str, Any]) -> None:
        self.recurrences, self.flow, self.order, self._steps = recurrences, recurrences.flow, order, 0
        self.solver, self.terms = self.flow.solver, self.flow.checker.terms
        roots = (root for statement in self.flow.model.statements for root in statement.roots)
        self.named = {value.name: value for value in values_within(roots) if isinstance(value, Operation)}
        self.values: dict[Operation, tuple[Value, ...]] = {}
        for name, entry in proposal.items():
            insist(name in self.named and entry["values"] in self.named, "a match names no operation")
            match, pair = self.named[name], self.named[entry["values"]]
            is_select = match.operator == "select" and match.dtype.is_integer
            insist(is_select and len(pair.operands) == 2, "a match is no select between two candidates")
            insist(pair.operands[0].dtype is pair.operands[1].dtype, "two operands have different types")
            self._require_beside(match, pair)
            self.values[match] = pair.operands[:: -1 if entry["crossed"] else 1]
        self._winners: dict[tuple[Operation, Operation], None] = {}
        self._conditions = Graph(lambda user: (o for o in self.flow.operations_below(user) if o.dtype is DType.bool))
        earlier = []
        for match, values in self.values.items():
            for operands in zip(match.operands[1:], values, strict=True):
                for index, value in itertools.product(*map(self.flow.cases, operands)):
                    where = logic.both(match.needed, index.guard, value.guard)
                    if isinstance(index.target, Instance) and self._occurs(where):
                        earlier.append((index.target, value.target, where))
        self._kept = {operation_of(value) for _, value, _ in earlier}
        for entry in earlier:
            self.prove_winner(*entry)
        for match in self.values:
            self._prove_best(match)

    def _require_beside(self, match: Operation, other: Operation) -> None:
        insist(other.statement.counters == match.statement.counters, "a match and its values are in different loops")
        self.solver.rule_out(logic.both(match.needed, logic.negate(other.needed)), "a match's values are computed")

    def require_earlier_values(self, also_than_kept: bool) -> None:
        """The rule *step* may take two values to be equal only if they come before what it concludes from that."""
        for match, user in (*zip(self.values, self.values, strict=True), *(self._winners if also_than_kept else ())):
            for case in (case for value in self.values[match] for case in self.flow.cases(value)):
                if isinstance(case.target, Instance):
                    early = logic.lexically_before(case.target.moment, Instance(user, user.statement.point).moment)
                    late = logic.both(match.needed, case.guard, logic.negate(early))
                    self.solver.rule_out(late, "a match follows its values")

    def _count_step(self) -> None:
        self._steps += 1
        insist(self._steps < _MOST_STEPS, "an argmax has too many cases")

    def _occurs(self, formula: Formula) -> bool:
        self._count_step()
        return not self.solver.never(formula, "a case of an argmax does not occur")

    def prove_winner(self, match: Instance, value: Target, where: Formula) -> None:
        """That `value` equals the value which wins `match`."""
        if not (isinstance(value, Instance) and match.operation in self.values):
            raise Obstacle("the index and the value of a candidate are not chosen together")
        self._require_beside(match.operation, kept := value.operation)
        insist(not isinstance(kept.operator, tuple), "the value that is kept is a look-up")
        insist(kept.dtype is self.values[match.operation][0].dtype, "two operands have different types")
        together = logic.both(logic.all_equal(match.point, value.point), match.move(match.operation.needed))
        self.solver.rule_out(logic.both(where, logic.negate(together)), "an index and its value come from one match")
        if (match.operation, kept) in self._winners:
            return
        for _, (picks, a, b, *operands) in self._variants(match.operation, kept.operands):
            differs = self.terms.apply(Op.NE, operate(self.terms, kept, operands), self.terms.select(picks, a, b))
            self._rule_out([differs], (a, b), match.operation, "the value that is kept is the winner's")
        self._winners[match.operation, kept] = None

    def _prove_best(self, match: Operation) -> None:
        terms, order, known = self.terms, self.order, None
        for _, (picks, a, b, i, j) in self._variants(match, match.operands[1:]):
            won, lost = terms.select(picks, a, b), terms.select(picks, b, a)
            absent = order.absent(a.dtype)
            real = [terms.apply(Op.NE, v, terms.constant(absent, a.dtype)) for v in (a, b) if absent is not None]
            worse = terms.apply(Op.LT if order.greatest else Op.GT, won, lost)
            self._rule_out([worse], (a, b), match, "the better value wins")
            relations, has_given = known = known or self._known_order(match)
            if has_given:  # then the indices say nothing of the ranks
                i, j = (terms.unknown(("a rank", slot), DType.int8, None) for slot in (0, 1))
            late = terms.apply(Op.GT if order.first else Op.LT, terms.select(picks, i, j), terms.select(picks, j, i))
            tie = [terms.apply(Op.EQ, a, b), *real, *(terms.apply(op, i, j) for op in relations), late]
            self._rule_out(tie, (a, b), match, "a tie goes to the right index")

    def _known_order(self, match: Operation) -> tuple[list[Op], bool]:
        """How the first rank compares with the second, whichever candidates they are of; and whether any is given."""
        here = Instance(match, match.statement.point)
        firsts, seconds = (
            [c for c in self._behind(here, match.needed, f"o{slot}", (slot,)) if not self.order.is_absent(c.value)]
            for slot in (0, 1)
        )
        pairs = [(logic.both(a.guard, b.guard), a.rank - b.rank) for a in firsts for b in seconds]
        relations = [
            op
            for op, sign in ((Op.LE, 1), (Op.GE, -1))
            if all(self.solver.never(logic.both(guard, logic.less(0, gap * sign))) for guard, gap in pairs)
        ]
        return relations, any(each.given for each in (*firsts, *seconds))

    def _variants(self, match: Operation, more: Sequence[Value]) -> Iterator[tuple[Formula, list[Term]]]:
        """The terms of a match's condition, of its two values, and of `more`."""
        values = (match.operands[0], *self.values[match], *more)
        return self._spelled([*map(self.flow.cases, values)], match.needed, Unknowns(self.terms))

    def _spelled(
        self, operands: Sequence[Sequence[Case]], context: Formula, tip: Callable[[Target], Term]
    ) -> Iterator[tuple[Formula, list[Term]]]:
        if not operands:
            yield context, []
            return
        for case in operands[0]:
            if case.guard is TRUE or self._occurs(logic.both(context, case.guard)):
                for guard, term in self._opened(case.target, logic.both(context, case.guard), tip):
                    yield from ((there, [term, *rest]) for there, rest in self._spelled(operands[1:], guard, tip))

    def _opened(self, target: Target, context: Formula, tip: Callable[[Target], Term]) -> list[tuple[Formula, Term]]:
        """As far as conditions go, and values that are computed anew wherever they are used."""
        self._count_step()
        if not (isinstance(target, Instance) and self._is_opened(operation := target.operation)):
            return [(context, tip(target))]
        operands = [self.flow.cases_at(operand, target.move) for operand in operation.operands]
        return [
            (guard, operate(self.terms, operation, terms)) for guard, terms in self._spelled(operands, context, tip)
        ]

    def _is_opened(self, operation: Operation) -> bool:
        if isinstance(operation.operator, tuple):
            return False
        if operation.dtype is DType.bool:
            return not self._conditions.cycle(operation)
        return not (self.flow.graph.cycle(operation) or operation in self.values or operation in self._kept)

    def _rule_out(self, conditions: Sequence[Term], values: Sequence[Term], match: Operation, claim: str) -> None:
        query, numbers = Query(values.__contains__), (self.terms.apply(Op.EQ, value, value) for value in values)
        assertion = f"(and {' '.join(query.name(term) for term in (*conditions, *numbers))})"
        if query.ask(assertion, self.solver, claim := f"at {match.statement}, {claim}", ()) is not None:
            raise Obstacle(f"it was not shown that, {claim}", match.statement.position)

    def candidates(self, root: Instance, context: Formula, tag: str) -> list[Candidate]:
        insist(root.operation in self.values and not self.flow.may_be_poison(root), "an argmax may be poison")
        return self._behind(root, context, tag, (0, 1))

    def _behind(self, root: Instance, context: Formula, tag: str, slots: Sequence[int]) -> list[Candidate]:
        """By the rule *members*, where the matches are a recurrence. Each guard includes `context`."""
        found: list[Candidate] = []
        stack: list[tuple[tuple[Symbol, ...], Instance, int, Case]] = [*self._operands(root, (), context, slots)]
        while stack:
            own, user, slot, case = stack.pop()
            if not self._occurs(case.guard):
                continue
            insist(case.target.dtype is root.dtype, "two operands have different types")
            if not isinstance(match := case.target, Instance):
                for value in self.flow.cases_at(self.values[user.operation][slot], user.move):
                    if self._occurs(guard := logic.both(case.guard, value.guard)):
                        given = match if isinstance(match, Input) else None
                        rank = constant(match.dtype.min - 1) if given else self.number(match, guard)
                        found.append(Candidate(own, guard, value.target, rank, given))
            elif recurrence := self.recurrences.of(match.operation, "matches"):
                insist(recurrence.members.keys() <= self.values.keys(), "an index is computed from data")
                recurrence.prove_exact()
                for more, member, place, leaving in recurrence.exits_at(match, f"{tag}_{len(own)}"):
                    there = Case(logic.both(case.guard, leaving.guard), leaving.target)
                    stack += [((*own, *more), member, place - 1, there)] * (place > 0)
            else:
                insist(match.operation in self.values, "an index is computed from data")
                stack += self._operands(match, own, case.guard, (0, 1))
        return found

    def _operands(
        self, match: Instance, own: tuple[Symbol, ...], where: Formula, slots: Sequence[int]
    ) -> Iterator[tuple[tuple[Symbol, ...], Instance, int, Case]]:
        for slot in slots:
            for case in self.flow.cases_at(match.operation.operands[1 + slot], match.move):
                yield own, match, slot, Case(logic.both(where, case.guard), case.target)

    def number(self, index: Target, where: Formula) -> Index:
        if isinstance(index, Literal):
            return constant(int(index.value))
        if not isinstance(index, Counted):
            raise Obstacle("the index of a candidate is data")
        if not index.exact:
            sizes = self.flow.checker.problem.sizes.items()
            fit = (logic.at_least(var.dtype.max, variable(size)) for var, size in sizes)
            self.solver.rule_out(logic.both(where, *fit, outside(index.index, index.dtype)), "an index does not wrap")
        return index.index
