"""Races between stretches of code that no barrier parts, but that the IR runs in separate loops.

The end of one iteration and the start of the next are such a pair. Their accesses are repeated in one parallel loop, on
stand-ins for the buffers, so that a race shows there and no value changes.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from refimpl.errors import InputError
from refimpl.immutable import immutable
from refimpl.ir import (
    Allocate,
    Block,
    Buffer,
    Const,
    Expr,
    For,
    If,
    Let,
    Load,
    Select,
    Stmt,
    Store,
    Var,
    build,
    children,
    find,
    substitute,
)
from refimpl.ir.analysis import read_buffers, written_buffers
from refimpl.readers.tvm.lowering.gpu.block_of_threads import Threads
from refimpl.readers.tvm.lowering.rewriting import guarded, relocate


@immutable
class Stretch:
    """Code of one thread, with no barrier in it.

    With `is_warp_synced`, a warp's barrier parts it from its neighbour. Without `is_exact`, it may stand for more
    than runs.
    """

    code: Stmt
    is_warp_synced: bool = False
    is_exact: bool = True


def only_if(condition: Expr, stretches: Iterable[Stretch]) -> list[Stretch]:
    return [] if condition == build.FALSE else [replace(s, code=guarded(condition, s.code)) for s in stretches]


def checks(threads: Threads, earlier: Sequence[Stretch], later: Sequence[Stretch]) -> list[Stmt]:
    return [check for a in earlier for b in later if (check := _check(threads, a, b))]


def _check(threads: Threads, a: Stretch, b: Stretch) -> Stmt | None:
    writes, others = written_buffers(a.code), written_buffers(b.code)
    contested = (writes & (others | read_buffers(b.code)) | others & read_buffers(a.code)) - threads.local
    if not contested:
        return None
    footprint = _Footprint(threads, contested)
    both = build.block([footprint.of(a.code), footprint.of(b.code)])
    if not (a.is_exact and b.is_exact):
        raise footprint.refusal(b.code)
    loops = threads.run_by_warps(both) if a.is_warp_synced or b.is_warp_synced else threads.run(both)
    stand_ins = {
        buffer: replace(buffer) for buffer in find(Buffer, loops) if buffer in contested or threads.is_copy(buffer)
    }
    moved = relocate(loops, {old: (new, lambda access: access.indices) for old, new in stand_ins.items()})
    return build.block([*(Allocate(new, Block(), position=new.position) for new in stand_ins.values()), moved])


class _Footprint:
    """The accesses to some buffers, with the loops and conditions around them."""

    def __init__(self, threads: Threads, buffers: set[Buffer]) -> None:
        self.threads, self.buffers = threads, buffers
        self.unsteady: set[Var] = set()

    def refusal(self, where: Stmt | Expr) -> InputError:
        names = ", ".join(sorted(f"'{buffer.name}'" for buffer in self.buffers))
        cause = f"threads may race on {names}, depending on data or on a barrier that some iterations skip"
        return InputError(f"{cause}; that is not supported", where.position)

    def known(self, expr: Expr) -> Expr:
        if not self.threads.is_steady(expr) or not self.unsteady.isdisjoint(find(Var, expr)):
            raise self.refusal(expr)
        return expr

    def of(self, node: Stmt) -> Stmt:
        reads = [self._reads(child) for child in children(node) if isinstance(child, Expr)]
        match node:
            case Block():
                return build.block(map(self.of, node.statements))
            case Let():
                self.unsteady.add(node.var)
            case Store() if node.buffer in self.buffers:
                zero = Const(0, node.buffer.dtype)
                reads.append(replace(node, indices=tuple(map(self.known, node.indices)), value=zero))
            case For() if (body := self.of(node.body)) != Block():
                var = replace(node.var)
                start, stop, body = self.known(node.start), self.known(node.stop), substitute(body, {node.var: var})
                reads.append(For(var, start, stop, body, step=node.step, position=node.position))
            case If() if (arms := [self.of(node.then), self.of(node.otherwise)]) != [Block(), Block()]:
                reads.append(If(self.known(node.condition), *arms, position=node.position))
        return build.block(reads)

    def _reads(self, expr: Expr) -> Stmt:
        if self.buffers.isdisjoint(read_buffers(expr)):
            return Block()
        if isinstance(expr, Select) and expr.lazy:
            arms = [self._reads(expr.then), self._reads(expr.otherwise)]
            chosen = Block() if arms == [Block(), Block()] else If(self.known(expr.condition), *arms)
            return build.block([self._reads(expr.condition), chosen])
        if isinstance(expr, Load) and expr.buffer in self.buffers:
            load = replace(expr, indices=tuple(map(self.known, expr.indices)))
            return Let(Var("read", expr.dtype), load, Block(), position=expr.position)
        return build.block(self._reads(child) for child in children(expr) if isinstance(child, Expr))
