"""Growing the relation for the rule *step*, back from the outputs.

Each pair's formula is an affine hull. It starts out empty, and loses an equation for each point that Z3 finds outside.
"""

from __future__ import annotations

from collections.abc import Sequence

from refimpl.immutable import immutable
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import (
    point_of,
)
from verify.checker.arithmetic.moves import renaming
from verify.checker.dataflow.outputs import Output
from verify.checker.dataflow.targets import Instance
from verify.checker.obstacle import Obstacle
from verify.checker.rules.step import Goal, Meeting, Pair, Path, Steps
from verify.search.arithmetic.hull import Hull
from verify.search.arithmetic.wording import text_of
from verify.search.values.coordinates import Coordinates, limits
from verify.search.values.sums import COUNTING, PAIRINGS, Sums


@immutable
class Failure:
    """`path` leads from the output to the step that failed."""

    cause: Obstacle
    path: Path
    output: Output


class Relation:
    """With `counts`, terms of a sum that do not pair are counted. That cannot see whether floats keep their order."""

    def __init__(
        self, steps: Steps, sums: Sums, coordinates: Coordinates, outputs: Sequence[Output], counts: bool
    ) -> None:
        self.steps, self.sums, self.coordinates, self.outputs, self.counts = steps, sums, coordinates, outputs, counts
        self.formulas: dict[str, str] = {}
        self._pairs: dict[str, tuple[Pair, Hull]] = {}
        self._grown: dict[str, None] = {}
        self._postponed: dict[str, list[Goal]] = {}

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
            ends = [index for end in pair.ends for index in self.coordinates.of(end)]
            sizes = (index for side in self.sums.sides for index in side.sizes)
            rounded = (index for end in pair.ends if self.steps.sum_at(meeting) for index in limits(end))
            self._pairs[pair.name] = pair, Hull([*sizes, *rounded, *ends, *self.coordinates.of_cell(output)])
        if self._pairs[pair.name][1].cover(meeting.context, pair.move, self.steps.checker.solver):
            self._grown[pair.name] = None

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
