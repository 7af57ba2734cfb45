"""What TVM has and the IR has not. The readers emit these, and `lowering` replaces them all."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto

from refimpl.ir import Allocate, Buffer, DType, Expr, For, Stmt, Var

THREAD = Var("thread", DType.index)  # the number of a thread within its block; threadIdx.x counts fastest
WARP_SIZE = 32


class Scope(Enum):
    GLOBAL = auto()
    SHARED = auto()
    LOCAL = auto()
    FRAGMENT = auto()  # declared as LOCAL


@dataclass(frozen=True)
class Declare(Allocate):
    """Scratch of the source. Lowering decides where a `movable` one lives.

    Threads that differ only along the axes `across` have one copy of a local buffer between them. Each pipeline
    adds a first dimension for its iterations, and a number to `versions`: how many copies TVM cycles through.
    """

    scope: Scope = Scope.GLOBAL
    movable: bool = False
    across: frozenset[str] = frozenset()
    versions: tuple[int, ...] = ()


@dataclass(frozen=True)
class Region(Stmt):
    """A block. Where `predicate` holds it runs `prelude`, then `init` if `is_first`, then `body`.

    `prelude` defines the axes and declares scratch. `reducing` are the loop variables that the reduce axes are bound
    to, and `opaque` pairs each axis that may carry anything with its own. `reads` and `writes` name the memory that the
    source lists, if it has such a list. Within a pipeline, `misplaced` is the memory of which the lists may miss an
    element. One that `is_staged` computes its value into local memory first.
    """

    predicate: Expr
    prelude: Stmt
    is_first: Expr
    init: Stmt
    body: Stmt
    _: KW_ONLY
    reducing: frozenset[Var] = frozenset()
    opaque: frozenset[tuple[Var, Var]] = frozenset()
    reads: frozenset[str] | None = None
    writes: frozenset[str] | None = None
    misplaced: frozenset[str] = frozenset()
    is_staged: bool = False


@dataclass(frozen=True)
class ThreadLoop(For):
    """A loop that is bound to an axis such as threadIdx.x, or else the launch of that axis."""

    _: KW_ONLY
    tag: str
    is_launch: bool = False


@dataclass(frozen=True)
class PipelinedLoop(For):
    """Each statement of the body has a stage, and a place in the new order."""

    _: KW_ONLY
    stages: tuple[int, ...]
    order: tuple[int, ...]
    asynchronous: tuple[int, ...] = ()  # stages


@dataclass(frozen=True)
class Kernel(Stmt):
    """Every thread runs all of `body`. Each axis counts from 0, and has no body of its own."""

    axes: tuple[ThreadLoop, ...]
    body: Stmt


class Reach(Enum):
    """Whose accesses a barrier orders."""

    BLOCK = auto()
    WARP = auto()
    NONE = auto()  # only the exchange of a shuffle


@dataclass(frozen=True)
class Barrier(Stmt):
    reach: Reach
    is_inserted: bool = False  # by lowering, rather than by the source


@dataclass(frozen=True)
class InTurn(Stmt):
    """The threads along some axes run `body` one after another. It stands for a reduction across them."""

    tags: frozenset[str]
    body: Stmt


@dataclass(frozen=True)
class ByWarp(Stmt):
    """The threads of a warp run `body` once between them."""

    body: Stmt


@dataclass(frozen=True)
class FromThread(Expr):
    """An element of another thread's copy of a local buffer. `source` is that thread's number."""

    buffer: Buffer
    indices: tuple[Expr, ...]
    source: Expr

    def __post_init__(self) -> None:
        self._has_type(self.buffer.dtype)


@dataclass(frozen=True)
class Unbounded(Expr):
    """An integer of which TVM's simplifier knows only the type, such as the result of `T.reinterpret`."""

    value: Expr

    def __post_init__(self) -> None:
        self._has_type(self.value.dtype)
