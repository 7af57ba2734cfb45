"""An instance as an expression tree, with one variant for each way that its operands can be supplied."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from enum import StrEnum
from typing import TypeAlias

from refimpl.immutable import immutable
from refimpl.ir import Buffer, DType, Op
from refimpl.ir.operators import CASTS
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import TRUE, Formula, Point
from verify.checker.dataflow.flow import Dataflow
from verify.checker.dataflow.targets import Case, Instance, Target, identity, position_of
from verify.checker.obstacle import Obstacle, insist
from verify.checker.statements.model import Counted, Entry, Input, Literal, Operation, Read, Value
from verify.checker.terms.term import Term, Terms

_MOST_VARIANTS = 100
_MOST_OPERATIONS = 3_000
_COST_OF_UNROLLING = 30


class Depth(StrEnum):
    """How much of the dataflow below an instance is opened."""

    READS = "reads"  # its own statement, with each read that has several cases as one tip
    STATEMENT = "statement"  # its own statement
    TESTS = "tests"  # also the conditions of its selects, which a branch on data keeps in a statement of their own
    EPILOGUE = "epilogue"  # also what is on no cycle, down to the last steps of a sum, which may be peeled off
    ACYCLIC = "acyclic"  # also all that is on no cycle
    LOOK_UPS = "look-ups"  # also look-ups in an input of integers, as an unknown function of the position
    UNROLLED = "unrolled"  # recurrences instead, which must then be short
    WHOLE = "whole"  # both of those


_WITH_LOOK_UPS, _WITH_RECURRENCES = (Depth.LOOK_UPS, Depth.WHOLE), (Depth.UNROLLED, Depth.WHOLE)


Tree: TypeAlias = tuple[Operation | Target, ...]  # each operation, followed by its operands. The targets are its *tips*


@immutable(eq=False)
class Variant:
    guard: Formula
    tree: Tree


def tips(*trees: Tree) -> list[Target]:
    """Each distinct one, once."""
    return list({identity(item): item for tree in trees for item in tree if not isinstance(item, Operation)}.values())


def expand(flow: Dataflow, root: Target, context: Formula, depth: Depth) -> list[Variant]:
    """The variants partition `context`. The root is opened unless it is a leaf or a look-up."""
    found, budget = list[Variant](), _MOST_OPERATIONS
    # A guard, the tree so far, and the operands still to come, each with its cases and its user.
    stack: list[tuple[Formula, Tree, list[tuple[list[Case], Instance | None]]]] = [
        (TRUE, (), [([Case(TRUE, root)], None)])
    ]
    while stack:
        guard, tree, to_come = stack.pop()
        if not to_come:
            found.append(Variant(guard, tree))
            continue
        (cases, user), rest = to_come[0], to_come[1:]
        for case in reversed(cases):
            target, there = case.target, logic.both(guard, case.guard)
            if there is not guard and flow.solver.never(logic.both(context, there), "two cases exclude each other"):
                continue
            if isinstance(target, Instance) and (cost := _cost_of_opening(flow, target, user, depth)):
                budget -= cost
                operands = [(_cases_of(flow, operand, target, depth), target) for operand in target.operation.operands]
                stack.append((there, (*tree, target.operation), [*operands, *rest]))
            else:
                stack.append((there, (*tree, target), rest))
        if budget < 0 or len(found) > _MOST_VARIANTS:
            raise Obstacle("a value has too many cases", position_of(root))
    return found


def _cases_of(flow: Dataflow, operand: Value, user: Instance, depth: Depth) -> list[Case]:
    if depth is Depth.READS and isinstance(operand, Read) and len(flow.cases(operand)) > 1:
        return [Case(TRUE, Instance(flow.copy_of(operand), user.point))]
    return flow.cases_at(operand, user.move)


def _cost_of_opening(flow: Dataflow, target: Instance, user: Instance | None, depth: Depth) -> int:
    if isinstance(operator := target.operation.operator, tuple):
        return int(depth in _WITH_LOOK_UPS and isinstance(operator[1], str) and target.dtype.is_integer)
    if depth is Depth.READS and user and target.operation.operator == "copy":
        return 0
    if depth is Depth.EPILOGUE and user and flow.continues_a_sum(target.operation):
        return 0
    if user is None or (target.operation.statement is user.operation.statement and target.point == user.point):
        return 1
    if depth is Depth.TESTS:
        return int(target.dtype is DType.bool and user.operation.operator == "select")
    if depth in (Depth.READS, Depth.STATEMENT):
        return 0
    return _COST_OF_UNROLLING * (depth in _WITH_RECURRENCES) if flow.graph.cycle(target.operation) else 1


def variants_of(flow: Dataflow, target: Target, context: Formula) -> list[Variant]:
    """With all opened that is on no cycle."""
    opens = isinstance(target, Instance) and not flow.graph.cycle(target.operation)
    return expand(flow, target, context, Depth.ACYCLIC) if opens else [Variant(TRUE, (target,))]


def operate(terms: Terms, operation: Operation, operands: Sequence[Term]) -> Term:
    """Any operation but a look-up in a constant table, or of a float."""
    if isinstance(operation.operator, tuple):
        return terms.look_up(str(operation.operator[1]), operands[0], operation.dtype)
    if isinstance(op := operation.operator, Op):
        return terms.apply(op, *operands, to=operation.dtype if op in CASTS else None)
    return terms.select(*operands) if op == "select" else operands[0]


def spell(tree: Tree, terms: Terms, tip: Callable[[Target], Term]) -> Term:
    stack: list[Term] = []
    for item in reversed([item if isinstance(item, Operation) else tip(item) for item in tree]):
        stack.append(
            operate(terms, item, [stack.pop() for _ in item.operands]) if isinstance(item, Operation) else item
        )
    return stack[0]


class Unknowns:
    """Gives each distinct tip an unknown of its own, bounded where the text bounds it. `targets` is the way back."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.given: dict[Hashable, Term] = {}
        self.targets: dict[Term, Target] = {}
        self.numbers: dict[Term, int] = {}  # for rules that name terms in order
        self._positions: dict[str | None, dict[Point, int]] = {}

    def __call__(self, target: Target) -> Term:
        if (term := self.given.get(identity(target))) is not None:
            return term
        if isinstance(target, Literal):
            return self.terms.constant(target.value, target.dtype)
        if isinstance(target, Counted) and not target.index.terms:
            return self.terms.constant(target.index.constant, target.dtype)
        if isinstance(target, Input):
            term = self.terms.input(target.name, self._position(target), target.dtype)
        else:
            term = self.given[identity(target)] = self.terms.unknown(
                ("", len(self.given)), target.dtype, bounds_of(target)
            )
        self.targets[term] = target
        return term

    def _position(self, element: Input) -> int:
        """Any number that tells the element from the others. Facts need one numbering, and true positions in it."""
        positions, cell = self._numbering(element), element.cell
        if element.name not in self.terms.constrained:
            return positions.setdefault(cell, len(positions))
        is_known = len(cell) == 1 and not cell[0].terms and cell[0].constant >= 0
        return positions.setdefault(cell, cell[0].constant if is_known else -2 - len(positions))

    def _numbering(self, element: Input) -> dict[Point, int]:
        return self._positions.setdefault(None if element.name in self.terms.constrained else element.name, {})

    def unite(self, target: Target, other: Target) -> None:
        """From now on `target` has the value of `other`. Of two inputs, one may be the other's bits."""
        if isinstance(target, Input) and isinstance(other, Input):
            position = self._position(other)
            self._numbering(other)[target.cell] = position
        else:
            insist(target.dtype.numpy == other.dtype.numpy, "two operands have different types")
            self.given[identity(target)] = self(other)


def bounds_of(target: Target) -> tuple[int, int] | None:
    match target:
        case Counted(dtype=dtype, index=index):
            low, high = (
                (max(index.low, dtype.min), min(index.high, dtype.max)) if target.exact else (index.low, index.high)
            )
            return (int(low), int(high)) if dtype.min <= low <= high <= dtype.max else None
        case Entry(table=table) | Instance(operation=Operation(operator=("gather", Buffer() as table))):
            if table.data is not None and table.data.size and table.dtype.is_integer:
                return int(table.data.min()), int(table.data.max())
    return None
