"""Growing the relation for the rule *step*, back from the outputs.

Each pair's formula is an affine hull. It starts out empty, and loses an equation for each point that Z3 finds outside.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from functools import cache, partial

from refimpl.immutable import immutable
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import (
    Choice,
    Comparison,
    Index,
    Least,
    Point,
    Symbol,
    point_of,
    symbols_of,
    variable,
)
from verify.checker.arithmetic.index import minimum
from verify.checker.arithmetic.moves import Move, renaming
from verify.checker.dataflow.outputs import Output
from verify.checker.dataflow.targets import Instance, Target, indices_of
from verify.checker.obstacle import Obstacle
from verify.checker.rules.step import Goal, Meeting, Pair, Path, Steps
from verify.checker.statements.model import Access, Counted, Entry, Model, Statement, values_within
from verify.search.arithmetic.examples import compound_atoms, of_sizes_alone
from verify.search.arithmetic.hull import Hull
from verify.search.arithmetic.wording import text_of
from verify.search.reindex.templates import MOST_ROWS
from verify.search.values.sums import COUNTING, PAIRINGS, Sums


@immutable
class Failure:
    """`path` leads from the output to the step that failed."""

    cause: Obstacle
    path: Path
    output: Output


class Relation:
    """With `counts`, terms of a sum that do not pair are counted. That cannot see whether floats keep their order."""

    def __init__(self, steps: Steps, sums: Sums, outputs: Sequence[Output], counts: bool) -> None:
        self.steps, self.sums, self.outputs, self.counts = steps, sums, outputs, counts
        self.formulas: dict[str, str] = {}
        self._pairs: dict[str, tuple[Pair, Hull]] = {}
        self._grown: dict[str, None] = {}
        self._postponed: dict[str, list[Goal]] = {}
        self._coordinates = cache(partial(_coordinates, _clamps(flow.model for flow in steps.flows)))

    def grow(self) -> Failure | None:
        for output in self.outputs:
            failure = self._follow(output.name, [self.steps.goal_of(output)], output)
            while not failure and (self._grown or self._postponed):
                if self._grown:
                    name = self._grown.popitem()[0]
                    self._postponed.pop(name, None)
                    failure = self._justify(name, output)
                else:  # a sum is costly, so it waits until the hull that it rests on has settled
                    failure = self._follow(None, self._postponed.popitem()[1], output)
            if failure:
                return failure
        return None

    def is_loose(self, failure: Failure) -> bool:
        """Whether the relation at the output lets one instance of AFTER stand for two cells."""
        name = " ".join(operation.name for operation in failure.path[0] if operation) if failure.path else ""
        if name not in self._pairs or not isinstance(theirs := self._pairs[name][0].ends[1], Instance):
            return False
        (pair, hull), cell = self._pairs[name], point_of(failure.output.cell)
        there = pair.wherever(hull.formula).context
        other = renaming((*theirs.operation.statement.counters, *failure.output.cell), "other")
        return not self.steps.checker.solver.never(
            logic.both(there, other(there), logic.negate(logic.all_equal(cell, other.all(cell))))
        )

    def _justify(self, name: str, output: Output) -> Failure | None:
        pair, hull = self._pairs[name]
        self.formulas[name] = text_of(hull.formula)
        meeting = pair.wherever(self.steps.checker.parser(hull.formula.symbols).formula(self.formulas[name]))
        try:
            goals = list(self.steps.justify(meeting))
        except Obstacle as obstacle:
            return Failure(obstacle, meeting.path, output)
        return self._follow(name, goals, output)

    def _follow(self, owner: str | None, goals: Sequence[Goal], output: Output) -> Failure | None:
        """With an `owner`, sums are put off."""
        stack: list[Goal | Meeting] = list(reversed(goals))
        while stack:
            claim = stack.pop()
            try:
                if isinstance(claim, Goal) and claim.op and owner:
                    self._postponed.setdefault(owner, []).append(claim)
                elif isinstance(claim, Meeting) and self.steps.is_related(claim):
                    self._cover(claim, output)
                else:
                    is_sum = isinstance(claim, Goal) and claim.op
                    stack += reversed(self._by_sums(claim) if is_sum else list(self.steps.reduce(claim)))
            except Obstacle as obstacle:
                return Failure(obstacle, claim.path, output)
        return None

    def _cover(self, meeting: Meeting, output: Output) -> None:
        """The hull also tracks the output's cell, so that a failure says where to look for a difference."""
        if (pair := Pair(meeting)).name not in self._pairs:
            self.formulas[pair.name] = "False"  # which it stays, if the two never do meet
            ends = [index for end in pair.ends for index in self._of(end)]
            sizes = (index for side in self.sums.sides for index in side.sizes)
            limits = (index for end in pair.ends if self.steps.sum_at(meeting) for index in _limits(end))
            self._pairs[pair.name] = pair, Hull([*sizes, *limits, *ends, *point_of(output.cell)])
        if self._pairs[pair.name][1].cover(meeting.context, pair.move, self.steps.checker.solver):
            self._grown[pair.name] = None

    def _of(self, end: Target) -> Point:
        return self._coordinates(end.operation.statement) if isinstance(end, Instance) else indices_of(end)

    def _by_sums(self, goal: Goal | Meeting) -> list[Goal | Meeting]:
        if goal.sums and {*filter(None, goal.path[-1])} & {
            op for step in goal.path[-1 - goal.sums : -1] for op in step
        }:
            raise Obstacle("a reordered sum is directly a term of itself")
        self.sums.tried.clear()
        failures = []
        adds = isinstance(goal, Goal) and goal.op and goal.op.label == "add"
        styles = [*PAIRINGS, *[COUNTING] * bool(adds and self.counts)]
        if adds and isinstance(goal, Goal) and self.sums.one_side_widens((goal.ours, goal.theirs)):
            styles = [COUNTING]
        for style in styles:
            self.sums.style = style
            try:
                return list(self.steps.reduce(goal))
            except Obstacle as obstacle:
                failures.append(obstacle)
        self.sums.failed_to_pair |= bool(adds)
        raise failures[-1 if self.sums.style is COUNTING else 0]


