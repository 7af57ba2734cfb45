"""Rule *safe*: no fault that the indices decide can happen.

Proposed: only laws of products, for conditions that are not affine. Shown to have no solution:

    each hazard: an access out of bounds, an index that overflows, a zero divisor, a failed assertion or claim;
    but not the overflow of 32 or more bits that only unbounded sizes can cause, which the verdict assumes away;
    an access or a free, after a free of the same scratch;
    two accesses to one cell, one of them a write, from iterations of a loop that must not depend on each other.
    Two writes from a concurrent loop are left to the rule *agree*.

Until its first fault a run follows the statements exactly, so a first fault would be a solution of its own condition.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from refimpl.errors import Position
from refimpl.immutable import immutable
from refimpl.ir import LoopKind
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import FALSE, Formula, Symbol, variable
from verify.checker.arithmetic.moves import Move, renaming
from verify.checker.checker import Checker
from verify.checker.problem import Problem
from verify.checker.rules.footprints import keeps_apart
from verify.checker.statements.model import Access, Model
from verify.checker.statements.places import Hazard, Loop, claim_of
from verify.checker.statements.translate import ordinary_sizes

_MANY_ACCESSES = 6


@immutable(eq=False)
class Race:
    """`first`, and `second` at the counters that `move` gives, touch one cell from two iterations of `loop`."""

    loop: Loop
    first: Access
    second: Access
    move: Move


@immutable(eq=False)
class Condition:
    """The program is unsafe if `formula` has a solution; that it has none is `claim`."""

    formula: Formula
    claim: str
    position: Position | None
    cause: Hazard | Race | None = None


def open_conditions(checker: Checker, model: Model) -> Iterator[Condition]:
    """Those that are not ruled out. The program is safe only if there is none."""
    side = model.side.name
    conditions = _hazards(model, checker.problem), _uses_after_free(model), _races(checker, model)
    for n, condition in enumerate(itertools.chain(*conditions)):
        formula = checker.with_sign_laws(condition.formula, f"{side[0]}.fault{n}", model, condition)
        tries = (formula, logic.both(formula, checker.problem.representable))  # vast bounds only slow the solver
        if not any(checker.solver.never(each, f"in {side.upper()}, {condition.claim}") for each in tries):
            yield condition


def _hazards(model: Model, problem: Problem) -> Iterator[Condition]:
    accesses = {access.name: access for found in model.accesses.values() for access in found}
    for hazard in sorted(model.hazards, key=lambda hazard: (not claim_of(hazard.subject), bool(hazard.access))):
        if hazard.is_assumed_away:
            continue
        if hazard.unbounded and hazard.unbounded.bits >= 32:
            usual = ordinary_sizes(problem, hazard.place.domain, hazard.condition.is_affine)
            hazard = replace(hazard, condition=logic.both(hazard.condition, usual))
        if access := accesses.get(hazard.access or ""):
            yield Condition(hazard.formula, f"{access} is within bounds", access.position, hazard)
        else:
            position = hazard.subject.position
            claim = f"there is no {hazard.kind} fault" + (f" at line {position.line}" if position else "")
            yield Condition(hazard.formula, claim_of(hazard.subject) or claim, position, hazard)


def _uses_after_free(model: Model) -> Iterator[Condition]:
    for free in model.statements:
        if free.frees:
            memory, scope = free.frees
            uses = [(access.statement, access.place, access.scope) for access in model.accesses[memory]]
            uses += [
                (other, other.place, other.frees[1])
                for other in model.statements
                if other.frees and other.frees[0] is memory
            ]
            move = renaming(free.counters, "free")
            for statement, place, theirs in uses:
                earlier = logic.lexically_before(move.all(free.time), statement.time)
                formula = logic.both(
                    earlier, logic.all_equal(move.all(scope), theirs), move(free.place.domain), place.domain
                )
                claim = f"{statement} does not use {memory.buffer.name} after its free"
                yield Condition(formula, claim, statement.position)


def _races(checker: Checker, model: Model) -> Iterator[Condition]:
    for accesses in model.accesses.values():
        within: dict[Symbol, list[Access]] = {}
        for access in accesses:
            for loop in access.place.loops:
                if loop.kind.can_race and variable(loop.counter) not in access.scope:
                    within.setdefault(loop.counter, []).append(access)
        for counter, found in within.items():
            if len(found) < _MANY_ACCESSES or not keeps_apart(checker.solver, counter, found):
                yield from _races_in(counter, found)


def _races_in(counter: Symbol, accesses: list[Access]) -> Iterator[Condition]:
    writes = [(m, access) for m, access in enumerate(accesses) if access.writes]
    for (m, first), (n, second) in itertools.product(writes, enumerate(accesses)):
        if m <= n or not second.writes:
            depth = second.statement.counters.index(counter)
            move = renaming(second.statement.counters[depth:], "other")
            if (meet := logic.all_equal(first.address, move.all(second.address))) is not FALSE:
                pairs = zip(first.place.loops, second.place.loops, strict=False)
                shared = [loop for loop, _ in itertools.takewhile(lambda two: two[0].counter is two[1].counter, pairs)]
                race = Race(shared[depth], first, second, move)
                formula = logic.both(meet, _unordered(race, shared[-1]), first.place.domain, move(second.place.domain))
                claim = f"{first} and {second} do not race in loop {counter.label}"
                yield Condition(formula, claim, first.position, race)


def _unordered(race: Race, innermost: Loop) -> Formula:
    """How the two iterations must lie. A lockstep loop keeps its scalars, and the order of its own statements."""
    ours, theirs = variable(race.loop.counter), race.move(variable(race.loop.counter))
    if race.loop.kind is LoopKind.LOCKSTEP and not race.first.memory.buffer.extents:
        return FALSE
    if race.loop.kind is not LoopKind.LOCKSTEP or innermost.source is not race.loop.source:
        return logic.negate(logic.equal(ours, theirs))
    here, there = ((access.statement.time[-1].constant, access.writes) for access in (race.first, race.second))
    return FALSE if here == there else logic.less(ours, theirs) if there < here else logic.less(theirs, ours)
