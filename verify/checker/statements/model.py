"""A program as statements. An *instance* of a statement is one run of it, at a point of its counters."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal as Tag
from typing import TypeAlias

from refimpl.errors import FaultKind, Position
from refimpl.immutable import immutable
from refimpl.ir import Buffer, DType, Load, Node, Number, Op, Store
from verify.checker.arithmetic.forms import TRUE, Formula, Index, Point, Symbol, point_of
from verify.checker.arithmetic.moves import Move
from verify.checker.problem import Argument, Side
from verify.checker.statements.places import Hazard, Place


@immutable(eq=False)
class Memory:
    """An argument's buffer, or else scratch. `shape` is as written."""

    name: str
    buffer: Buffer
    shape: Point
    argument: Argument | None = None


@dataclass(eq=False)
class Statement:
    """Instances run in the lexical order of `time`. Each does its reads, and then stores `value`, if it has one.

    `decisions` are the data that steer it, and `faults` the ways in which data can make it go wrong.
    """

    name: str
    place: Place
    time: Point
    position: Position | None = None
    value: Value | None = None
    accesses: list[Access] = field(default_factory=list)
    decisions: list[Operation] = field(default_factory=list)
    faults: list[DataHazard] = field(default_factory=list)
    frees: tuple[Memory, Point] | None = None  # scratch, and its scope
    implied: dict[int, Operation] = field(default_factory=dict, init=False)  # an FMA's product, a flag's test

    @cached_property
    def counters(self) -> tuple[Symbol, ...]:
        return tuple(loop.counter for loop in self.place.loops)

    @cached_property
    def point(self) -> Point:
        return point_of(self.counters)

    @property
    def roots(self) -> list[Value]:
        return [*filter(None, [self.value]), *self.decisions, *(fault.condition for fault in self.faults)]

    def at(self, point: Point) -> Move:
        return Move(self.counters, point)

    def __str__(self) -> str:
        return f"line {self.position.line}" if self.position and self.position.line else "a statement"


@immutable(eq=False)
class Access:
    """`flat` is the element's place in the buffer, and `cell` the same in the memory's dimensions.

    Scratch is fresh for each value of `scope`. Where `changes` is false, a write puts back what the cell has already.
    """

    name: str
    memory: Memory
    statement: Statement
    place: Place
    scope: Point
    cell: Point
    flat: Index
    writes: bool = False
    source: Load | Store | None = None
    changes: Formula = TRUE

    @property
    def address(self) -> Point:
        return (*self.scope, *self.cell)

    @property
    def position(self) -> Position | None:
        return (self.source and self.source.position) or self.statement.position

    def __str__(self) -> str:
        if self.memory.argument and not self.source:
            return f"the final read of {self.memory.buffer.name}"
        return f"the {'write' if self.writes else 'read'} of {self.memory.buffer.name} at {self.statement}"


@immutable(eq=False)
class Literal:
    dtype: DType
    value: Number


@immutable(eq=False)
class Counted:
    """An index used as data, wrapped to its type. If `exact`, it is known to need no wrapping."""

    dtype: DType
    index: Index
    exact: bool = False


@immutable(eq=False)
class Input:
    """An element of the arbitrary tensor called `name`."""

    dtype: DType
    name: str
    cell: Point = ()


@immutable(eq=False)
class Entry:
    """The element of a constant table at the flat position `index`."""

    dtype: DType
    table: Buffer
    index: Index


@immutable(eq=False)
class Poison:
    dtype: DType
    read: Access | None = None


@immutable(eq=False)
class Read:
    """`needed` covers the instances in which the value read is used.

    It matters only where each saved condition that its statement reads in `given` has that truth.
    """

    dtype: DType
    access: Access
    needed: Formula
    given: tuple[tuple[Access, bool], ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Branch:
    """The first operand where `condition` holds, and else the second."""

    dtype: DType
    condition: Formula
    operands: tuple[Value, ...]


# A name stands for a look-up, by data, in the argument of that name; a Buffer for one in a constant table.
Operator: TypeAlias = Op | Tag["select", "copy"] | tuple[Tag["gather"], str | Buffer]


@dataclass(frozen=True, eq=False, repr=False)
class Operation:
    """One operator of one statement, in the instances that `needed` covers. Its operands have lower numbers."""

    dtype: DType
    operator: Operator
    operands: tuple[Value, ...]
    statement: Statement
    number: int
    needed: Formula

    @property
    def name(self) -> str:
        return f"{self.statement.name}.{self.number}"


Leaf: TypeAlias = Literal | Counted | Input | Entry | Poison
Value: TypeAlias = Leaf | Read | Branch | Operation


@immutable(eq=False)
class DataHazard:
    """Evaluating `subject` faults where the bool `condition` is true."""

    kind: FaultKind
    condition: Operation
    subject: Node


@immutable(eq=False)
class Model:
    """`dimensions` is the shape in which a memory's cells are spelled; its first extent may be loose.

    `replaced` gives the counters as written in terms of those that took their place, for replaying a fault. Once the
    model `is_safe`, rules may change it in ways that keep only its values.
    """

    side: Side
    statements: list[Statement]
    hazards: list[Hazard]
    dimensions: dict[Memory, Point]
    replaced: dict[Symbol, Index] = field(default_factory=dict)
    is_safe: bool = False
    reorders: bool = False  # whether a rule has put floats in another order

    def taken_as_safe(self) -> Model:
        return replace(self, hazards=[], is_safe=True)

    @cached_property
    def accesses(self) -> dict[Memory, list[Access]]:
        found: dict[Memory, list[Access]] = {memory: [] for memory in self.dimensions}
        for access in (access for statement in self.statements for access in statement.accesses):
            found[access.memory].append(access)
        return found

    @cached_property
    def writes(self) -> dict[Memory, list[Access]]:
        return {memory: [access for access in found if access.writes] for memory, found in self.accesses.items()}


def values_within(roots: Iterable[Value]) -> list[Value]:
    """The values at and below `roots`, as far as one statement goes, with operands first."""
    found: dict[Value, None] = {}
    stack = [(root, False) for root in roots][::-1]
    while stack:
        value, ready = stack.pop()
        if ready or not isinstance(value, Branch | Operation):
            found[value] = None
        elif value not in found:
            stack += [(value, True), *((operand, False) for operand in reversed(value.operands))]
    return list(found)
