"""Finding each memory's dimensions, so that `i*N + j` becomes the affine pair `(i, j)`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import (
    Atom,
    Form,
    Index,
    Junction,
    Point,
    Symbol,
    constant,
    factors,
    symbols_of,
    variable,
)
from verify.checker.arithmetic.moves import Move, eliminate
from verify.checker.obstacle import Obstacle
from verify.checker.problem import Argument
from verify.checker.statements.model import Access, Memory, Model
from verify.checker.statements.translate import of_sizes
from verify.search.arithmetic.digits import divide, natural_split, with_plain_sizes
from verify.search.arithmetic.examples import of_sizes_alone
from verify.search.arithmetic.wording import texts_of
from verify.search.reindex.draft import Draft

_MOST_DIMENSIONS = 12

_Held = list[tuple[Model, Memory]]  # one scratch, or the buffers that hold one argument


@dataclass
class Delinearising:
    """With `panels`, scratch whose stride changes with a loop is taken as fresh in each iteration of that.

    `obstacle` is the first failure that matters. An input that nothing writes has no last writers, so its cells may
    stay as they are; `all_affine` says whether none did.
    """

    drafts: Sequence[Draft]
    is_affine: Callable[[Form], bool] = lambda form: form.is_affine
    panels: bool = False
    obstacle: Obstacle | None = None
    all_affine: bool = True
    failed_on_scratch: bool = False
    _proposals: dict[Model, dict[str, Any]] = field(default_factory=dict)

    def run(self) -> list[Draft]:
        self.problem, self.solver = self.drafts[0].checker.problem, self.drafts[0].checker.solver
        groups: dict[Argument | Memory, _Held] = {}
        for model in (draft.model for draft in self.drafts):
            for memory in model.dimensions:
                groups.setdefault(memory.argument or memory, []).append((model, memory))
        for owner, held in sorted(groups.items(), key=lambda group: isinstance(group[0], Memory)):
            if isinstance(owner, Argument) and any(memory.buffer.layout for _, memory in held):
                for model, memory in held:
                    extents = layout.packed_extents(owner.shape) if (layout := memory.buffer.layout) else owner.shape
                    self._shape([(model, memory)], of_sizes(self.problem, extents))
            else:
                self._shape(held, None)
        return [d.then("reshape", self._proposals[d.model]) if d.model in self._proposals else d for d in self.drafts]

    def _shape(self, held: _Held, required: Point | None) -> None:
        (model, memory), accesses = held[0], [access for model, memory in held for access in model.accesses[memory]]
        replaced = Move([*model.replaced], [*model.replaced.values()])
        shapes = [memory.shape for _, memory in held]
        declared = replaced.all(sorted(shapes, key=lambda shape: -len(shape))[0])
        if memory.argument is None and len(declared) != 1 and all(self._is_as_written(a, declared) for a in accesses):
            return
        scope = [*self.problem.free_sizes, *(symbols_of(*accesses[0].scope) if accesses else ())]
        plans: list[tuple[Point | None, int]] = [(required, 0)] if required is not None else [(declared, 0), (None, 0)]
        if required is None and (len(declared) == 1 or not set(symbols_of(*declared)) <= set(scope)):
            del plans[0]
        if self.panels and memory.argument is None and accesses:
            time = accesses[0].statement.time
            ends = (n + 1 for n, index in enumerate(time) if index.terms and index not in accesses[0].scope)
            plans += [(None, end) for end in ends if all(a.statement.time[:end] == time[:end] for a in accesses)]
        for shape, fresh in plans:
            fixed = frozenset((*scope, *(symbols_of(*accesses[0].statement.time[:fresh]) if fresh else ())))
            dimensions = self._inferred(accesses, memory, declared, fixed) if shape is None else shape
            cells = {access: self._cell(access, dimensions, shape is not None) for access in accesses}
            if (failed := next((access for access, cell in cells.items() if cell is None), None)) is None:
                return self._propose(held, dimensions, cells, fresh)
        if memory.argument and required is None and (rows := self._unless_one_row(accesses, declared, fixed)):
            return self._propose(held, *rows, 0)
        self.all_affine, self.failed_on_scratch = False, self.failed_on_scratch or memory.argument is None
        if any(m.argument is None or m.buffer.layout or model.writes[m] for model, m in held):
            reason = f"a subscript of '{memory.buffer.name}' is not affine in any shape that was tried"
            self.obstacle = self.obstacle or Obstacle(reason, failed.position if failed else None)
        elif len({len(model.dimensions[memory]) for model, memory in held}) > 1:
            self._propose(held, (ix.product(declared),), {access: (access.flat,) for access in accesses}, 0)

    def _unless_one_row(
        self, accesses: list[Access], declared: Point, fixed: frozenset[Symbol]
    ) -> tuple[Point, dict[Access, Point]] | None:
        """Under `rows == 1 || stride >= n`, a single row is as long as the buffer, whatever the stride."""
        size = ix.product(declared)
        facts = (fact for fact in logic.conjuncts(self.solver.facts) if isinstance(fact, Junction))
        for is_single in (member for fact in facts for member in fact.members):
            symbols = symbols_of(is_single)
            length = Move(symbols, eliminate(symbols, is_single)[1])(size)
            for stride in _symbolic_strides([a.flat for a in accesses], fixed) if length.is_affine else ():
                extent, cells = ix.choose(is_single, length, stride), dict[Access, Point]()
                for access in accesses:
                    domain = access.place.domain
                    cell = natural_split(access.flat, stride, logic.both(domain, logic.negate(is_single)), self.solver)
                    if cell is None or not cell[0].is_affine:
                        break
                    is_first = logic.both(logic.equal(cell[0], 0), logic.within(cell[1], length))
                    if not self.solver.never(logic.both(domain, is_single, logic.negate(is_first))):
                        break
                    cells[access] = cell
                else:
                    return (divide(size, stride), extent), cells
        return None

    def _propose(self, held: _Held, dimensions: Point, cells: dict[Access, Any], fresh: int) -> None:
        for model, memory in held:
            accesses, old = model.accesses[memory], model.dimensions[memory]
            if fresh or len(old) != len(dimensions) or any(cells[access] != access.cell for access in accesses):
                texts = {access.name: texts_of(cells[access]) for access in accesses}
                shape = texts_of(dimensions if memory.argument else (*map(_or_zero, dimensions[:1]), *dimensions[1:]))
                self._proposals.setdefault(model, {})[memory.name] = {
                    "dimensions": shape,
                    "fresh": fresh,
                    "cells": texts,
                }

    def _is_as_written(self, access: Access, dimensions: Point) -> bool:
        return len(access.cell) == len(access.memory.shape) == len(dimensions) and all(map(self.is_affine, access.cell))

    def _cell(self, access: Access, dimensions: Point, declared: bool) -> Point | None:
        if (declared or len(dimensions) == 1) and self._is_as_written(access, dimensions):
            return access.cell
        rest, digits = access.flat, []
        for extent in reversed(dimensions[1:]):
            if split := natural_split(rest, extent, access.place.domain, self.solver):
                rest, digit = split
            elif self.is_affine(rest) and not extent.terms:
                rest, digit = ix.floor_divide(rest, extent), ix.modulo(rest, extent)
            else:
                return None
            digits.append(digit)
        return (rest, *reversed(digits))[: len(dimensions)] if self.is_affine(rest) else None

    def _inferred(self, accesses: list[Access], memory: Memory, declared: Point, fixed: frozenset[Symbol]) -> Point:
        """Dimensions from the strides of the accesses, which may depend on the `fixed` symbols."""
        symbolic = not all(self.is_affine(access.flat) for access in accesses)
        rests = {access: access.flat for access in accesses if symbolic or access.writes}
        extents: list[Index] = []
        while len(extents) < _MOST_DIMENSIONS and not (symbolic and all(map(self.is_affine, rests.values()))):
            if symbolic:
                candidates = list(_symbolic_strides(list(rests.values()), fixed))
            else:
                candidates = [*map(constant, sorted({abs(k) for rest in rests.values() for _, k in rest.terms} - {1}))]
            for extent in candidates:
                # A fill or a fused copy of scratch runs over all of it, and can take any constant shape.
                if highs := self._highs(rests, extent, may_sweep=not symbolic and memory.argument is None):
                    rests = highs
                    extents.insert(0, extent)
                    break
            else:
                break
        size, row = ix.product(declared), ix.product(extents)
        if not size.is_affine and divide(size, row) * row is not size:  # the facts may make it whole rows
            size, row = (with_plain_sizes(index, self.solver.facts) for index in (size, row))
        return (divide(size, row), *extents)

    def _highs(self, rests: dict[Access, Index], extent: Index, may_sweep: bool) -> dict[Access, Index] | None:
        highs = {}
        for access, rest in rests.items():
            split = natural_split(rest, extent, access.place.domain, self.solver)
            if split is None and (len(rest.terms) > 1 or not may_sweep):
                return None
            highs[access] = split[0] if split else ix.floor_divide(rest, extent)
        return highs


def _or_zero(extent: Index) -> Index:
    """Nothing rests on the first extent of scratch, which may speak of counters that are gone."""
    return extent if of_sizes_alone(extent) else constant(0)


def _symbolic_strides(indices: Sequence[Index], fixed: frozenset[Symbol]) -> Iterator[Index]:
    """What multiplies each counter, where that depends on the sizes; smaller candidates first."""
    strides: dict[Index, None] = {}
    for index in indices:
        coefficients: dict[tuple[Atom, ...], Index] = {}
        for atom, k in index.terms:
            counters = tuple(factor for factor in factors(atom) if not factor.symbols <= fixed)
            rest = ix.product([variable(factor) for factor in factors(atom) if factor not in counters])
            coefficients[counters] = coefficients.get(counters, constant(0)) + rest * k
        for counters, stride in coefficients.items():
            if counters and stride.terms and stride.is_affine:
                content = math.gcd(stride.constant, *(k for _, k in stride.terms))
                descends = stride.high <= 0 or (stride.low < 0 and stride.terms[-1][1] < 0)
                primitive = divide(-stride if descends else stride, constant(content))
                strides.update(dict.fromkeys((primitive * content, primitive)))
                if descends and stride.high > 0:  # as the width of a tile is, `min(16 * t + 16, n) - 16 * t`
                    strides[stride] = None
            elif not counters:
                products = (atom for atom, _ in stride.terms if not atom.is_affine)
                strides.update(dict.fromkeys(variable(factor) for atom in products for factor in factors(atom)))
    yield from sorted(strides, key=lambda stride: abs(stride.terms[-1][1]))
