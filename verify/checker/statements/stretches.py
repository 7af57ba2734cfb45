"""Statements that run one after another on scratch of a fixed size, as code on registers does."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from refimpl.immutable import immutable
from refimpl.ir import (
    Allocate,
    Assert,
    Attribute,
    Block,
    Buffer,
    Const,
    Expr,
    For,
    Free,
    Let,
    Mutator,
    Node,
    Stmt,
    Store,
    Var,
    children,
    walk,
)
from verify.checker.obstacle import insist

_OPEN = (Let, Allocate, Assert, Attribute)


def in_turn(body: Stmt) -> list[Stmt]:
    """What runs, in order. A definition is followed by the statements of its body, and a loop or a branch is whole."""
    found, stack = [], [body]
    while stack:
        if isinstance(stmt := stack.pop(), Block):
            stack += reversed(stmt.statements)
        else:
            found.append(stmt)
            stack += [stmt.body] if isinstance(stmt, _OPEN) else []
    return found


def bodies(root: Stmt) -> list[Stmt]:
    """It, and those of its loops and branches."""
    found = [root]
    for body in found:
        whole = (stmt for stmt in in_turn(body) if not isinstance(stmt, _OPEN))
        found += [part for stmt in whole for part in children(stmt) if isinstance(part, Stmt)]
    return found


def own_part(stmt: Stmt) -> Stmt:
    return replace(stmt, body=Block()) if isinstance(stmt, _OPEN) else stmt


def changed_by(stmt: Stmt) -> set[Node]:
    """The memory and the names that a statement of a sequence sets."""
    if isinstance(stmt, _OPEN):
        return {stmt.var} if isinstance(stmt, Let) else {stmt.buffer} if isinstance(stmt, Allocate) else set()
    return {node.buffer for node in walk(stmt) if isinstance(node, Store | Free)}


def mentioned_in(node: Node) -> set[Node]:
    """Without the names that it binds itself."""
    nodes = list(walk(node))
    bound = {n.var if isinstance(n, For | Let) else n.buffer for n in nodes if isinstance(n, For | Let | Allocate)}
    used: set[Node] = {n for n in nodes if isinstance(n, Var) or (isinstance(n, Buffer) and n.data is None)}
    return used - bound


def size_of(memory: Node) -> int | None:
    if not isinstance(memory, Buffer) or memory.shape is None or memory.layout:
        return None
    extents = [int(extent.value) for extent in memory.shape if isinstance(extent, Const)]
    return math.prod(extents) if len(extents) == len(memory.shape) else None


def feeding(sequence: Sequence[Stmt], user: Node) -> Iterator[tuple[int, set[Node]]]:
    """From the last back, the places of the statements that `user` depends on, each with what is then still needed."""
    needed = mentioned_in(user)
    for place in reversed(range(len(sequence))):
        stmt = sequence[place]
        if not needed.isdisjoint(changed := changed_by(stmt)):
            needed = (needed | mentioned_in(own_part(stmt))) - (changed if isinstance(stmt, _OPEN) else set())
            yield place, needed


@immutable
class Stretch:
    """The statements of `body` from number `first` up to number `last`, as far as `user`, in that one, needs them."""

    body: Stmt
    first: int
    last: int
    user: Node

    @cached_property
    def sequence(self) -> list[Stmt]:
        return in_turn(self.body)

    @cached_property
    def _feeding(self) -> list[tuple[int, set[Node]]]:
        insist(0 <= self.first <= self.last < len(self.sequence), "there are no such statements")
        return list(feeding(self.sequence[self.first : self.last], self.user))

    @cached_property
    def inputs(self) -> list[Buffer]:
        """What it starts from, in the order of the text."""
        needed = self._feeding[-1][1] if self._feeding else mentioned_in(self.user)
        insist(all(map(size_of, needed)), "the statements depend on more than memory of a fixed size")
        nodes = walk(*(own_part(self.sequence[self.first + place]) for place, _ in self._feeding[::-1]), self.user)
        return [node for node in nodes if isinstance(node, Buffer) and node in needed]

    def followed_by(self, end: Stmt) -> Stmt:
        for stmt in (self.sequence[self.first + place] for place, _ in self._feeding):
            end = replace(stmt, body=end) if isinstance(stmt, _OPEN) else Block((stmt, end))
        return end

    def rewritten(self, root: Stmt, scratch: Buffer, start: Stmt, old: Expr, new: Expr) -> Stmt:
        """`root` with new `scratch`, `start` before the first statement, and `new` for `old` in the last."""
        first, last, around = self.sequence[self.first], self.sequence[self.last], self.body
        every = [stmt for body in bodies(root) for stmt in in_turn(body)]
        insist(all(sum(stmt is one for stmt in every) == 1 for one in (first, last)), "a statement stands twice")

        class Replacing(Mutator):
            def mutate(self, node: Node) -> Any:
                return new if node is old else node if isinstance(node, Buffer) else super().mutate(node)

        class Rewriting(Mutator):
            def mutate(self, node: Node) -> Any:
                if not isinstance(node, Stmt):
                    return node
                changed = super().mutate(node)
                if node is last:
                    own = Replacing().mutate(own_part(changed))
                    changed = replace(own, body=changed.body) if isinstance(changed, _OPEN) else own
                changed = Block((start, changed)) if node is first else changed
                return Allocate(scratch, changed) if node is around else changed

        result: Stmt = Rewriting().mutate(root)
        return result
