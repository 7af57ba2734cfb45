"""Seeing through reads and copies, to what each value was first."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator

from refimpl.immutable import immutable
from refimpl.ir import Op, Var
from refimpl.layout import Layout
from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import FALSE, TRUE, Formula, Point
from verify.checker.arithmetic.moves import Move
from verify.checker.checker import Checker
from verify.checker.dataflow.graph import Graph
from verify.checker.dataflow.targets import Case, Instance, Target, identity, moved
from verify.checker.obstacle import Obstacle
from verify.checker.solver import Solver
from verify.checker.statements.model import Access, Branch, Input, Literal, Model, Operation, Poison, Read, Value
from verify.checker.statements.places import Place
from verify.checker.statements.translate import Translator, of_sizes

_MOST_VISITS = 3  # of one read, along one chain of copies
_MOST_STEPS = 10_000
_LAST = 1 << 40  # the number of an operation that follows all others in its statement


@immutable(eq=False)
class Source:
    """Under `guard`, the last write was `writer` at `point`; or there was none."""

    guard: Formula
    writer: Access | None = None
    point: Point = ()


def through_layout(layout: Layout, point: Point, solver: Solver, to_packed: bool) -> Point:
    variables = [Var(f"axis{n}") for n in range(len(point))]
    exprs = layout.packed_indices(variables) if to_packed else layout.logical_indices(variables)
    return tuple(map(ix.rejoin, Translator(solver, dict(zip(variables, point, strict=True))).point(exprs, Place())))


class Dataflow:
    """The cases of a value partition the instances in which it is needed. Each target was computed earlier."""

    def __init__(self, checker: Checker, model: Model, last_writers: Callable[[Checker, Model, Read], list[Source]]):
        self.checker, self.solver, self.model, self._last_writers = checker, checker.solver, model, last_writers
        self.sources: dict[Read, list[Source]] = {}
        self.known_cases: dict[Value, list[Case]] = {}
        self.graph = Graph(self.operations_below)
        self._copies: dict[Access, Operation] = {}
        self._tests: dict[Access, Read] = {}
        self._moved: dict[Hashable, list[Case]] = {}

    def sources_of(self, read: Read) -> list[Source]:
        if read not in self.sources:
            self.sources[read] = self._last_writers(self.checker, self.model, read)
        return self.sources[read]

    def cases(self, value: Value) -> list[Case]:
        """In the counters of the value's own statement."""
        carriers: set[Access] = set()
        while value not in self.known_cases:
            if isinstance(found := self._resolve(value, carriers), Access):
                carriers.add(found)
            else:
                self.known_cases[value] = found
        return self.known_cases[value]

    def cases_at(self, value: Value, move: Move) -> list[Case]:
        if (key := (value, *move.values.items())) not in self._moved:
            found = ((move(case.guard), case.target) for case in self.cases(value))
            self._moved[key] = [Case(guard, moved(target, move)) for guard, target in found if guard is not FALSE]
        return self._moved[key]

    def _resolve(self, root: Value, carriers: set[Access]) -> list[Case] | Access:
        """The cases; or a write that carries a value round a loop by copies alone, and so must count as an operator."""
        merged: dict[Hashable, Case] = {}
        stack: list[tuple[Value, Move, Formula, tuple[Read, ...]]] = [(root, Move((), ()), TRUE, ())]
        for _ in range(_MOST_STEPS):
            if not stack:
                return list(merged.values())
            value, move, guard, path = stack.pop()
            if isinstance(value, Read) and path.count(value) >= _MOST_VISITS:
                return value.access.statement.accesses[-1]
            if isinstance(value, Branch | Read):
                further = (*path, value) if isinstance(value, Read) else path
                for holds, next_value, there in reversed([*self.alternatives(value, move, carriers)]):
                    if holds is TRUE or not (holds is FALSE or (path and self._excluded(path[0], guard, holds))):
                        stack.append((next_value, there, logic.both(guard, holds), further))
                continue
            if isinstance(root, Read) and (passed := self._chosen_arm(root, value, move)):
                same, arm = passed
                if not self._excluded(root, guard, same):
                    stack.append((arm, move, logic.both(guard, same), path))
                if same is TRUE or self._excluded(root, guard, logic.negate(same)):
                    continue
                guard = logic.both(guard, logic.negate(same))
            target = moved(Instance(value, value.statement.point) if isinstance(value, Operation) else value, move)
            known = merged.get(key := identity(target))
            merged[key] = Case(logic.either(known.guard, guard) if known else guard, target)
        raise Obstacle("a value passes through copies in too many ways")

    def _chosen_arm(self, read: Read, value: Value, move: Move) -> tuple[Formula, Value] | None:
        """If `value` selects by a test that `read` is given: where that is the very same test, and the arm then."""
        if not (read.given and isinstance(value, Operation) and value.operator == "select"):
            return None
        theirs = value.operands[0]
        for test, holds in read.given:
            if isinstance(theirs, Read) and theirs.access.memory is test.memory:
                arm = value.operands[1 if holds else 2]
                sources = self.sources_of(arm) if isinstance(arm, Read) else ()
                if not any(source.writer and source.writer.statement is value.statement for source in sources):
                    return self._one_test(test, theirs, move), arm
        return None

    def _one_test(self, test: Access, theirs: Read, move: Move) -> Formula:
        """The two reads of a saved condition see one write."""
        ours = self._tests.setdefault(test, Read(theirs.dtype, test, test.place.domain))
        return logic.any_of(
            logic.both(a.guard, move(b.guard), logic.all_equal(a.point, move.all(b.point)))
            for a in self.sources_of(ours)
            for b in self.sources_of(theirs)
            if a.writer and a.writer is b.writer
        )

    def alternatives(
        self, value: Branch | Read, move: Move, carriers: set[Access]
    ) -> Iterator[tuple[Formula, Value, Move]]:
        if isinstance(value, Branch):
            condition = move(value.condition)
            yield from ((condition, value.operands[0], move), (logic.negate(condition), value.operands[1], move))
            return
        for source in self.sources_of(value):
            if write := source.writer:
                copy = self._copy(write)
                there = write.statement.at(move.all(source.point))
                yield move(source.guard), copy if write in carriers else copy.operands[0], there
            else:
                yield move(source.guard), self._initial(value.access), move

    def _excluded(self, first: Read, guard: Formula, further: Formula) -> bool:
        claim = f"{first.access} does not take one of its paths through copies"
        return self.solver.never(logic.both(first.needed, guard, further), claim)

    def _copy(self, write: Access) -> Operation:
        if write not in self._copies:
            statement, needed = write.statement, logic.both(write.place.domain, write.changes)
            assert statement.value is not None
            self._copies[write] = Operation(statement.value.dtype, "copy", (statement.value,), statement, _LAST, needed)
        return self._copies[write]

    def copy_of(self, read: Read) -> Operation:
        """An operation that has the value of the read, in all its cases."""
        if (access := read.access) not in self._copies:
            number = int(access.name.rpartition(".")[2])
            self._copies[access] = Operation(read.dtype, "copy", (read,), access.statement, number, read.needed)
        return self._copies[access]

    def _initial(self, access: Access) -> Value:
        argument, dtype, side = access.memory.argument, access.memory.buffer.dtype, self.model.side
        if argument is None:
            return Poison(dtype, access)
        if (layout := argument.layout(side)) is None:
            return Input(dtype, argument.name, access.cell)
        cell, pad = (
            through_layout(layout, access.cell, self.solver, to_packed=False),
            argument.pad_on_entry(side, dtype),
        )
        padding = Input(dtype, argument.padding_name(side), access.cell) if pad is None else Literal(dtype, pad)
        inside = logic.all_of(map(logic.less, cell, of_sizes(self.checker.problem, argument.shape)))
        return Branch(dtype, inside, (Input(dtype, argument.name, cell), padding))

    def below(self, operation: Operation) -> list[Target]:
        return [case.target for operand in operation.operands for case in self.cases(operand)]

    def operations_below(self, operation: Operation) -> list[Operation]:
        return [target.operation for target in self.below(operation) if isinstance(target, Instance)]

    def continues_a_sum(self, start: Operation) -> bool:
        """Whether it adds something to a recurrence of its own operator, directly or through more such steps."""
        found = [start] if start.operator in (Op.ADD, Op.FMA) else []
        for operation in found:
            below = dict.fromkeys(self.operations_below(operation))
            found += [other for other in below if other.operator is start.operator and other not in found]
        return any(map(self.graph.cycle, found))

    def may_be_poison(self, target: Target) -> bool:
        """Whether the text alone leaves room for unwritten memory to reach `target`."""
        if isinstance(target, Instance):
            return self.graph.reaches(target.operation, self._takes_poison)
        return isinstance(target, Poison)

    def _takes_poison(self, operation: Operation) -> bool:
        return any(isinstance(target, Poison) for target in self.below(operation))
