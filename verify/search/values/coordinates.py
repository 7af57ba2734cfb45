"""The indices among which a relation's equations are looked for."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import (
    Choice,
    Comparison,
    Index,
    Least,
    Point,
    Symbol,
    constant,
    point_of,
    symbols_of,
    variable,
)
from verify.checker.arithmetic.index import choose, minimum
from verify.checker.arithmetic.moves import Move
from verify.checker.dataflow.outputs import Output
from verify.checker.dataflow.targets import Instance, Target, indices_of
from verify.checker.problem import Argument
from verify.checker.statements.model import Access, Counted, Entry, Model, Statement, values_within
from verify.search.arithmetic.examples import compound_atoms, of_sizes_alone
from verify.search.reindex.templates import MOST_ROWS


class Coordinates:
    """Counters alone do not make the relations linear: remainders and clamps in the subscripts must join them."""

    def __init__(self, models: Iterable[Model]) -> None:
        self._clamps: dict[tuple[object, ...], tuple[Symbol, Index]] = {}
        self._last_rows: dict[Argument | None, dict[int, Index]] = {}
        self._known: dict[Statement, Point] = {}
        for access in (access for model in models for found in model.accesses.values() for access in found):
            for axis, row, last in _clamps(access.cell):
                if len(row.symbols) == 1:
                    self._clamps[row.low, row.high, last] = symbols_of(row)[0], minimum(row, last)
                if access.writes and last.high < MOST_ROWS:
                    self._last_rows.setdefault(access.memory.argument, {})[axis] = last

    def of(self, end: Target) -> Point:
        if not isinstance(end, Instance):
            return indices_of(end)
        if (statement := end.operation.statement) not in self._known:
            self._known[statement] = self._of_statement(statement)
        return self._known[statement]

    def of_cell(self, output: Output) -> Point:
        """The last live row of a tile is written again by those past the edge, so it may come from the tile's last."""
        cell, clamped = point_of(output.cell), self._last_rows.get(output.argument, {})
        axes = ((cell[n], last) for n, last in clamped.items() if n < len(cell))  # a packed buffer has more
        rows = (choose(logic.equal(row, last), constant(int(last.high)), row) for row, last in axes)
        return (*cell, *rows)

    def _of_statement(self, statement: Statement) -> Point:
        leaves = (value.index for value in values_within(statement.roots) if isinstance(value, Counted | Entry))
        cells = (index for access in statement.accesses for index in (*access.cell, *_plain(access)))
        # A tail has no counter for its tile, whose number is in the condition that leads to it.
        tests = (part.index for part in logic.conjuncts(statement.place.domain) if isinstance(part, Comparison))
        rows = (  # other loops go through the same rows
            Move([row], [variable(own)])(clamp)
            for (row, clamp), own in itertools.product(self._clamps.values(), statement.counters)
            if (own.low, own.high) == (row.low, row.high)
        )
        indices = (*cells, *leaves, *filter(of_sizes_alone, tests), *rows)
        return (*statement.point, *compound_atoms(index for index in indices if index.is_affine))


def _clamps(cell: Point) -> Iterator[tuple[int, Index, Index]]:
    """Each `min(row, last)` in it, for a short counter and a size, with its axis."""
    for axis, index in enumerate(cell):
        for atom in (atom for atom in index.parts if isinstance(atom, Least)):
            for row, last in ((atom.a, atom.b), (atom.b, atom.a)):
                if of_sizes_alone(last) and row.terms and row.high - row.low < MOST_ROWS:
                    yield axis, row, last


def limits(end: Target) -> list[Index]:
    """The rounded sizes in its loops' bounds. A whole sum is the instance at which they end."""
    bounds = logic.conjuncts(end.operation.statement.place.domain) if isinstance(end, Instance) else ()
    return [*filter(of_sizes_alone, compound_atoms(b.index for b in bounds if isinstance(b, Comparison)))]


def _plain(access: Access) -> Point:
    """Its flat position, unless that only spells its rows case by case."""
    by_rows = len(access.cell) > 1 and any(isinstance(atom, Choice) for atom in access.flat.parts)
    return () if by_rows else (access.flat,)
