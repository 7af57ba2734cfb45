"""Rule *members*: the instances that one instance of a recurrence depends on, within that recurrence.

Proposed, for a root operation: some operations, each with a formula over its counters and the root's. The *members*
are the instances that meet their formula, are needed, and come no later than the root. Shown, for each root:

    closed:  the root is a member, and so is each operand of a member, if it is one of those operations;
    exact:   each other member is an operand of a member, which a proposed function gives;
    tree:    no member is an operand twice.

Users run later than their operands, so members that are exact all lead to the root.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from functools import cache

from refimpl.immutable import immutable
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import FALSE, Formula, Point, Symbol, point_of
from verify.checker.arithmetic.moves import Move, eliminate
from verify.checker.dataflow.flow import Dataflow
from verify.checker.dataflow.targets import Case, Instance, moved, operation_of
from verify.checker.obstacle import Obstacle, insist
from verify.checker.statements.model import Operation


@immutable(eq=False)
class Edge:
    """Operand `slot` of a member `user`, in one of its cases. All is spelled in the user's member symbols."""

    user: Operation
    slot: int
    case: Case

    @property
    def child(self) -> Instance:
        assert isinstance(self.case.target, Instance)
        return self.case.target


def member_symbols(operation: Operation) -> tuple[Symbol, ...]:
    return tuple(counter.copy("member") for counter in operation.statement.counters)


def member(operation: Operation) -> Instance:
    return Instance(operation, point_of(member_symbols(operation)))


def membership(root: Operation, operation: Operation, formula: Formula) -> Formula:
    late = logic.lexically_before(Instance(root, root.statement.point).moment, member(operation).moment)
    return logic.both(formula, member(operation).move(operation.needed), logic.negate(late))


def edges(flow: Dataflow, operations: Iterable[Operation]) -> list[Edge]:
    return [
        Edge(operation, slot, case)
        for operation in operations
        for slot, operand in enumerate(operation.operands)
        for case in flow.cases_at(operand, member(operation).move)
    ]


class Recurrence:
    """Its members are closed. `prove_exact` and `prove_tree` show the rest."""

    def __init__(self, flow: Dataflow, root: Operation, name: str, proposal: dict[str, str]) -> None:
        self.checker, self.root, self.name = flow.checker, root, name
        operations = [other for other in flow.graph.cycle(root) if other.name in proposal]
        insist(root in operations and len(operations) == len(proposal), f"the members of {name} are no recurrence")
        parse = {op: self.checker.parser(root.statement.counters, member_symbols(op)).formula for op in operations}
        formulas = {op: parse[op](proposal[op.name]) for op in sorted(operations, key=lambda op: op.name)}
        self.members = {op: membership(root, op, formula) for op, formula in formulas.items()}
        found = edges(flow, formulas)
        self.inner = [edge for edge in found if operation_of(edge.case.target) in formulas]
        self.exits = [edge for edge in found if operation_of(edge.case.target) not in formulas]
        self.prove_exact, self.prove_tree = cache(self._prove_exact), cache(self._prove_tree)
        # An operand is needed and earlier than its user, so only the formulas are left to show.
        arrivals = [(logic.both(self.members[edge.user], edge.case.guard), edge.child) for edge in self.inner]
        for where, child in ((logic.both(), Instance(root, root.statement.point)), *arrivals):
            inside = Move(member_symbols(child.operation), child.point)(formulas[child.operation])
            self._rule_out(logic.both(where, logic.negate(inside)), "each operand is a member")

    def _rule_out(self, formula: Formula, claim: str) -> None:
        claim = f"in the recurrence at {self.root.statement}, {claim}"
        if self.checker.solver.example(logic.both(self.root.needed, formula), claim, bare=True) is not None:
            raise Obstacle(f"it was not shown that, {claim}", self.root.statement.position)

    def _reaches(self, edge: Edge, user: Point, child: Point) -> Formula:
        move = Move(member_symbols(edge.user), user)
        arrives = logic.all_equal(move.all(edge.child.point), child)
        return (
            FALSE
            if arrives is FALSE
            else logic.both(arrives, move.meets(self.members[edge.user]), move(edge.case.guard))
        )

    def _prove_exact(self) -> None:
        for operation, members in self.members.items():
            point, parser = member(operation).point, self.checker.parser(member_symbols(operation))
            reached = [logic.all_equal(point, self.root.statement.point)] if operation is self.root else []
            for n, edge in enumerate(self.inner):
                if edge.child.operation is operation:
                    for user in self.checker.proof.needed("users", f"{self.name}/{n}", [[str]], edge):
                        reached.append(self._reaches(edge, parser.point(user, len(member_symbols(edge.user))), point))
            self._rule_out(logic.both(members, logic.negate(logic.any_of(reached))), "every member is used")

    def _prove_tree(self) -> None:
        for first, second in itertools.combinations_with_replacement(self.inner, 2):
            if first.child.operation is second.child.operation:
                other = point_of(counter.copy("user") for counter in second.user.statement.counters)
                twice = logic.both(
                    self.members[first.user], first.case.guard, self._reaches(second, other, first.child.point)
                )
                same = logic.all_equal(member(first.user).point, other) if first is second else FALSE
                self._rule_out(logic.both(twice, logic.negate(same)), "no member is used twice")

    def exits_at(self, root: Instance, tag: str) -> Iterator[tuple[tuple[Symbol, ...], Instance, int, Case]]:
        """For each operand that leaves the recurrence: new symbols for its user, that user, its slot and its case."""
        for edge in self.exits:
            symbols = member_symbols(edge.user)
            left, point, guard = eliminate(symbols, logic.both(self.members[edge.user], edge.case.guard))
            own = tuple(symbol.copy(tag) for symbol in left)
            move = Move((*self.root.statement.counters, *left), (*root.point, *point_of(own)))
            if guard is not FALSE:
                target = moved(moved(edge.case.target, Move(symbols, point)), move)
                yield own, Instance(edge.user, move.all(point)), edge.slot, Case(move(guard), target)


class Recurrences:
    """Those of one side, each checked once."""

    def __init__(self, flow: Dataflow) -> None:
        self.flow = flow
        self._known: dict[str, Recurrence | None] = {}

    def of(self, root: Operation, kind: str) -> Recurrence | None:
        """`kind` tells apart the recurrences that one root may have for different purposes."""
        if (name := f"{root.name} {kind}") not in self._known:
            proposal = self.flow.checker.proof.optional("members", name, {str: str}, self.flow, root, kind)
            self._known[name] = None if proposal is None else Recurrence(self.flow, root, name, proposal)
        return self._known[name]
