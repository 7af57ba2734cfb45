"""Rule *table*: a look-up in a table that the program filled from a formula is that formula, at the subscript.

Proposed: a statement of a block. Shown, from the text:

    it is a nest of loops from 0 that stores the formula at each point of their counters, and does not read the table;
    one subscript may also be made of a vector's number and its lane;
    the look-ups that are replaced come later in that block, with no write or free between them and the nest that
    touches the table or anything that the formula reads;
    no two iterations of a concurrent loop fill the same table, since their writes alone would be no race.

A subscript must then lie within what the nest filled.
"""

from __future__ import annotations

from dataclasses import replace

from refimpl.immutable import immutable
from refimpl.ir import (
    Allocate,
    Assert,
    Attribute,
    Block,
    Checked,
    Const,
    Expr,
    For,
    Free,
    Let,
    Load,
    LoopKind,
    Mutator,
    Node,
    Stmt,
    Store,
    Var,
    While,
    build,
    find,
    substitute,
    walk,
)
from refimpl.ir.analysis import mentions, read_buffers
from verify.checker.obstacle import Obstacle, insist
from verify.checker.proof import numbered
from verify.checker.statements.values import Guarded

PROPOSAL = [{"block": int, "statement": int}]


@immutable
class Table:
    """`store` runs for all values of its subscripts, which are counters, from 0 up to their `stops`."""

    store: Store
    stops: dict[Var, Expr]


def table_filled_by(stmt: Stmt) -> Table | None:
    stops: dict[Var, Expr] = {}
    names: dict[Var, Expr] = {}
    while True:
        match stmt:
            case Block() if len(rest := [inner for inner in stmt.statements if not _only_checks(inner)]) == 1:
                stmt = rest[0]
            case Attribute() | Assert():
                stmt = stmt.body
            case For(start=Const(value=0), step=1) if not mentions(stop := substitute(stmt.stop, names), stops):
                stops[stmt.var], stmt = stop, stmt.body
            case Let() if stops:
                names[stmt.var], stmt = substitute(stmt.value, names), stmt.body
            case Store() if stops:
                store, stops = _without_lanes(substitute(stmt, names), stops)
                whole = len(store.indices) == len(stops) and {id(index) for index in store.indices} == set(
                    map(id, stops)
                )
                steady = store.buffer not in read_buffers(store.value) and not find(Load, *stops.values())
                return Table(store, stops) if whole and steady else None
            case _:
                return None


def _only_checks(stmt: Stmt) -> bool:
    return isinstance(stmt, Assert) and not any(isinstance(node, Store | Free) for node in walk(stmt))


def _without_lanes(store: Store, stops: dict[Var, Expr]) -> tuple[Store, dict[Var, Expr]]:
    """A fill at `i * n + lane`, for all `lane` below a constant `n`, as one loop over the cells."""
    match store.indices, list(stops.items()):
        case (index,), [(outer, count), (lane, Const(value=int(width)))] if width > 0 and outer.dtype is lane.dtype:
            if index == build.add(build.mul(outer, width), lane) and index.dtype.is_signed:
                cell = Var("cell", index.dtype)
                value = substitute(store.value, {outer: build.floordiv(cell, width), lane: build.floormod(cell, width)})
                return replace(store, indices=(cell,), value=value), {cell: build.mul(count, width)}
    return store, stops


def with_formula(body: Stmt, block_number: int, place: int) -> Stmt:
    block = numbered(find(Block, body), block_number)
    if (table := table_filled_by(numbered(block.statements, place))) is None:
        raise Obstacle("a statement that is proposed as filling a table does not")
    for nodes in ([*walk(loop)] for loop in find(For, body) if loop.kind is LoopKind.CONCURRENT):
        is_own = any(isinstance(node, Allocate) and node.buffer is table.store.buffer for node in nodes)
        insist(is_own or not any(node is block for node in nodes), "threads share a table, so its look-ups may race")
    later = _LookUps(table).mutate(Block(block.statements[place + 1 :])).statements
    changed = replace(block, statements=(*block.statements[: place + 1], *later))

    class Replacement(Mutator):
        def mutate_Block(self, other: Block) -> Block:
            return changed if other is block else self.mutate_children(other)

    result: Stmt = Replacement().mutate(body)
    return result


class _LookUps(Mutator):
    """It meets the nodes in the order in which they run. The table is `intact` up to the first that may change it."""

    def __init__(self, table: Table) -> None:
        super().__init__()
        self.table, self.intact = table, True
        self.sources = {table.store.buffer, *read_buffers(table.store.value)}

    def _changes(self, stmt: Stmt) -> bool:
        return any(isinstance(node, Store | Free) and node.buffer in self.sources for node in walk(stmt))

    def mutate_For(self, loop: For | While) -> Node:
        self.intact &= not self._changes(loop)
        return self.mutate_children(loop)

    def mutate_Store(self, stmt: Store | Free) -> Node:
        result = self.mutate_children(stmt)
        self.intact &= not self._changes(stmt)
        return result

    mutate_While, mutate_Free = mutate_For, mutate_Store

    def mutate_Buffer(self, buffer: Node) -> Node:
        return buffer

    def mutate_Load(self, load: Load) -> Expr:
        store, load = self.table.store, self.mutate_children(load)
        if not (self.intact and load.buffer is store.buffer and len(load.indices) == len(store.indices)):
            return load
        given = {var: index for var, index in zip(store.indices, load.indices, strict=True) if isinstance(var, Var)}
        checks = (
            Checked(given[var], stop, load.buffer.name, position=load.position)
            for var, stop in self.table.stops.items()
        )
        value = substitute(store.value, {var: build.cast(index, var.dtype) for var, index in given.items()})
        return Guarded(tuple(checks), value, position=load.position)
