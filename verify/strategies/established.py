"""What can still be said when there is no proof of the whole. The checker's rules accept each of these claims too."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import FALSE, TRUE, Formula
from verify.checker.arithmetic.moves import Move
from verify.checker.dataflow.flow import Dataflow
from verify.checker.obstacle import Obstacle
from verify.checker.problem import Problem
from verify.checker.rules.equal import Likeness
from verify.checker.statements.model import Access, Branch, Poison, Read, Value
from verify.checker.statements.places import Hazard
from verify.posing.verdict import verdict_of
from verify.refute.ordinary_sizes import ordinary_overflows
from verify.result import Finding, Result, Verdict
from verify.search.arithmetic.examples import allowing
from verify.search.arithmetic.wording import worded
from verify.search.polyhedral import Statements, ValueSearch
from verify.search.values.relation import Failure
from verify.strategies.inquiry import Inquiry

if TYPE_CHECKING:
    from verify.refute.instance import Instance

_MOST_ROUNDS = 3
_LONGEST_CONDITION = 1_000  # characters of SMT-LIB. A longer one is slow to prove, and nobody would read it
_EFFORT_ON_REVISIONS = 120  # where the failure is likely to be real, at further sizes
_MOST_EFFORT = 1_500  # of the solver, on each question that follows a refutation


def _alike(likeness: Likeness, problem: Problem) -> str:
    if len(problem.sides) == 1:
        return "safe"
    if likeness is Likeness.ALGEBRAIC:
        return "equal over the real numbers"
    return "equivalent" + " up to reassociation" * (verdict_of(problem, likeness) is Verdict.REASSOCIATED)


def sizes_checked(decided: Mapping[Instance, Likeness | Obstacle]) -> list[Finding]:
    """The sizes at which the bounded method found the claim to hold."""
    held = {instance: likeness for instance, likeness in decided.items() if isinstance(likeness, Likeness)}
    if not held:
        return []
    first = next(iter(held))
    values = sorted(tuple(instance.sizes.values()) for instance in held)
    names, spelled = ", ".join(first.named_sizes), ", ".join(str(v[0] if len(v) == 1 else v) for v in values)
    if len(values[0]) == 1 and values[-1][0] - values[0][0] == len(values) - 1 > 1:
        spelled = f"{values[0][0]}..{values[-1][0]}"
    where = f" for {names if len(values[0]) == 1 else f'({names})'} = {spelled}" if names else ""
    return [Finding("established", f"{_alike(max(held.values()), first.problem)}{where}")]


def hidden_poison(inquiry: Inquiry) -> Result | None:
    """The verdict `unsafe`, if unwritten memory reaches an output at any sizes."""
    try:
        with allowing(inquiry.problem.solver, _MOST_EFFORT):
            if statements := inquiry.statements:
                statements.values.prove_outputs_written()
    except Obstacle as obstacle:
        inquiry.suspect(obstacle)
        return inquiry.refuter.poison(obstacle.formula) if obstacle.formula else None
    return None


def what_still_holds(inquiry: Inquiry) -> list[Finding]:
    with suppress(Obstacle), allowing(inquiry.problem.solver, _MOST_EFFORT):
        if statements := inquiry.statements:
            free = inquiry.problem.free_sizes
            return _sizes_that_hold(statements, inquiry) if free else _despite_stray_reads(statements)
    return []


def _search_briefly(search: ValueSearch, effort_on_revisions: int) -> Likeness:
    """Raises what stopped the first plan, unless one of the next few works."""
    search.forget_plan()
    search.prove_no_faults()
    if first := search.attempt():
        failure: Failure | None = first
        with allowing(search.checker.solver, effort_on_revisions):
            while failure and search.revise(failure, reordered=False):
                failure = search.attempt()
        if failure:
            raise first.cause
    return search.accepted()


def _despite_stray_reads(statements: Statements) -> list[Finding]:
    """If all that is unsafe is reading beyond some buffers, whether the values read there matter."""
    drafts = [draft.once_safe() for draft in statements.attempt.for_safety]
    reads = {a.name for draft in drafts for found in draft.model.accesses.values() for a in found if not a.writes}
    causes = [condition.cause for _, condition in statements.open_conditions()]
    stray = {cause.access: cause.formula for cause in causes if isinstance(cause, Hazard) and cause.access in reads}
    if not causes or len(stray) < len(causes) or len(drafts) < 2:
        return []

    class WithStrayReads(Dataflow):
        """Such a read gives poison."""

        def alternatives(
            self, value: Branch | Read, move: Move, carriers: set[Access]
        ) -> Iterator[tuple[Formula, Value, Move]]:
            outside = move(stray.get(value.access.name, FALSE)) if isinstance(value, Read) else FALSE
            yield outside, Poison(value.dtype, value.access if isinstance(value, Read) else None), move
            for guard, found, there in super().alternatives(value, move, carriers):
                yield logic.both(logic.negate(outside), guard), found, there

    alike = _alike(_search_briefly(ValueSearch(statements, drafts, WithStrayReads), _MOST_EFFORT), statements.problem)
    return [Finding("established", f"the values read out of bounds reach nothing compared: the outputs are {alike}")]


def _faults(statements: Statements) -> list[Formula]:
    """What overflows at ordinary sizes is left out at all others too."""
    found = (each.cause for model in statements.written for _, each in ordinary_overflows(model, statements.problem))
    overflows = [hazard.formula for hazard in found if isinstance(hazard, Hazard)]
    return [*(condition.formula for _, condition in statements.open_conditions()), *overflows]


def _sizes_that_hold(statements: Statements, inquiry: Inquiry) -> list[Finding]:
    """Leaves out the sizes at which a step fails, until the proof goes through for the rest."""
    from verify.search.arithmetic.isl_bridge import project

    problem, condition, faults = statements.problem, TRUE, [] if inquiry.is_safe else _faults(statements)
    solver, free, facts = problem.solver, problem.free_sizes, problem.solver.facts
    failures = faults or inquiry.suspects[:1]
    for _ in range(_MOST_ROUNDS):
        for formula in failures:
            condition = logic.both(condition, logic.negate(project(free, formula, logic.both(facts, condition))))
        if not failures or len(condition.smt) > _LONGEST_CONDITION or solver.never(condition):
            break
        solver.facts = logic.both(facts, condition)  # what the rules have shown so far still holds
        try:
            if faults:
                faults = failures = _faults(statements := Statements(statements.equalities))
            if faults:
                continue
            likeness = _search_briefly(statements.values, _EFFORT_ON_REVISIONS)
        except Obstacle as obstacle:
            failures = [obstacle.formula] if obstacle.formula else []
            continue
        finally:
            solver.facts = facts
        simplest = project(free, condition, facts)
        simplest = simplest if solver.never(logic.both(simplest, logic.negate(condition))) else condition
        return [Finding("established", f"{_alike(likeness, problem)} where {worded(simplest)}")]
    return []
