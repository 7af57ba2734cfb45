"""Rule *fuse*: a loop and loops within it are counted in one number, as a tile and its points are in `t * w + l`.

Proposed: an outer counter `t`, a width `w` that depends on the sizes alone, and inner counters `l`, each with a start
`s`. Shown:

    each statement within the outer loop is within exactly one of the inner loops, and there t >= 0 and 0 <= l - s < w.

So `p = t * w + l - s` pairs the instances one to one. They keep their order, in which `p // w` stands for `t`, unless
the two loops are one nest, whose order is that of `p`. Only such a nest keeps its races.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from refimpl.ir import LoopKind
from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import Formula, Index, Point, Symbol, variable
from verify.checker.arithmetic.logic import F
from verify.checker.arithmetic.moves import Move
from verify.checker.checker import Checker
from verify.checker.obstacle import insist
from verify.checker.rules.reindex.copying import Copying, is_within, loop_named, places_of
from verify.checker.statements.model import Model
from verify.checker.statements.places import Loop, Place

PROPOSAL = {"loop": str, "width": str, "starts": {str: str}}


def apply(checker: Checker, model: Model, name: str, proposal: dict[str, Any]) -> Model:
    outer, width = loop_named(model, proposal["loop"]), checker.parser().index(proposal["width"])
    loops = [loop_named(model, inner) for inner in proposal["starts"]]
    starts = checker.parser([outer.counter]).point([*proposal["starts"].values()])
    inners = [_Inner(outer, loop, width, start) for loop, start in zip(loops, starts, strict=True)]
    change = _Fusion(outer.counter, inners, is_nest=len(loops) == 1)
    for time in (statement.time for statement in model.statements):
        tile = [n for n, index in enumerate(time) if index is variable(outer.counter)]
        points = [n for n, index in enumerate(time) if index in [variable(loop.counter) for loop in loops]]
        insist(len(tile) == len(points) and all(map(int.__lt__, tile, points)), "a statement is no point of its tile")
        change.is_nest &= not (tile and any(index.terms for index in time[tile[0] + 1 : points[0]]))
    kinds = {loop.kind for loop in (outer, *loops) if loop.kind.can_race}
    excuses_more = LoopKind.LOCKSTEP in kinds or (LoopKind.CONCURRENT in kinds and len(kinds) > 1)
    keeps_races = change.is_nest and not excuses_more
    insist(model.is_safe or keeps_races, "these loops can be fused only once they are shown safe")
    for domain, inner in dict.fromkeys((at.domain, change.inner(at)) for at in places_of(model)):
        if inner:
            checker.solver.rule_out(logic.both(domain, logic.negate(inner.fits)), "each point lies within its tile")
    replaced = {loop.counter: variable(loop.counter) for loop in (outer, *loops)} | model.replaced
    for inner in inners:
        replaced = {old: inner.move(new) for old, new in replaced.items()}
    return replace(change.model(model), replaced=replaced)


class _Inner:
    """One inner loop. `fused` takes its place."""

    def __init__(self, outer: Loop, inner: Loop, width: Index, start: Index) -> None:
        tile, self.counter = variable(outer.counter), inner.counter
        self.fits = logic.both(logic.at_least(tile, 0), logic.within(variable(inner.counter) - start, width))
        point = Symbol.of(f"{inner.counter.name}_fused", 0, ((tile + 1) * width).high - 1, outer.counter.label)
        self.fused = replace(outer if outer.kind.can_race else inner, counter=point)
        number, place = ix.floor_divide(variable(point), width), ix.modulo(variable(point), width)
        self.move = Move([outer.counter, inner.counter], [number, place + Move([outer.counter], [number])(start)])
        self.bounds = logic.both(logic.at_least(width, 1), self.move.in_range)


@dataclass
class _Fusion(Copying):
    outer: Symbol
    inners: list[_Inner]
    is_nest: bool

    def inner(self, at: Place) -> _Inner | None:
        return next((inner for inner in self.inners if is_within(at, inner.counter)), None)

    def form(self, form: F, at: Place) -> F:
        return inner.move(form) if (inner := self.inner(at)) else form

    def domain(self, formula: Formula, at: Place) -> Formula:
        return logic.both(inner.bounds, inner.move(formula)) if (inner := self.inner(at)) else formula

    def counters(self, point: Point, at: Place) -> Point:
        if not (inner := self.inner(at)):
            return point
        tile, own = variable(self.outer), variable(inner.counter)
        kept = [index for index in point if not (index is tile and self.is_nest and own in point)]
        return tuple(variable(inner.fused.counter) if index is own else self.entry(index, at) for index in kept)

    def loops(self, at: Place) -> tuple[Loop, ...]:
        if not (inner := self.inner(at)):
            return at.loops
        kept = (loop for loop in at.loops if loop.counter is not self.outer)
        return tuple(inner.fused if loop.counter is inner.counter else loop for loop in kept)
