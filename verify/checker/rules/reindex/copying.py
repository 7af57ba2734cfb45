"""Copying statements with their forms changed."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from verify.checker.arithmetic.forms import Formula, Index, Point, Symbol, variable
from verify.checker.arithmetic.logic import F
from verify.checker.obstacle import Obstacle, insist
from verify.checker.statements import model as m
from verify.checker.statements.model import Access, Model, Statement
from verify.checker.statements.places import Hazard, Loop, Place


class Copying:
    """By itself it changes nothing. Each method is given the old place at which the form is evaluated."""

    def form(self, form: F, at: Place) -> F:
        return form

    def domain(self, formula: Formula, at: Place) -> Formula:
        """For a formula that says which instances there are."""
        return self.form(formula, at)

    def counters(self, point: Point, at: Place) -> Point:
        """For a time or a scope."""
        return tuple(self.entry(index, at) for index in point)

    def entry(self, index: Index, at: Place) -> Index:
        new = self.form(index, at)
        insist(new.terms or not index.terms, "a constant in a time is a place in the text, and no counter's value")
        return new

    def loops(self, at: Place) -> tuple[Loop, ...]:
        return at.loops

    def access(self, access: Access) -> Access:
        """For each access, once it has been copied."""
        return access

    def model(self, model: Model) -> Model:
        statements, hazards = [*map(self.statement, model.statements)], [*map(self.hazard, model.hazards)]
        return replace(model, statements=statements, hazards=hazards)

    def hazard(self, old: Hazard) -> Hazard:
        at = old.place
        reach = old.reach and self.form(old.reach, at)
        return replace(old, place=self._place(at), condition=self.form(old.condition, at), reach=reach)

    def _place(self, at: Place) -> Place:
        return Place(self.domain(at.domain, at), self.loops(at), at.trail)

    def statement(self, old: Statement) -> Statement:
        at = old.place
        new = Statement(old.name, self._place(at), self.counters(old.time, at), old.position)
        new.frees = old.frees and (old.frees[0], self.counters(old.frees[1], at))
        copies: dict[Access | m.Value | None, Any] = {None: None}
        for access in old.accesses:
            flat, *cell = (self.form(index, access.place) for index in (access.flat, *access.cell))
            scope, changes = self.counters(access.scope, access.place), self.form(access.changes, access.place)
            copy = replace(access, statement=new, place=self._place(access.place), changes=changes)
            copies[access] = self.access(replace(copy, scope=scope, cell=tuple(cell), flat=flat))
        for value in m.values_within(old.roots):
            fields: dict[str, Any] = {}
            match value:
                case m.Counted() | m.Entry():
                    fields = {"index": self.form(value.index, at)}
                case m.Read():
                    fields = {"access": copies[value.access], "needed": self.domain(value.needed, at)}
                    fields["given"] = tuple((copies[test], holds) for test, holds in value.given)
                case m.Branch():
                    fields = {"condition": self.form(value.condition, at)}
                case m.Operation():
                    fields = {"statement": new, "needed": self.domain(value.needed, at)}
            if isinstance(value, m.Branch | m.Operation):
                fields["operands"] = tuple(copies[operand] for operand in value.operands)
            copies[value] = replace(value, **fields)
        new.value, new.accesses = copies[old.value], [copies[access] for access in old.accesses]
        new.decisions = [copies[decision] for decision in old.decisions]
        new.faults = [replace(fault, condition=copies[fault.condition]) for fault in old.faults]
        return new


def places_of(model: Model) -> list[Place]:
    """Those of the statements and hazards. That of an access lies within its statement's."""
    return [*(statement.place for statement in model.statements), *(hazard.place for hazard in model.hazards)]


def is_within(at: Place, counter: Symbol) -> bool:
    return any(loop.counter is counter for loop in at.loops)


def are_parted(first: Point, second: Point) -> bool:
    """Whether two times have different constants in one place, so that what follows never decides their order."""
    return any(not a.terms and not b.terms and a is not b for a, b in zip(first, second, strict=False))


def loop_named(model: Model, name: str) -> Loop:
    """One whose counter can be replaced: wherever it is an entry, it is compared with itself alone."""
    loops = (loop for statement in model.statements for loop in statement.place.loops if loop.counter.name == name)
    if (loop := next(loops, None)) is None or loop.counter.low == loop.counter.high:
        raise Obstacle(f"there is no loop {name} to count in another way")
    entry = variable(loop.counter)
    starts = {s.time[: s.time.index(entry)] for s in model.statements if loop.counter in s.counters}
    times = [s.time for s in model.statements if not all(are_parted(s.time, start) for start in starts)]
    for points in (times, *([access.scope for access in found] for found in model.accesses.values())):
        places = {tuple(n for n, index in enumerate(point) if index is entry) for point in points}
        insist(len(places) <= 1 and sum(map(len, places)) <= 1, f"loop {name} is compared with other counters")
    return loop
