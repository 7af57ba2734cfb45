"""The statements that the array engine runs: sizes are numbers, addresses are flat, and every check is explicit."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from refimpl.immutable import immutable
from refimpl.interpreter.array.linear import Counter, Linear, greatest
from refimpl.ir import Buffer, DType, Expr, Node, Stmt, find


class Trouble(Exception):
    """A fault may lie in these iterations. Fewer of them at a time will tell."""


class Unsupported(Exception):
    """This loop is one for the plain engine, whatever its range."""


class Unwritten(Exception):
    """Scratch that was guessed to be private to an iteration was read before that iteration wrote it."""

    def __init__(self, buffer: Buffer) -> None:
        self.buffer = buffer


@dataclass(frozen=True)
class Fetch(Expr):
    buffer: Buffer
    address: Linear
    dtype: DType = field(default=DType.index)


@dataclass(frozen=True, eq=False)
class Put(Stmt):
    buffer: Buffer
    address: Linear
    value: Expr


@dataclass(frozen=True, eq=False)
class Fail(Stmt):
    pass


@dataclass(frozen=True, eq=False)
class Branch(Stmt):
    condition: Expr
    body: tuple[Stmt, ...]
    otherwise: tuple[Stmt, ...] = ()


@dataclass(frozen=True, eq=False)
class Scope(Stmt):
    buffer: Buffer
    size: int
    body: tuple[Stmt, ...]


class Mode(Enum):
    SEQUENCE = auto()  # one iteration after another
    LANES = auto()  # independent iterations, many at once
    FOLD = auto()  # many terms at once, then accumulated in order


@immutable
class Span:
    """The values that the counter at `depth` takes."""

    depth: int
    start: Linear
    stop: Linear
    step: int

    @cached_property
    def length(self) -> Linear:
        return self.stop - self.start if self.step > 0 else self.start - self.stop

    @cached_property
    def trips(self) -> int:
        """At most how many."""
        return max(0, -(-greatest(self.length) // abs(self.step)))

    @property
    def pure(self) -> bool:
        return self.start.pure and self.stop.pure


@dataclass(frozen=True, eq=False)
class Loop(Stmt):
    span: Span
    body: tuple[Stmt, ...]
    claims_independence: bool = False
    mode: Mode = Mode.SEQUENCE


def depths(*nodes: Node) -> set[int]:
    """The loops whose counters appear in some expressions."""
    return {counter.depth for counter in find(Counter, *nodes)}
