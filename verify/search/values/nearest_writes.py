"""A quick guess at last writers: go back from the read, loop by loop, until every instance has met a write."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from refimpl.immutable import immutable
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import FALSE, TRUE, Formula, Point, point_of, variable
from verify.checker.arithmetic.moves import Move, renaming
from verify.checker.dataflow.flow import Source
from verify.checker.obstacle import insist
from verify.checker.rules.last_writer import supplies
from verify.checker.solver import Solver
from verify.checker.statements.model import Access, Read
from verify.search.arithmetic.examples import evaluate
from verify.search.arithmetic.greatest import greatest_point

_FEW_CASES = 4
_MOST_CASES = 8
_WRITES_PER_QUERY = 8


@immutable
class _Candidate:
    """The last instance of `write` among those at one distance from the read. It supplies the read under `guard`."""

    write: Access
    point: Point
    guard: Formula

    @property
    def time(self) -> Point:
        return self.write.statement.at(self.point).all(self.write.statement.time)


def by_nearness(read: Read, writes: Sequence[Access], solver: Solver) -> list[Source]:
    """Raises `Obstacle` where the subscripts are beyond it. The guess may also be wrong."""
    sources, unmet = list[Source](), TRUE
    for depth, group in _by_distance(read.access, writes):
        solver.effort += len(group) // _WRITES_PER_QUERY
        context = logic.both(read.needed, unmet)
        found = [c for write in group if (c := _candidate(read.access, write, depth, context, solver))]
        guards, are_apart = [], len(found) > _FEW_CASES and _are_apart(found, context, solver)
        for ours in found:
            rivals = () if are_apart else (c for c in found if c is not ours)
            later = (logic.both(c.guard, logic.lexically_before(ours.time, c.time)) for c in rivals)
            guard = needed_part(logic.both(ours.guard, *map(logic.negate, later)), context, solver)
            if guard is not FALSE:
                guards.append(guard)
                sources.append(Source(logic.both(unmet, guard), ours.write, ours.point))
            insist(len(sources) <= _MOST_CASES or are_apart, "a read has many last writers")
        unmet = logic.both(unmet, *map(logic.negate, guards))
        if guards and solver.never(logic.both(read.needed, unmet)):
            return sources
    return [*sources, Source(unmet)]


def _are_apart(found: Sequence[_Candidate], context: Formula, solver: Solver) -> bool:
    """Whether no two supply one read, as where a packing routine writes each cell once."""
    meets = (logic.both(c.guard, logic.any_of(other.guard for other in found[:n])) for n, c in enumerate(found))
    return all(solver.never(logic.both(context, meet)) for meet in meets)


def _by_distance(read: Access, writes: Sequence[Access]) -> Iterator[tuple[int, list[Access]]]:
    """For each number of entries that two times may share, from the most: the writes that may then come earlier."""
    found: dict[tuple[int, int], list[Access]] = {}
    for write in writes:
        for depth, (ours, theirs) in enumerate(zip(write.statement.time, read.statement.time, strict=False)):
            if ours.terms or theirs.terms or ours.constant < theirs.constant:
                found.setdefault((depth, ours.constant), []).append(write)
            if not (ours.terms or theirs.terms or ours is theirs):
                break
    return ((key[0], found[key]) for key in sorted(found, reverse=True))


def _candidate(read: Access, write: Access, depth: int, context: Formula, solver: Solver) -> _Candidate | None:
    statement, time = write.statement, read.statement.time
    shared = set(itertools.takewhile(lambda pair: pair[0] is pair[1], zip(statement.time, time[:depth], strict=False)))
    ordered = [s for s in statement.counters if (variable(s), variable(s)) not in shared and variable(s).terms]
    insist(all(variable(s) in statement.time for s in ordered), "a counter is no entry of the time")
    ordered.sort(key=lambda counter: statement.time.index(variable(counter)))
    move = renaming(ordered, "rival")
    ours = move.all(statement.time)
    there = logic.both(logic.all_equal(ours[:depth], time[:depth]), logic.less(ours[depth], time[depth]))
    there = there if there is FALSE else logic.both(logic.all_equal(move.all(write.address), read.address), there)
    if there is FALSE:
        return None
    there = logic.both(there, move(write.place.domain), move(write.changes))
    unknowns = [counter.copy("rival") for counter in ordered]
    if (
        values := greatest_point(unknowns, there, lambda f: solver.never(logic.both(context, logic.negate(f))))
    ) is None:
        return None
    point = Move(ordered, values).all(point_of(statement.counters))
    guard = logic.both(Move(unknowns, values).meets(there), supplies(write, statement.at(point), read))
    return None if guard is FALSE else _Candidate(write, point, guard)


def needed_part(guard: Formula, context: Formula, solver: Solver) -> Formula:
    """The same condition within `context`, without the parts that follow from the others."""
    kept, rest = TRUE, list(logic.conjuncts(guard))
    while (example := solver.example(logic.both(context, kept, logic.negate(logic.all_of(rest))))) is not None:
        if kept is TRUE and solver.never(logic.both(context, guard)):
            return FALSE
        broken = min((part for part in rest if not evaluate(part, example)), key=lambda part: len(part.smt))
        kept = logic.both(kept, broken)
        rest.remove(broken)
    return kept
