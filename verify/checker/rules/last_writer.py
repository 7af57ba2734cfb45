"""Rule *last writer*: which write a read sees.

Proposed, for a read `r`: cases `(where, w, at)`, with no `w` where the cell still has what it started with.
Shown, in each instance of `r` whose value is needed:

    some case holds, and no two do;
    where  =>  w runs at `at`, writes the cell of r, and comes before r;
    where  =>  no write to that cell comes after w at `at`, and before r.
"""

from __future__ import annotations

from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import FALSE, Formula, Point, variable
from verify.checker.arithmetic.moves import Move, renaming
from verify.checker.checker import Checker
from verify.checker.dataflow.flow import Source
from verify.checker.obstacle import Obstacle, insist
from verify.checker.statements.model import Access, Model, Read

_CASES = [({"where": str, "writer": str, "at": [str]}, {"where": str})]


def last_writers(checker: Checker, model: Model, read: Read) -> list[Source]:
    """A memory that nothing writes needs no proposal."""
    writes = {write.name: write for write in model.writes[read.access.memory]}
    cases = (
        checker.proof.needed("last writer", read.access.name, _CASES, model, read) if writes else [{"where": "True"}]
    )
    parser, sources = checker.parser(read.access.statement.counters), []
    for case in cases:
        writer = writes.get(case.get("writer", ""))
        insist(writer or "writer" not in case, f"the writer proposed for {read.access} is no write of that memory")
        point = parser.point(case["at"], len(writer.statement.counters)) if writer else ()
        sources.append(Source(parser.formula(case["where"]), writer, point))
    _confirm(checker, model, read, sources)
    return sources


def _confirm(checker: Checker, model: Model, read: Read, sources: list[Source]) -> None:
    access, solver = read.access, checker.solver

    def rule_out(formula: Formula, claim: str) -> None:
        if (
            formula is not FALSE
            and solver.example(logic.both(read.needed, formula), f"for {access}, {claim}", bare=True) is not None
        ):
            raise Obstacle(f"for {access}, Z3 does not confirm that {claim}", access.position)

    rule_out(logic.negate(logic.any_of(source.guard for source in sources)), "some case of the last writer applies")
    for n, source in enumerate(sources):
        # There is only one last writer, so the cases of different writers are apart by the rest of the rule.
        own = source.writer
        since: Point = ()
        twins = logic.any_of(other.guard for other in sources[:n] if other.writer is own)
        rule_out(logic.both(source.guard, twins), "no two cases of the last writer overlap")
        if own:
            move = own.statement.at(source.point)
            rule_out(
                logic.both(source.guard, logic.negate(supplies(own, move, access))), f"{own} writes its cell earlier"
            )
            since = move.all(own.statement.time)
        for write in model.writes[access.memory]:
            rival = _between(write, since, access)
            if rival is not FALSE and not (
                write is own and solver.never(_repeats(write), f"{write} hits no cell twice")
            ):
                rule_out(logic.both(source.guard, rival), f"{write} does not come between it and its last writer")


def supplies(write: Access, move: Move, read: Access) -> Formula:
    """The instance of `write` that `move` gives runs, writes the cell of `read`, and comes before it."""
    meets = logic.all_equal(move.all(write.address), read.address)
    if meets is FALSE:
        return FALSE
    earlier = logic.lexically_before(move.all(write.statement.time), read.statement.time)
    return logic.both(meets, earlier, move.meets(write.place.domain), move(write.changes))


def _between(write: Access, since: Point, read: Access) -> Formula:
    """Some instance of `write` supplies `read` after the time `since`. It shares what both times start with."""
    shared = set()
    for first, middle, last in zip(since, write.statement.time, read.statement.time, strict=False):
        if not (first.terms or middle.terms or last.terms or first.constant <= middle.constant <= last.constant):
            return FALSE
        if not first is middle is last:
            break
        shared.add(middle)
    move = renaming([counter for counter in write.statement.counters if variable(counter) not in shared], "rival")
    later = logic.lexically_before(since, move.all(write.statement.time)) if since else logic.both()
    return FALSE if later is FALSE else logic.both(supplies(write, move, read), later)


def _repeats(write: Access) -> Formula:
    return logic.both(write.place.domain, supplies(write, renaming(write.statement.counters, "rival"), write))
