"""What a value turns out to be: a leaf, or an instance of an operation."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import TypeAlias

from refimpl.errors import Position
from refimpl.immutable import immutable
from refimpl.ir import Buffer, DType, Op
from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import FALSE, TRUE, Formula, Index, Point, constant
from verify.checker.arithmetic.moves import Move
from verify.checker.proof import numbered
from verify.checker.statements.model import Counted, Entry, Input, Leaf, Literal, Operation, Poison
from verify.checker.statements.operators import wrapped

_MOST_ENTRIES = 4_096


@immutable
class Instance:
    operation: Operation
    point: Point

    @property
    def dtype(self) -> DType:
        return self.operation.dtype

    @property
    def move(self) -> Move:
        return self.operation.statement.at(self.point)

    @property
    def moment(self) -> Point:
        """When it is computed: its statement's time, then its place within the statement."""
        return (*self.move.all(self.operation.statement.time), constant(self.operation.number))


Target: TypeAlias = Leaf | Instance


@immutable
class Case:
    guard: Formula
    target: Target


def operation_of(target: Target) -> Operation | None:
    return target.operation if isinstance(target, Instance) else None


def indices_of(target: Target) -> Point:
    if isinstance(target, Counted | Entry):
        return (target.index,)
    return target.point if isinstance(target, Instance) else target.cell if isinstance(target, Input) else ()


def moved(target: Target, move: Move) -> Target:
    match target:
        case Instance():
            return Instance(target.operation, move.all(target.point))
        case Input():
            return Input(target.dtype, target.name, move.all(target.cell))
        case Counted() | Entry():
            return replace(target, index=move(target.index))
    return target


def identity(target: Target) -> Hashable:
    """Equal for targets that are sure to be the same value."""
    match target:
        case Literal():
            return target.dtype, repr(target.value)
        case Input():
            return target.name, target.cell, target.dtype.is_float
        case Counted():
            return target.dtype, target.index
        case Entry():
            return target.table, target.index
    return target


def position_of(*targets: Target) -> Position | None:
    for target in targets:
        if isinstance(target, Instance):
            return target.operation.statement.position
        if isinstance(target, Poison) and target.read:
            return target.read.position
    return None


def described(target: Target) -> str:
    match target:
        case Instance(operation=Operation(operator=operator, statement=statement)):
            name = operator.label if isinstance(operator, Op) else operator if isinstance(operator, str) else "look-up"
            return f"the {name} at {statement}"
        case Input():
            return f"the value of {target.name}"
        case Literal():
            return f"the constant {target.value}"
        case Poison():
            return f"the unwritten memory in {target.read}" if target.read else "poison"
    return "a known value"


def entries_of(table: Buffer) -> bytes:
    assert table.data is not None
    return table.data.astype(table.dtype.numpy).tobytes()


def same_operator(a: Operation, b: Operation) -> bool:
    if [value.dtype.numpy for value in (a, *a.operands)] != [value.dtype.numpy for value in (b, *b.operands)]:
        return False
    match a.operator, b.operator:
        case ("gather", Buffer() as ours), ("gather", Buffer() as theirs):
            return entries_of(ours) == entries_of(theirs)
    return a.operator == b.operator


def same_leaf(a: Target, b: Target) -> Formula:
    """A condition that is enough for the two to be equal. It is false for poison and for operations."""
    if isinstance(a, Input) and isinstance(b, Input):
        return logic.all_equal(a.cell, b.cell) if a.name == b.name else FALSE
    known = Literal | Counted | Entry
    if not (isinstance(a, known) and isinstance(b, known)) or a.dtype.numpy != b.dtype.numpy:
        return FALSE
    tables = [leaf.table for leaf in (a, b) if isinstance(leaf, Entry)]
    alike = type(a) is type(b) and not isinstance(a, Literal) and len({entries_of(table) for table in tables}) < 2
    aligned = logic.all_equal(indices_of(a), indices_of(b)) if alike else FALSE
    if aligned is TRUE or any(len(entries_of(table)) > _MOST_ENTRIES * table.dtype.bytes for table in tables):
        return aligned
    numbers: dict[str, int] = {}  # floats are numbered as they come

    def number(value: float) -> int:
        return numbers.setdefault(repr(value), len(numbers)) if a.dtype.is_float else int(value)

    def spelled(leaf: Literal | Counted | Entry) -> Index:
        if isinstance(leaf, Entry):
            assert leaf.table.data is not None
            return ix.look_up([number(leaf.dtype.convert(v)) for v in leaf.table.data.ravel().tolist()], leaf.index)
        return wrapped(leaf.index, leaf.dtype) if isinstance(leaf, Counted) else constant(number(leaf.value))

    return logic.either(aligned, logic.equal(spelled(a), spelled(b)))


def constant_at(leaf: Counted | Entry, index: int) -> Literal:
    entries = leaf.table.data.ravel().tolist() if isinstance(leaf, Entry) and leaf.table.data is not None else None
    return Literal(leaf.dtype, leaf.dtype.convert(index if entries is None else numbered(entries, index)))
