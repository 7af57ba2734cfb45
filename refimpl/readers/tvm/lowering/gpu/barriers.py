"""The barriers that TVM inserts: between a write and a read of one shared buffer, in either order, and no others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from refimpl.errors import InputError
from refimpl.immutable import immutable
from refimpl.ir import (
    Apply,
    Buffer,
    Const,
    Expr,
    For,
    If,
    Let,
    Load,
    Mutator,
    Op,
    Stmt,
    Store,
    Var,
    build,
    children,
    find,
    substitute,
)
from refimpl.ir.build import FALSE, TRUE
from refimpl.readers.tvm.lowering.rewriting import statements, trip_count, uses
from refimpl.readers.tvm.nodes import Barrier, Declare, InTurn, Kernel, Reach, Scope
from refimpl.simplifier import bounds, simplify
from refimpl.simplifier.linear import same_value
from refimpl.views import wide, widened


@immutable
class _Access:
    """`index` is flat and simplified, as TVM sees it. It is None once it stands for the accesses of a whole loop."""

    buffer: Buffer
    index: Expr | None
    is_write: bool


Trace = list[_Access | None]  # None is a barrier


def insert(kernel: Kernel) -> Stmt:
    """TVM simplifies first, so an access that has no effect may be gone. No barrier may rest on one."""
    body = (planner := _Planner(kernel, drops=True)).block(kernel.body, is_loop=False)[0]
    if planner.dropped and body != _Planner(kernel, drops=False).block(kernel.body, is_loop=False)[0]:
        cause = "a barrier that rests on an access with no effect is not supported, as TVM may drop both"
        raise InputError(cause, planner.dropped[0].position)
    return body


class _Planner:
    def __init__(self, kernel: Kernel, *, drops: bool) -> None:
        self.drops, self.dropped = drops, list[Stmt]()
        self.used = {var for node in find(Stmt, kernel.body) for var in find(Var, *_operands(node))}
        self.shared = {each.buffer: each for each in find(Declare, kernel.body) if each.scope is Scope.SHARED}
        self.innermost = next((axis.var for axis in reversed(kernel.axes) if axis.tag.startswith("threadIdx")), None)
        self.ranges: dict[Var, tuple[int | None, int | None]] = {}
        self.constants: dict[Var, Expr] = {}  # the counters that have one value here, which TVM puts in their place
        for loop in find(For, *kernel.axes, kernel.body):
            low, high = bounds(loop.start, self.ranges)[0], bounds(loop.stop, self.ranges)[1]
            self.ranges[loop.var] = low, None if high is None else max(high - 1, low or 0)
            if wide(trip_count(loop)) == Const(1):
                self.constants[loop.var] = substitute(loop.start, self.constants)

    def access(self, node: Load | Store) -> _Access:
        """Where TVM keeps one copy for all iterations of a pipeline, their number is no part of the index."""
        indices, versions = list(map(widened, node.indices)), self.shared[node.buffer].versions
        if len(indices) == len(node.buffer.extents):
            indices[: len(versions)] = [
                index if n > 1 else Const(0) for index, n in zip(indices, versions, strict=False)
            ]
            indices = [build.flat_index(indices, node.buffer.extents)]
        index = simplify(substitute(indices[0], self.constants), self.ranges)
        return _Access(node.buffer, index, isinstance(node, Store))

    def block(self, body: Stmt, *, is_loop: bool) -> tuple[Stmt, Trace]:
        parts = [self.statement(part) for part in statements(body)]
        synced: set[int] = set()
        unsynced: list[_Access] = []
        for place, (_, trace) in enumerate(parts):
            if self.conflicts(unsynced, trace):
                synced.add(place)
                unsynced = []
            unsynced = _after_last_barrier([*unsynced, *trace])
        for place, (_, trace) in enumerate(parts if is_loop else ()):  # against the iteration before
            if place in synced or self.conflicts(unsynced, trace):
                synced.add(place)
                break
            unsynced = [] if None in trace else unsynced
        result: list[Stmt] = []
        whole: Trace = []
        for place, (part, trace) in enumerate(parts):
            result += [Barrier(Reach.BLOCK, True, position=part.position)] * (place in synced) + [part]
            whole += [None] * (place in synced) + trace
        exposed = [*whole[: whole.index(None) + 1], *_after_last_barrier(whole)] if None in whole else whole
        return build.block(result), exposed

    def statement(self, node: Stmt) -> tuple[Stmt, Trace]:
        loads = [load for load in find(Load, *_operands(node)) if load.buffer in self.shared]
        needed = self.needed_by(node) if loads else []
        trace: Trace = [each for load in loads for each in self.unless(load not in needed, node, [self.access(load)])]
        match node:
            case Barrier(reach=Reach.BLOCK):
                return node, [None]
            case Store() if node.buffer in self.shared:
                return node, self.unless(_is_idle(node), node, [self.access(node)]) + trace
            case For():
                body, inner = self.block(node.body, is_loop=True)
                inner = self.unless(wide(trip_count(node)) == Const(0), node, inner)
                return replace(node, body=body), trace + [access and _relaxed(access, node.var) for access in inner]
            case If():
                outer, self.constants = self.constants, self.constants | dict(self.pinned_by(node.condition))
                then, first = self.block(node.then, is_loop=False)
                self.constants = outer
                otherwise, second = self.block(node.otherwise, is_loop=False)
                known = simplify(node.condition, self.ranges) if first or second else None
                first, second = self.unless(known == FALSE, node, first), self.unless(known == TRUE, node, second)
                return replace(node, then=then, otherwise=otherwise), trace + first + second
            case InTurn():
                return node, self.block(node.body, is_loop=False)[1]
        return node, trace

    def unless(self, is_idle: bool, node: Stmt, trace: Trace) -> Trace:
        if is_idle and self.drops and trace:
            self.dropped.append(node)
            return []
        return trace

    def needed_by(self, node: Stmt) -> list[Load]:
        """The loads whose values outlast simplifying."""
        if (isinstance(node, Let) and node.var not in self.used) or (isinstance(node, Store) and _is_idle(node)):
            return []
        naming = _Naming()
        operands = [naming.mutate(operand) for operand in _operands(node)]
        exact = (widened(each) if each.dtype.is_integer else each for each in operands)  # TVM cancels `x - x`
        left = find(Var, *(simplify(each, self.ranges) for each in exact))
        return find(Load, *(load for load, var in naming.names.items() if var in left))

    def pinned_by(self, condition: Expr) -> Iterator[tuple[Var, Expr]]:
        """As `y` is by `y * 32 + x < 32`."""
        for limit in build.conjuncts(condition):
            for var in find(Var, limit) if isinstance(limit, Apply) and limit.op in (Op.LT, Op.LE) else ():
                low, high = self.ranges.get(var, (None, None))
                if low is not None and low != high and simplify(limit, self.ranges | {var: (low + 1, high)}) == FALSE:
                    yield var, Const(low, var.dtype)

    def conflicts(self, earlier: Sequence[_Access], trace: Trace) -> bool:
        for access in trace:
            if access is None:
                return False
            opposed = (
                other for other in earlier if other.buffer is access.buffer and other.is_write != access.is_write
            )
            if not all(self.is_own(access, other) for other in opposed):
                return True
        return False

    def is_own(self, a: _Access, b: _Access) -> bool:
        """TVM takes one subscript that varies with the innermost thread axis for an element of that thread alone."""
        if a.index is None or b.index is None:
            return False
        return same_value(a.index, b.index) and (not self.innermost or uses(self.innermost, a.index))


class _Naming(Mutator):
    """The simplifier keeps a load, which may fault, but not a variable."""

    def __init__(self) -> None:
        super().__init__()
        self.names: dict[Load, Var] = {}

    def mutate_Load(self, load: Load) -> Var:
        return self.names.setdefault(load, Var("loaded", load.dtype))


def _operands(node: Stmt) -> list[Expr]:
    return [node.value] if isinstance(node, Let) else [child for child in children(node) if isinstance(child, Expr)]


def _is_idle(store: Store) -> bool:
    return store.value == Load(store.buffer, store.indices)


def _after_last_barrier(trace: Iterable[_Access | None]) -> list[_Access]:
    accesses: list[_Access] = []
    for access in trace:
        if access is None:
            accesses.clear()
        else:
            accesses.append(access)
    return accesses


def _relaxed(access: _Access, var: Var) -> _Access:
    return replace(access, index=None) if access.index and uses(var, access.index) else access
