"""The barriers that TVM inserts: between a write and a read of one shared buffer, in either order, and no others."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from refimpl.immutable import immutable
from refimpl.ir import Buffer, Expr, For, If, Load, Stmt, Store, Var, build, children, find
from refimpl.readers.tvm.lowering.rewriting import statements, uses
from refimpl.readers.tvm.nodes import Barrier, Declare, InTurn, Kernel, Reach, Scope
from refimpl.simplifier.linear import same_value


@immutable
class _Access:
    """`indices` is None once it stands for the accesses of a whole loop."""

    buffer: Buffer
    indices: tuple[Expr, ...] | None
    is_write: bool


Trace = list[_Access | None]  # None is a barrier


def insert(kernel: Kernel) -> Stmt:
    shared = {declare.buffer for declare in find(Declare, kernel.body) if declare.scope is Scope.SHARED}
    threads = [axis.var for axis in kernel.axes if axis.tag.startswith("threadIdx")]
    return _Planner(shared, threads[-1] if threads else None).block(kernel.body, is_loop=False)[0]


class _Planner:
    def __init__(self, shared: set[Buffer], innermost: Var | None) -> None:
        self.shared, self.innermost = shared, innermost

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
        loads = find(Load, *(child for child in children(node) if isinstance(child, Expr)))
        trace: Trace = [_Access(load.buffer, load.indices, False) for load in loads if load.buffer in self.shared]
        match node:
            case Barrier(reach=Reach.BLOCK):
                return node, [None]
            case Store() if node.buffer in self.shared:
                return node, [_Access(node.buffer, node.indices, True), *trace]
            case For():
                body, inner = self.block(node.body, is_loop=True)
                return replace(node, body=body), trace + [access and _relaxed(access, node.var) for access in inner]
            case If():
                (then, first), (otherwise, second) = (self.block(a, is_loop=False) for a in (node.then, node.otherwise))
                return replace(node, then=then, otherwise=otherwise), trace + first + second
            case InTurn():
                return node, self.block(node.body, is_loop=False)[1]
        return node, trace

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
        if a.indices is None or b.indices is None or len(a.indices) != len(b.indices):
            return False
        return all(map(same_value, a.indices, b.indices)) and (not self.innermost or uses(self.innermost, *a.indices))


def _after_last_barrier(trace: Iterable[_Access | None]) -> list[_Access]:
    accesses: list[_Access] = []
    for access in trace:
        if access is None:
            accesses.clear()
        else:
            accesses.append(access)
    return accesses


def _relaxed(access: _Access, var: Var) -> _Access:
    return replace(access, indices=None) if access.indices and uses(var, *access.indices) else access
