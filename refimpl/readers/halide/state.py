"""What is known while one pipeline is read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

from refimpl.errors import InputError
from refimpl.immutable import immutable
from refimpl.ir import Allocate, Assert, AssertKind, Buffer, Expr, Let, Load, Op, Select, Stmt, Store, Var, build, find
from refimpl.ir import substitute as substituted
from refimpl.ir.analysis import is_index_expression
from refimpl.ir.printer import format_expr
from refimpl.ir.vectors import LANE, Value
from refimpl.limits import check_limits
from refimpl.readers.builder import Builder
from refimpl.readers.builder.accesses import over_lanes
from refimpl.readers.halide.memory import Addressing, Memory
from refimpl.readers.halide.syntax import Function


@immutable
class Described:
    """A pointer to the `halide_buffer_t` of a parameter."""

    name: str


@immutable
class Closure:
    members: tuple[Meaning, ...]


@immutable
class Pointer:
    """One that cannot be followed: the user's context, or null."""

    is_null: bool = False


Meaning: TypeAlias = Value | Memory | Described | Closure | Function | Pointer


class State(Builder[Meaning]):
    def __init__(self, file: str, tasks: Mapping[str, Function]) -> None:
        super().__init__(file)
        self.tasks = dict(tasks)  # the outlined loops that are not being read at present
        self.memories: dict[str, Memory] = {}  # the parameters
        self.inputs: set[Buffer] = set()  # those that nothing writes
        self.funcs: set[Buffer] = set()  # the buffers that the text stores into
        self.scalars: dict[str, Var] = {}
        self.strides: set[Var] = set()
        self.known_strides: dict[Var, Expr] = {}
        self.extents: set[Var] = set()
        self.nonzero: set[Expr] = set()  # the factors of the extents of the loops around the present statement
        self.indices: set[Var] = {LANE}  # descriptors, loop variables, and names of what is computed from those alone
        self.path: list[Expr] | None = []  # the conditions around the present statement; None within a loop
        self.preconditions: list[Stmt] = []
        self.facts: dict[Expr, None] = {}
        self.atomic_stores: list[Store] = []
        self.is_atomic = False
        self.reorders = False

    def let(self, name: str, value: Expr) -> Var:
        var = super().let(name, value)
        if is_index_expression(value, self.indices):
            self.indices.add(var)
        return var

    def addressing(self, memory: Memory) -> Addressing:
        return Addressing(memory, self.strides, self.extents, self.known_strides)

    def is_poison(self, expr: Expr) -> bool:
        return isinstance(expr, Load) and expr.buffer is self._poison.get(expr.dtype)

    def expanded(self, expr: Expr) -> Expr:
        """With the definition in place of each name, except for those of what was loaded."""
        done: dict[Var, Expr] = {}

        def expand(value: Expr) -> Expr:
            for var in find(Var, value):
                if var not in done and var in self.definitions and not find(Load, self.definitions[var]):
                    done[var] = expand(self.definitions[var])
            return substituted(value, done)

        return expand(expr)

    def on_arguments(self, condition: Expr) -> Expr | None:
        """That `condition` holds if the present statement is reached, if the scalar arguments alone decide that."""
        if self.path is None:
            return None
        if self.path:
            condition = build.apply(Op.OR, build.apply(Op.NOT, build.all_of(self.path)), condition)
        check_limits(whole := self.expanded(condition))
        return None if find(Load, whole) or any(var in self.definitions for var in find(Var, whole)) else whole

    def demand(self, condition: Expr) -> None:
        """An assertion of the source. Outside all loops, one on the arguments alone is part of the precondition."""
        comes_first = not self.path and all(isinstance(done, Let | Allocate | Assert) for done in self.statements)
        if condition != build.TRUE and not comes_first and (whole := self.on_arguments(condition)):
            self.preconditions.append(Assert(whole, format_expr(condition), position=self.position))
        else:
            self.require(condition, format_expr(condition), AssertKind.WRITTEN)

    def require_in_lanes(self, condition: Value, message: str) -> None:
        """Within an expression, so it must hold only where that is evaluated."""
        if self.guards and LANE in find(Var, *self.guards):
            raise InputError("an assertion under a vector condition is not supported")
        holds = condition.expr
        for guard in reversed(self.guards):
            holds = Select(guard, holds, build.TRUE)
        check = Assert(holds, message, kind=AssertKind.IMPLIED, position=self.position)
        self.emit(over_lanes(check, condition.lanes))


def number(meaning: Meaning) -> Value:
    if not isinstance(meaning, Value):
        raise InputError("expected a number, not a pointer")
    return meaning


def scalar(meaning: Meaning) -> Expr:
    if (value := number(meaning)).lanes > 1:
        raise InputError(f"expected a scalar, not a vector of {value.lanes} lanes")
    return value.expr
