"""Finding runs of statements that are copies of each other, for the rules *stack* and *roll*."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from refimpl.immutable import immutable
from verify.checker.arithmetic.forms import Index, Symbol, constant, symbols_of
from verify.checker.arithmetic.moves import Move
from verify.checker.rules.reindex.copying import Copying
from verify.checker.rules.reindex.roll import Forms, outline
from verify.checker.statements.model import Access, Memory, Model, Statement
from verify.search.reindex.draft import Draft
from verify.search.reindex.templates import Templates, apart_from_constants, constants, of_full_tile

_FEWEST_COPIES = 3
_FEWEST_STATEMENTS = 6  # fewer cost less as they are
_MOST_COPIES_LEFT = 8  # beyond that, conditions that differ in form are worth a template
_LONGEST_COPY = 64  # in statements and loops of one block

_Item = list[Statement]  # a statement of a block, or those of one loop in it


@immutable
class _Run:
    depth: int
    copies: list[list[Statement]]


def rolled(draft: Draft) -> Draft:
    """The draft itself, if it has nothing to roll. Loops are rolled before the copies that they are a part of."""
    while len(draft.model.statements) >= _FEWEST_STATEMENTS and (shorter := _roll_once(draft)):
        draft = shorter
    if not any(len(tuple(filter(_is_copy_number, s.counters))) > 1 for s in draft.model.statements):
        return draft
    while shorter := _roll_once(draft, leftovers=True):  # what is left of a register tile multiplies the cases
        draft = shorter
    return _with_rows_rolled(draft)


def _is_copy_number(symbol: Symbol) -> bool:
    return symbol.label == "copy"


def _with_rows_rolled(draft: Draft) -> Draft:
    """However few statements fill or store the rows of a rolled tile, each is one more case for those that follow."""
    tiles = {
        memory
        for memory, accesses in draft.model.accesses.items()
        if any(_is_copy_number(symbol) for access in accesses for symbol in symbols_of(*access.scope))
    }

    def kind(item: _Item) -> Hashable:
        statement, *others = item
        is_plain = not others and not any(map(_is_copy_number, statement.counters))
        is_of_tile = any(access.memory in tiles for access in statement.accesses)
        return outline(item, len(statement.time)) if is_plain and is_of_tile else id(item)

    proposal = []
    for depth, items in _blocks(draft.model, _FEWEST_COPIES):
        for first, *others in (list(group) for _, group in itertools.groupby(items, kind)):
            if others and len({outline(item, depth) for item in (first, *others)}) == 1:
                proposal.append({"first": first[0].name, "length": 1, "counts": [1 + len(others)], "depth": depth})
    return draft.then("roll", proposal, template=Templates(draft.checker.solver)) if proposal else draft


def _roll_once(draft: Draft, leftovers: bool = False) -> Draft | None:
    """The `leftovers` of a rolled tile are taken however short they are, and keep the grids that they have."""
    fewest = _FEWEST_COPIES if leftovers else _FEWEST_STATEMENTS
    runs = [run for depth, items in _blocks(draft.model, fewest) for run in _runs(items, depth, fewest)]
    if stacks := _stacks(draft.model, runs):
        draft = draft.then("stack", [{memory.name: [row] for row, memory in enumerate(rows)} for rows in stacks])
    named = {statement.name: statement for statement in draft.model.statements}
    proposal, taken = list[dict[str, Any]](), set[str]()
    for run in sorted(runs, key=lambda run: -run.depth):
        copies = [[named[statement.name] for statement in copy] for copy in run.copies]
        if taken.isdisjoint(names := {statement.name for copy in copies for statement in copy}):
            grids = list(_grids(copies, run.depth, fewest))
            if len(copies) - sum(math.prod(counts) - 1 for _, counts in grids) > _MOST_COPIES_LEFT:
                grids = list(_grids(copies, run.depth, fewest, any_conditions=True))
            for first, counts in grids:
                proposal.append({"first": first[0].name, "length": len(first), "counts": counts, "depth": run.depth})
                taken |= names
    # The steps that a register tile goes through count its rows and columns alike, or their relation is not linear.
    finest = {math.prod(counts): counts for counts in sorted((step["counts"] for step in proposal), key=len)}
    for step in (step for step in proposal if len(step["counts"]) == 1 and not leftovers):
        step["counts"] = finest[step["counts"][0]]
    return draft.then("roll", proposal, template=Templates(draft.checker.solver)) if proposal else None


def _blocks(model: Model, fewest: int) -> Iterator[tuple[int, list[_Item]]]:
    pending = [(0, model.statements)]
    for depth, statements in pending:
        groups = [list(group) for _, group in itertools.groupby(statements, lambda s: s.time[depth])]  # noqa: B023
        if not statements[0].time[depth].terms and len(groups) >= _FEWEST_COPIES:
            yield depth, groups
        pending += [(depth + 1, g) for g in groups if len(g) >= fewest and len(g[0].time) > depth + 1]


def _kind(item: _Item, depth: int) -> Hashable:
    """Its outline, whichever scratch it uses."""
    return outline(item, depth, lambda memory: memory.argument or memory.buffer.dtype)


def _runs(items: list[_Item], depth: int, fewest: int) -> Iterator[_Run]:
    """Stretches whose kinds repeat. At each start it takes the period that covers most."""
    numbers: dict[Hashable, int] = {}
    kinds, start = [numbers.setdefault(_kind(item, depth), len(numbers)) for item in items], 0
    while start < len(items):
        period, count = 1, 1
        for length in range(1, min(_LONGEST_COPY, (len(items) - start) // _FEWEST_COPIES) + 1):
            if length % period or count < _FEWEST_COPIES:
                same = itertools.takewhile(lambda n: kinds[n] == kinds[n - length], range(start + length, len(items)))  # noqa: B023
                copies = 1 + sum(1 for _ in same) // length
                if copies >= _FEWEST_COPIES and copies * length > period * count:
                    period, count = length, copies
        starts = range(start, start + period * count, period)
        found = [[statement for item in items[n : n + period] for statement in item] for n in starts]
        if count >= _FEWEST_COPIES and count * len(found[0]) >= fewest:
            yield _Run(depth, found)
        start += period * count


def _stacks(model: Model, runs: Sequence[_Run]) -> list[list[Memory]]:
    """The pieces of scratch that play one part in the copies of some run, in the order of their declarations."""
    groups: dict[Memory, set[Memory]] = {}
    for run in runs:
        for accesses in zip(
            *([a for statement in copy for a in statement.accesses] for copy in run.copies), strict=True
        ):
            pieces = {access.memory for access in accesses}
            if len(pieces) > 1:
                joined = pieces.union(*{id(groups[m]): groups[m] for m in pieces if m in groups}.values())
                groups.update(dict.fromkeys(joined, joined))
    stacks: dict[int, list[Memory]] = {}
    for memory in (memory for memory in model.dimensions if memory in groups):
        stacks.setdefault(id(groups[memory]), []).append(memory)
    return [rows for rows in stacks.values() if len({len(a.address) for m in rows for a in model.accesses[m]}) == 1]


class _Cells(Copying):
    def access(self, access: Access) -> Access:
        return replace(access, flat=constant(0), cell=tuple(map(of_full_tile, access.cell)))


def _telling_forms(statement: Statement) -> list[Any]:
    """Without flat positions, whose strides may be sizes, and with the rows of a full tile."""
    has_rows = any(len(access.cell) > 1 and access.memory.argument for access in statement.accesses)
    return Forms(_Cells().statement(statement) if has_rows else statement).found


def _grids(
    copies: list[list[Statement]], depth: int, fewest: int, any_conditions: bool = False
) -> Iterator[tuple[list[Statement], list[int]]]:
    """Stretches of copies whose constants are linear in their places in a grid: the first copy, and the grid."""
    shapes, vectors = [], []
    for copy in copies:
        forms = [Move(s.counters, t.point)(f) for s, t in zip(copy, copies[0], strict=True) for f in _telling_forms(s)]
        forms = [form for form in forms if isinstance(form, Index) or not any_conditions]
        shapes.append((outline(copy, depth), *map(apart_from_constants, forms)))
        vectors.append([k for form in forms for k in constants(form)])

    def stride(a: int, b: int) -> list[int] | None:
        return [y - x for x, y in zip(vectors[a], vectors[b], strict=True)] if shapes[a] == shapes[b] else None

    start = 0
    while start < len(copies):
        counts, size = list[int](), 1
        while start + 2 * size <= len(copies) and (step := stride(start, start + size)) is not None:
            later = range(start + size, len(copies))
            count = 1 + sum(1 for _ in itertools.takewhile(lambda n: stride(n - size, n) == step, later)) // size  # noqa: B023
            if count == 1:
                break
            counts, size = [count, *counts], size * count
        if size >= _FEWEST_COPIES and size * len(copies[0]) >= fewest:
            yield copies[start], counts
            start += size
        else:
            start += 1
