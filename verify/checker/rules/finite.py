"""Rule *finite*: a float is finite on ordinary inputs, so that its product with 0 may drop out of a reordered sum.

Only the elements that BEFORE reads are ordinary; the others may hold anything, NaN included. Proposed, for an argument:
reads of it in BEFORE, each with its counters as a function of the cell. Shown, for an element:

    at those counters, one of the reads is needed, has that cell, and has no last writer.

A value that is not expanded must come from tensors that BEFORE reads whole, and have a bound that fits its type.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from refimpl.ir import Op
from refimpl.ir.operators import ORDERINGS
from refimpl.walks import Walk, each, finish
from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import Formula, Point, Symbol, point_of
from verify.checker.arithmetic.moves import Move
from verify.checker.dataflow.expansion import Unknowns
from verify.checker.dataflow.flow import Dataflow, through_layout
from verify.checker.dataflow.outputs import input_dimensions
from verify.checker.dataflow.targets import Instance, Target, operation_of
from verify.checker.obstacle import insist
from verify.checker.statements.model import Entry, Input, Literal, Memory, Operation, Read, Value, values_within
from verify.checker.statements.translate import of_sizes
from verify.checker.terms.finite import is_finite, magnitude, ordinary
from verify.checker.terms.normal import ReorderedForm

_ADDING = (Op.ADD, Op.SUB, Op.FMA)
_MOVING = (Op.NEG, Op.ABS, Op.CAST, *ORDERINGS, "select", "copy")


def reordered_form(flows: Sequence[Dataflow], unknowns: Unknowns, context: Formula) -> ReorderedForm:
    """For terms over these unknowns, within `context`. `flows` is AFTER's, then BEFORE's."""
    known = _Magnitudes(flows, context)
    return ReorderedForm(unknowns.terms, lambda root: is_finite(root, lambda t: known(unknowns.targets.get(t))))


def cell_symbols(count: int) -> list[Symbol]:
    return [Symbol.of(f"cell{n}") for n in range(count)]


def reads_of(flow: Dataflow, memory: Memory) -> dict[str, Read]:
    values = values_within(statement.value for statement in flow.model.statements if statement.value)
    return {value.access.name: value for value in values if isinstance(value, Read) and value.access.memory is memory}


@dataclass
class _Magnitudes:
    """Bounds on ordinary inputs, or infinity."""

    flows: Sequence[Dataflow]
    context: Formula
    _known: dict[Operation, float] = field(default_factory=dict)

    def __call__(self, target: Target | None) -> float:
        if not isinstance(target, Instance):
            return self._of_leaf(target, whole=False)
        flow = next(flow for flow in self.flows if target.operation.statement in flow.model.statements)
        return finish(self._of(target.operation, flow))

    def _of(self, operation: Operation, flow: Dataflow) -> Walk[float]:
        """In any instance. A recurrence has one bound, from what enters it."""
        if operation not in self._known:
            cycle, size = flow.graph.cycle(operation), 0.0
            members = [member for member in cycle or (operation,) if member.dtype.is_float]
            for member in members:
                operands = yield each(self._entering(operand, flow, cycle) for operand in member.operands)
                size = max(size, magnitude(member.operator, operands) if _stays_finite(member, flow) else math.inf)
            if cycle and any(member.operator in _ADDING for member in members):
                size *= 2 ** (max(member.dtype.precision for member in members) + 1)  # where a float sum stalls
            fits = all(size <= member.dtype.largest_finite for member in members)
            self._known |= dict.fromkeys(members, size if fits else math.inf)
        return self._known[operation]

    def _entering(self, operand: Value, flow: Dataflow, cycle: Sequence[Operation]) -> Walk[float]:
        if not operand.dtype.is_float:
            return float(max(-operand.dtype.min, operand.dtype.max))
        size = 0.0
        for target in (case.target for case in flow.cases(operand)):
            if not isinstance(target, Instance):
                size = max(size, self._of_leaf(target, whole=True))
            elif target.operation not in cycle:
                size = max(size, (yield self._of(target.operation, flow)))
        return size

    def _of_leaf(self, leaf: Target | None, whole: bool) -> float:
        match leaf:
            case Literal():
                return _largest([leaf.value])
            case Entry() if leaf.table.data is not None:
                return _largest(leaf.table.data.ravel().tolist())
            case Input():
                is_read = self._is_read_whole(leaf.name) if whole and leaf.cell else self._is_read(leaf.name, leaf.cell)
                return ordinary(leaf.dtype) if is_read else math.inf
        return math.inf

    def _is_read_whole(self, name: str) -> bool:
        problem = self.flows[0].checker.problem
        shape = input_dimensions([flow.model for flow in self.flows[::-1]], problem)[name]
        sizes = [ix.product(of_sizes(problem, a.shape)) for a in problem.arguments if a.name == name]
        cell = point_of(Symbol.of(f"any{n}") for n in range(len(shape)))
        return sizes == [ix.product(shape)] and self._is_read(name, cell, *map(logic.within, cell, shape))

    def _is_read(self, name: str, cell: Point, *where: Formula) -> bool:
        before = self.flows[1]
        checker, side = before.checker, before.model.side
        for memory in before.model.dimensions:
            if (argument := memory.argument) and name in (argument.name, argument.padding_name(side)):
                if memory.buffer.layout and name == argument.name:
                    cell = through_layout(memory.buffer.layout, cell, checker.solver, to_packed=True)
                reads, symbols, found = reads_of(before, memory), cell_symbols(len(cell)), []
                for entry in checker.proof.needed("reads", memory.name, [{"read": str, "at": [str]}], before, memory):
                    insist(read := reads.get(entry["read"]), f"BEFORE has no read {entry['read']} of {name}")
                    assert read
                    statement = read.access.statement
                    point = checker.parser(symbols).point(entry["at"], len(statement.counters))
                    move = statement.at(Move(symbols, cell).all(point))
                    first = logic.any_of(source.guard for source in before.sources_of(read) if source.writer is None)
                    found.append(
                        logic.both(
                            move.meets(read.needed), move(first), logic.all_equal(move.all(read.access.cell), cell)
                        )
                    )
                missed = logic.both(self.context, *where, logic.negate(logic.any_of(found)))
                return checker.solver.never(missed, f"BEFORE reads the elements of {name} that are multiplied by 0")
        return any(var.name == name for var in checker.problem.scalars_that_before_reads)


def _largest(values: Sequence[float]) -> float:
    return float(max(map(abs, values), default=0)) if all(map(math.isfinite, values)) else math.inf


def _stays_finite(operation: Operation, flow: Dataflow) -> bool:
    """Whether it only moves or adds to an earlier result. A running product, or `s + s`, grows without end."""
    cycle, operands = {*flow.graph.cycle(operation)}, enumerate(operation.operands)
    carried = [n for n, value in operands if any(operation_of(case.target) in cycle for case in flow.cases(value))]
    if operation.operator in _ADDING:
        return not carried or (carried == [2] if operation.operator is Op.FMA else len(carried) == 1)
    return not carried or operation.operator in _MOVING
