"""The smallest affine space through a growing set of integer points."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress

from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import FALSE, Formula, Index, combination, symbols_of, variable
from verify.checker.arithmetic.moves import Move
from verify.checker.obstacle import Obstacle
from verify.checker.solver import Solver, Values
from verify.search.arithmetic.examples import evaluate
from verify.search.arithmetic.neighbours import neighbours

_VAST = 1 << 400  # its square still fits a float. A second query is dear, so smaller points stand
_MODEST = 1 << 10


class Hull:
    """Equations over `coordinates`, each solved for as late a coordinate as possible. It starts out empty."""

    def __init__(self, coordinates: Sequence[Index]) -> None:
        self.coordinates = [index for index in dict.fromkeys(coordinates) if index.terms]
        self.formula: Formula = FALSE
        self._rows: list[list[int]] | None = None  # each is a constant, then the coefficients

    def _add(self, values: Sequence[int]) -> None:
        count = len(values)
        if self._rows is None:
            self._rows = [[-value, *(int(m == n) for m in range(count))] for n, value in enumerate(values)]
            return
        misses = [row[0] + sum(k * value for k, value in zip(row[1:], values, strict=True)) for row in self._rows]
        # Giving up the earliest equation that fails keeps the others solved for their own coordinates.
        if (first := next((n for n, miss in enumerate(misses) if miss), None)) is not None:
            lost, scale = self._rows.pop(first), misses.pop(first)
            self._rows = [
                _primitive([a * scale - b * miss for a, b in zip(row, lost, strict=True)]) if miss else row
                for row, miss in zip(self._rows, misses, strict=True)
            ]

    def _index(self, row: Sequence[int]) -> Index:
        scaled = [(index, k) for index, k in zip(self.coordinates, row[1:], strict=True) if k]
        terms = [(atom, j * k) for index, k in scaled for atom, j in index.terms]
        return combination(terms, row[0] + sum(index.constant * k for index, k in scaled))

    def cover(self, context: Formula, move: Move, solver: Solver) -> bool:
        """Grows until Z3 shows that all the points which `move` gives in `context` are inside. True if it grew."""
        before, places = self.formula, move.all(self.coordinates)
        while (model := _modest_example(logic.both(context, logic.negate(move(self.formula))), solver)) is not None:
            for point in (model, *neighbours(model, context, places, solver)):
                self._add([evaluate(place, point) for place in places])
            self.formula = logic.all_of(logic.equal(self._index(row), 0) for row in self._rows or ())
        return self.formula is not before


def _modest_example(formula: Formula, solver: Solver) -> Values | None:
    """A vast point gives vast coefficients, and those a vaster point."""
    found = solver.example(formula)
    if found and max(map(abs, found.values())) > _VAST:
        wide = (variable(s) for s in symbols_of(formula, solver.facts) if s.low <= _MODEST and s.high >= -_MODEST)
        with suppress(Obstacle):
            return solver.example(logic.both(formula, *(logic.within(s + _MODEST, 2 * _MODEST) for s in wide))) or found
    return found


def _primitive(row: list[int]) -> list[int]:
    factor = math.gcd(*row)
    return [k // factor for k in row]