def _clamps(models: Iterable[Model]) -> list[tuple[Symbol, Index]]:
    """Each `min(row, last)` in a subscript, for a short counter and a size. Other loops go through the same rows."""
    cells = (index for model in models for found in model.accesses.values() for a in found for index in a.cell)
    pairs = (pair for index in cells for a in index.parts if isinstance(a, Least) for pair in ((a.a, a.b), (a.b, a.a)))
    found = {}
    for row, last in pairs:
        if of_sizes_alone(last) and len(row.symbols) == 1 and row.high - row.low < MOST_ROWS:
            found[row.low, row.high, last] = symbols_of(row)[0], minimum(row, last)
    return list(found.values())


def _coordinates(clamps: Sequence[tuple[Symbol, Index]], statement: Statement) -> Point:
    """Counters alone do not make the relations linear: remainders and clamps in the subscripts must join them."""
    leaves = (value.index for value in values_within(statement.roots) if isinstance(value, Counted | Entry))
    indices: Iterable[Index] = (*(i for access in statement.accesses for i in (*access.cell, *_plain(access))), *leaves)
    # A tail has no counter for its tile, whose number is in the condition that leads to it.
    tests = (part.index for part in logic.conjuncts(statement.place.domain) if isinstance(part, Comparison))
    rows = (
        Move([row], [variable(own)])(clamp)
        for (row, clamp), own in itertools.product(clamps, statement.counters)
        if (own.low, own.high) == (row.low, row.high)
    )
    indices = (*indices, *filter(of_sizes_alone, tests), *rows)
    return (*statement.point, *compound_atoms(index for index in indices if index.is_affine))


def _limits(end: Target) -> list[Index]:
    """The rounded sizes in its loops' bounds. A whole sum is the instance at which they end."""
    bounds = logic.conjuncts(end.operation.statement.place.domain) if isinstance(end, Instance) else ()
    return [*filter(of_sizes_alone, compound_atoms(b.index for b in bounds if isinstance(b, Comparison)))]


def _plain(access: Access) -> Point:
    """Its flat position, unless that only spells its rows case by case."""
    by_rows = len(access.cell) > 1 and any(isinstance(atom, Choice) for atom in access.flat.parts)
    return () if by_rows else (access.flat,)
