"""Checking that two sets of accesses never meet at an element that one of them writes.

They are replayed, without effect, as the two iterations of a parallel loop. A meeting is then a race.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace

from refimpl.immutable import immutable
from refimpl.ir import (
    Allocate,
    Assert,
    AssertKind,
    Block,
    Buffer,
    Const,
    Expr,
    For,
    If,
    Let,
    Load,
    LoopKind,
    Op,
    Select,
    Stmt,
    Store,
    Var,
    build,
    children,
    find,
    substitute,
    walk,
)
from refimpl.readers.builder.nesting import spliced
from refimpl.readers.c.model.state import EMPTY, State
from refimpl.readers.c.model.values import ZERO


@immutable
class Accesses:
    """Those that some statements make to some buffers."""

    statements: Sequence[Stmt]
    buffers: Set[Buffer]


def never_meet(state: State, first: Accesses, second: Accesses, way: Var, promise: str) -> Stmt:
    """The check, to run before both, with `way` as its counter. If they follow data that changes, it is a claim."""
    made = (node.buffer for node in walk(*first.statements, *second.statements) if isinstance(node, Store | Allocate))
    changing = {state.stand_ins.get(buffer, buffer) for buffer in made}
    changing.update([stand_in for stand_in, buffer in state.stand_ins.items() if buffer in changing])
    replays = [_Replay(each.buffers, changing) for each in (first, second)]
    one, other = (Block(tuple(r.of(each.statements))) for r, each in zip(replays, (first, second), strict=True))
    if not all(replay.is_exact for replay in replays):
        state.is_open = True
        return Assert(build.FALSE, promise, kind=AssertKind.CLAIM, position=way.position)
    body = If(build.apply(Op.EQ, way, 0), one, other, position=way.position)
    return For(way, ZERO, Const(2), body, LoopKind.PARALLEL, position=way.position)


class _Replay:
    """The accesses to some buffers, with the loops and branches round them. A store writes back what was there."""

    def __init__(self, wanted: Set[Buffer], changing: Set[Buffer]) -> None:
        self.wanted, self.unknown = wanted, set[Var | Buffer](changing)
        self.copies: dict[Var, Expr] = {}
        self.is_exact = True

    def of(self, statements: Iterable[Stmt]) -> Iterator[Stmt]:
        for node in spliced(statements):
            for part in children(node):
                if isinstance(part, Expr):
                    yield from self._loads(part)
            match node:
                case Let() if self._is_known(node.value):
                    value, var = self._copy(node.value), replace(node.var)
                    self.copies[node.var] = var
                    yield replace(node, var=var, value=value)
                case Let():
                    self.unknown.add(node.var)
                case Store() if node.buffer in self.wanted:
                    indices = tuple(map(self._copy, node.indices))
                    yield replace(node, indices=indices, value=Load(node.buffer, indices, position=node.position))
                case Assert(kind=AssertKind.CLAIM) if self._is_known(node.condition):
                    yield replace(node, condition=self._copy(node.condition))
                case If() if self._matters(node.then, node.otherwise):
                    then, otherwise = (Block(tuple(self.of([arm]))) for arm in (node.then, node.otherwise))
                    yield If(self._copy(node.condition), then, otherwise, position=node.position)
                case For() if self._matters(node.body):
                    start, stop, var = self._copy(node.start), self._copy(node.stop), replace(node.var)
                    self.copies[node.var] = var
                    body = Block(tuple(self.of([node.body])))
                    yield For(var, start, stop, body, step=node.step, position=node.position)
                case _:
                    self.is_exact &= not self._matters(*(part for part in children(node) if isinstance(part, Stmt)))

    def _loads(self, expr: Expr) -> Iterator[Stmt]:
        if isinstance(expr, Select) and expr.lazy and self._matters(expr.then, expr.otherwise):
            yield from self._loads(expr.condition)
            then, otherwise = (Block(tuple(self._loads(arm))) for arm in (expr.then, expr.otherwise))
            yield If(self._copy(expr.condition), then, otherwise, position=expr.position)
            return
        for part in children(expr):
            if isinstance(part, Expr):
                yield from self._loads(part)
        if isinstance(expr, Load) and expr.buffer in self.wanted:
            load = replace(expr, indices=tuple(map(self._copy, expr.indices)))
            yield Let(Var("unused", expr.dtype), load, EMPTY, position=expr.position)

    def _matters(self, *nodes: Stmt | Expr) -> bool:
        return not self.wanted.isdisjoint(find(Buffer, *nodes))

    def _is_known(self, expr: Expr) -> bool:
        """Whether it has the same value before the block as in it."""
        return self.unknown.isdisjoint(node for node in walk(expr) if isinstance(node, Var | Buffer))

    def _copy(self, expr: Expr) -> Expr:
        self.is_exact &= self._is_known(expr)
        return substitute(expr, self.copies)
