"""Rule *chunks*: plain memories stand for a pool behind any valid table.

A *place* is `cell * chunk + within`, for a cell of the table and an element of a chunk. A table is valid if two cells
hold one entry exactly when they are one cell, or both lie outside the data. An access reaches `pool[entry, within]`.

Proposed: cases that send each place to an element of a plain memory, or to the pad value.
Shown: a place goes to the tensor, at its own subscripts, exactly if it holds an element. Any other goes within the
bounds of its memory, which starts with the pad value exactly if the pool does there. It goes to that value itself only
if the pool is never written. And two places go to one element exactly when they reach one element of the pool.

So a program that uses entries only to pick a chunk reads and writes the same values on the memories as on the pool.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence

from refimpl.immutable import immutable
from refimpl.indirect.contract import grid_extents, origin
from refimpl.ir import Buffer, Expr, Indirection, Load, Var
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import FALSE, TRUE, Formula, Index, Point, Symbol, point_of
from verify.checker.problem import Problem, Side
from verify.checker.statements.places import Place
from verify.checker.statements.translate import Translator, of_sizes, sizes_of


@immutable
class StandIn:
    """The first of `cases` whose condition holds at `place` is taken, or else the last. None is the pad value.

    `filled` are the memories that start with the pad value.
    """

    held: Indirection
    is_written: bool
    tensor: Buffer
    filled: Collection[Buffer]
    place: tuple[Var, ...]
    cases: Sequence[tuple[Expr, Load | None]]


class _Access:
    """Any one access that is within the table and its chunk."""

    def __init__(self, problem: Problem, side: Side, plain: StandIn, tag: str) -> None:
        held, axes = plain.held, range(len(plain.held.chunk))
        self.cell = point_of(Symbol.of(f"cell{axis}_{tag}", 0) for axis in axes)
        self.within = point_of(Symbol.of(f"within{axis}_{tag}", 0, held.chunk[axis] - 1) for axis in axes)
        shape, grid, table = (
            of_sizes(problem, extents, side)
            for extents in (held.shape, grid_extents(held.shape, held.chunk), held.table.extents)
        )
        among_data = [cell - first for cell, first in zip(self.cell, origin(held.chunk, held.padding), strict=True)]
        self.at = tuple(among_data[axis] * held.chunk[axis] + self.within[axis] for axis in axes)
        self.in_data, self.is_element = _inside(among_data, grid), _inside(self.at, shape)
        beyond = (logic.at_least(self.at[a], shape[a]) for a in axes if held.slack_filled and held.padding[a][1])
        self.is_padding = logic.either(logic.negate(self.in_data), *beyond)

        values = sizes_of(problem, side)
        values |= {plain.place[axis]: self.cell[axis] * held.chunk[axis] + self.within[axis] for axis in axes}
        read, left = Translator(problem.solver, values), _inside(self.cell, table)
        self.cases: list[tuple[Formula, Buffer | None, Point]] = []
        for n, (condition, element) in enumerate(plain.cases, 1):
            holds = TRUE if n == len(plain.cases) else read.formula(condition, Place())
            subscripts = read.point(element.indices, Place()) if element else ()
            self.cases.append((logic.both(left, holds), element.buffer if element else None, subscripts))
            left = logic.both(left, logic.negate(holds))


def _inside(point: Sequence[Index], shape: Point) -> Formula:
    return logic.all_of(itertools.starmap(logic.within, zip(point, shape, strict=True)))


def confirm_stand_in(problem: Problem, side: Side, plain: StandIn) -> None:
    def show(where: Formula, holds: Formula, claim: str) -> None:
        claim = f"behind the table of {plain.tensor.name}, {claim}"
        problem.solver.rule_out(logic.both(where, logic.negate(holds)), claim, plain.tensor.position)

    one, other = (_Access(problem, side, plain, tag) for tag in "ab")
    for where, memory, at in one.cases:
        if memory is plain.tensor:
            show(where, logic.both(one.is_element, logic.all_equal(at, one.at)), "an element keeps its place")
        elif memory is None:
            show(where, FALSE if plain.is_written else one.is_padding, "only padding is taken for the pad value")
        else:
            fits = logic.both(logic.negate(one.is_element), _inside(at, of_sizes(problem, memory.extents, side)))
            show(where, fits, f"{memory.name} takes what is no element")
            is_filled = one.is_padding if memory in plain.filled else logic.negate(one.is_padding)
            show(where, is_filled, f"{memory.name} starts as the pool does")
    both_outside = logic.both(logic.negate(one.in_data), logic.negate(other.in_data))
    same_entry = logic.either(logic.all_equal(one.cell, other.cell), both_outside)
    meet = logic.both(same_entry, logic.all_equal(one.within, other.within))
    for (where, memory, at), (there, second, to) in itertools.product(one.cases, other.cases):
        if memory and second:
            same = logic.all_equal(at, to) if memory is second else FALSE
            show(logic.both(where, there), logic.negate(logic.differ(same, meet)), "accesses meet as in the pool")
